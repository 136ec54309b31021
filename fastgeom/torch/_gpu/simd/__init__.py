"""Arithmetic on a block of float64 lanes."""
