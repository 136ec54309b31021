"""Drivers: they distribute a plan's tiles over threads, and own the scratch memory. Compiled once."""
