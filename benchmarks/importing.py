"""What importing fastgeom adds to importing NumPy."""

import os
import subprocess
import sys
import tempfile
from functools import partial

from benchmarks.timing import Timed, cost, race

PROGRAM = "import time{}; start = time.perf_counter(); import {}; print(time.perf_counter() - start)"


def time_import(program, cache):
    """Keep bytecode in ``cache``. An installed package has it, but this environment may forbid writing it."""
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": cache}
    return Timed(float(subprocess.check_output([sys.executable, "-c", program], env=environment)), None)


def added_time():
    programs = {"fastgeom": PROGRAM.format(", numpy", "fastgeom"), "NumPy": PROGRAM.format("", "numpy")}
    with tempfile.TemporaryDirectory() as cache:
        times = race({name: partial(time_import, program, cache) for name, program in programs.items()})
    yield cost("import fastgeom, after NumPy", times["fastgeom"], "import numpy", times["NumPy"])


BENCHMARKS = [added_time]
