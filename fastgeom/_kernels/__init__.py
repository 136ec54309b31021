"""Kernels: pointers in, no threads, no Python objects. They are compiled once for each instruction set."""
