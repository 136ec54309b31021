"""What importing fastgeom adds to importing NumPy."""

import subprocess
import sys

from benchmarks.timing import Timed, cost, race

PROGRAM = "import time, numpy; start = time.perf_counter(); import fastgeom; print(time.perf_counter() - start)"


def added_time():
    times = race({"fastgeom": lambda: Timed(float(subprocess.check_output([sys.executable, "-c", PROGRAM])), None)})
    yield cost("import fastgeom, after NumPy", times["fastgeom"], "the budget", Timed(0.05, None), 1)


BENCHMARKS = [added_time]
