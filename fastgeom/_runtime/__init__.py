"""What the machine offers: an instruction set, and threads."""

from fastgeom._runtime import isa as isa  # no driver may run before the kernels are loaded
