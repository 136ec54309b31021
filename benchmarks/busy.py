"""The default thread count against one thread while every core is taken, and against two while one stalls."""

import multiprocessing
import os
import subprocess
import sys
import time
from functools import partial

import numpy as np

import fastgeom
from benchmarks import workloads
from benchmarks.timing import THREADS, Row

SECONDS = 2  # of calls for each setting
TURNS = 4  # the settings alternate, as this process's share of a core drifts
JOBS = {
    "IoU of 100 x 100": lambda: partial(fastgeom.box_iou, *workloads.crowded(100, 100)),
    "IoU of 300 x 300": lambda: partial(fastgeom.box_iou, *workloads.crowded(300, 300)),
    "IoU of 1,500 x 1,500": lambda: partial(fastgeom.box_iou, *workloads.crowded(1500, 1500)),
    "Overlapping pairs of 300 x 300": lambda: partial(fastgeom.overlapping_pairs, *workloads.scene(300)),
    "NMS of 5,000": lambda: partial(fastgeom.box_nms, *workloads.detections(5000), 0.3),
    "Points of a LiDAR sweep": lambda: partial(fastgeom.points_in_boxes_part, *workloads.sweep()),
}
CROWDED = {"IoU of 1,000 x 1,000": lambda: partial(fastgeom.box_iou, *workloads.crowded(1000, 1000))}


def mean_seconds(job, threads=1):
    """Return the mean time of a call by default and with `threads`. Not the best: the rare slow call is the point."""
    call, totals = (JOBS | CROWDED)[job](), np.zeros((2, 2))
    expected = call(threads=1)
    for turn in range(2 * TURNS):
        calls, start = 0, time.perf_counter()
        while (elapsed := time.perf_counter() - start) < SECONDS / TURNS:
            result = call(threads=threads if turn % 2 else None)
            calls += 1
        np.testing.assert_array_equal(result, expected)
        totals[turn % 2] += elapsed, calls
    return totals[:, 0] / totals[:, 1]


def in_a_pool():
    with multiprocessing.get_context("spawn").Pool(os.cpu_count()) as pool:
        pool.map(time.sleep, [1] * os.cpu_count(), 1)  # all the workers have started
        for job in JOBS:
            default, serial = np.mean(pool.map(mean_seconds, [job] * os.cpu_count(), 1), axis=0)
            yield Row(f"{job}, in a pool with a worker to a core", default, "threads=1", serial, is_cost=True)


def beside_neighbours():
    spin = f"import time\nstop = time.time() + {3 * SECONDS * len(JOBS)}\nwhile time.time() < stop: pass"
    neighbours = [subprocess.Popen([sys.executable, "-c", spin]) for _ in range(os.cpu_count())]
    try:
        for job in JOBS:
            default, serial = mean_seconds(job)
            yield Row(f"{job}, beside a busy process to a core", default, "threads=1", serial, is_cost=True)
    finally:
        for neighbour in neighbours:
            neighbour.kill()
            neighbour.wait()


def beside_bursts():
    """A virtual machine loses a core like this now and then."""
    program = "import time\nwhile True:\n time.sleep({})\n stop = time.time() + 0.005\n while time.time() < stop: pass"
    for name, pause in [("on an idle machine", 1e6), ("beside a process that is busy for 5 ms in 50", 0.045)]:
        with subprocess.Popen([sys.executable, "-c", program.format(pause)]) as neighbour:
            try:
                for job in CROWDED:
                    default, both = np.mean([mean_seconds(job, THREADS) for _ in range(2)], axis=0)
                    yield Row(f"{job}, {name}", default, f"threads={THREADS}", both)
            finally:
                neighbour.kill()


BENCHMARKS = [in_a_pool, beside_neighbours, beside_bursts]
