"""Kernels: pointers in, no threads, no Python objects. Compiled once per instruction set."""
