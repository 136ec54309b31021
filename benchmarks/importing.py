"""What importing fastgeom adds to importing NumPy."""

import subprocess
import sys
from functools import partial

from benchmarks.timing import Timed, cost, race

PROGRAM = "import time{}; start = time.perf_counter(); import {}; print(time.perf_counter() - start)"


def time_import(program):
    return Timed(float(subprocess.check_output([sys.executable, "-c", program])), None)


def added_time():
    programs = {"fastgeom": PROGRAM.format(", numpy", "fastgeom"), "NumPy": PROGRAM.format("", "numpy")}
    times = race({name: partial(time_import, program) for name, program in programs.items()})
    yield cost("import fastgeom, after NumPy", times["fastgeom"], "import numpy", times["NumPy"])


BENCHMARKS = [added_time]
