"""The default thread count against one thread, while every core is taken."""

import multiprocessing
import os
import subprocess
import sys
import time
from functools import partial

import numpy as np

import fastgeom
from benchmarks import workloads
from benchmarks.timing import Row

SECONDS = 2
JOBS = {
    "IoU of 100 x 100": lambda: partial(fastgeom.box_iou_rotated, *workloads.crowded(100, 100)),
    "IoU of 300 x 300": lambda: partial(fastgeom.box_iou_rotated, *workloads.crowded(300, 300)),
    "IoU of 1,500 x 1,500": lambda: partial(fastgeom.box_iou_rotated, *workloads.crowded(1500, 1500)),
    "Overlapping pairs of 300 x 300": lambda: partial(fastgeom.overlapping_pairs, *workloads.scene(300)),
    "NMS of 5,000": lambda: partial(fastgeom.nms_rotated, *workloads.detections(5000), 0.3),
    "Points of a LiDAR sweep": lambda: partial(fastgeom.points_in_boxes_part, *workloads.sweep()),
}


def mean_seconds(job, threads):
    """Give the mean time of a call, not the best: the rare slow call is the point here."""
    call, calls = JOBS[job](), 0
    expected, start = call(threads=1), time.perf_counter()
    while (elapsed := time.perf_counter() - start) < SECONDS:
        result = call(threads=threads)
        calls += 1
    np.testing.assert_array_equal(result, expected)
    return elapsed / calls


def in_a_pool():
    with multiprocessing.get_context("spawn").Pool(os.cpu_count()) as pool:
        pool.starmap(time.sleep, [(1,)] * os.cpu_count(), 1)  # all the workers have started
        for job in JOBS:
            default, serial = (np.mean(pool.starmap(mean_seconds, [(job, n)] * os.cpu_count(), 1)) for n in (None, 1))
            yield Row(f"{job}, in a pool with a worker to a core", default, "threads=1", serial, is_cost=True)


def beside_neighbours():
    spin = f"import time\nstop = time.time() + {3 * SECONDS * len(JOBS)}\nwhile time.time() < stop: pass"
    neighbours = [subprocess.Popen([sys.executable, "-c", spin]) for _ in range(os.cpu_count())]
    try:
        for job in JOBS:
            default, serial = mean_seconds(job, None), mean_seconds(job, 1)
            yield Row(f"{job}, beside a busy process to a core", default, "threads=1", serial, is_cost=True)
    finally:
        for neighbour in neighbours:
            neighbour.kill()
            neighbour.wait()


BENCHMARKS = [in_a_pool, beside_neighbours]
