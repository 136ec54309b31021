"""The CUDA kernels, and what compiles, checks and launches them. docs/design.rst describes the method."""
