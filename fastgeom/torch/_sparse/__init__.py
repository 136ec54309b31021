"""Sparse convolution. fastgeom finds the neighbours, and PyTorch multiplies on the features' own device."""
