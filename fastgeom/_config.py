"""The report on the build and the machine."""

import sys

import numpy as np

from fastgeom._drivers.common import team
from fastgeom._runtime import isa, process
from fastgeom._runtime.threads import team_size
from fastgeom._version import __version__
from fastgeom.compat import _sparse_provider


def show_config() -> None:
    """Print the version, the instruction set, the threads, the spconv backend, and how CUDA tensors are handled.

    The CUDA line is filled in once PyTorch is imported. Each operator that has run on a GPU gets a line of its own.

    Examples
    --------
    >>> fastgeom.show_config()  # doctest: +ELLIPSIS
    fastgeom: ...
    NumPy: ...
    instruction set: ...
    OpenMP: ...
    threads: ...
    sparse convolution: ...
    CUDA tensors: ...
    """
    available = ", ".join(name for name, supported in isa.SUPPORTED_ISAS.items() if supported)
    print(f"fastgeom: {__version__}")
    print(f"NumPy: {np.__version__}")
    print(f"instruction set: {isa.current} (available: {available})")
    print(f"OpenMP: {f'yes ({team.openmp_date})' if team.openmp_date else 'no (this build is serial)'}")
    print(f"threads: {team_size(None)}{' (a forked child is serial)' if process.is_forked_child else ''}")
    print("sparse convolution:", _sparse_provider.describe())
    if sys.modules.get("torch") is None:
        print("CUDA tensors: not known, as PyTorch is not imported")
    else:
        from fastgeom.torch._cuda.route import describe

        print("CUDA tensors:", "\n  ".join(describe()))
