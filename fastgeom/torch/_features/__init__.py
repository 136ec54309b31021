"""Shared by the feature-map operators: the CPU and CUDA backends, and the sampler."""
