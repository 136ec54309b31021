# Geometry on plain doubles, which drivers and CUDA kernels share.
