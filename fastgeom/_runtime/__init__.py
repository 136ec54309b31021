"""Runtime configuration: the instruction set and the thread count."""

from fastgeom._runtime import isa as isa  # no driver may run before the kernels are loaded
