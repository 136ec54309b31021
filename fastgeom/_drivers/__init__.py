"""Drivers: they run a plan by dealing its tiles to threads, and own the scratch memory. Compiled once."""
