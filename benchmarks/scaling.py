"""The CPU kernels on more and more cores, against themselves on one."""

import os
from functools import partial

import numpy as np

import fastgeom
from benchmarks import workloads
from benchmarks.timing import Row, race

JOBS = {
    "IoU of 4,000 x 4,000 crowded boxes": lambda: partial(fastgeom.box_iou, *workloads.crowded(4000, 4000)),
    "IoU of 196,416 anchors x 200 labels": lambda: partial(fastgeom.box_iou, *workloads.anchors()),
    "Gradients of 1,000,000 pairs": lambda: partial(fastgeom.box_iou_grad, *workloads.aligned()),
    "NMS of 200,000": lambda: partial(fastgeom.box_nms, *workloads.detections(200_000), 0.3),
    "1,000,000 points in 1,000 boxes": lambda: partial(fastgeom.points_in_boxes_part, *workloads.lidar(10**6, 1000)),
}


def by_threads():
    cores = len(os.sched_getaffinity(0))
    counts = sorted({cores, *(2**power for power in range(cores.bit_length()))})
    for name, job in JOBS.items():
        call = job()
        times = race({threads: partial(call, threads=threads) for threads in counts})
        for threads in counts[1:]:
            np.testing.assert_equal(times[threads].result, times[1].result)
            yield Row(f"{name}, {threads} threads", times[threads].seconds, "threads=1", times[1].seconds)


BENCHMARKS = [by_threads]
