"""Whole jobs on more and more cores, against themselves on one."""

import os
from functools import partial

import numpy as np

import fastgeom
from benchmarks import workloads
from benchmarks.timing import Row, race


def scoring():
    data = workloads.scoring()
    return data and (
        lambda threads: (
            fastgeom.metrics.evaluate(**data, protocol="coco", max_detections=workloads.NO_CAP, threads=threads).ap
        )
    )


def dota_nms():
    if (data := workloads.real_data("dota_premerge.npz")) is None:
        return None
    found = data["quads"].astype(np.float32), data["scores"].astype(np.float32)
    return partial(fastgeom.box_nms, *found, 0.1, labels=(data["image"], data["labels"]), kind="quadri")


JOBS = {
    "IoU of 2,000 x 2,000 crowded boxes": lambda: partial(fastgeom.box_iou, *workloads.crowded(2000, 2000)),
    "Gradients of 1,000,000 pairs": lambda: partial(fastgeom.box_iou_grad, *workloads.aligned()),
    "Overlapping pairs of 100,000 x 100,000": lambda: partial(fastgeom.overlapping_pairs, *workloads.scene(100_000)),
    "NMS of 20,000": lambda: partial(fastgeom.box_nms, *workloads.detections(), 0.3),
    "NMS of 97,660 DOTA quadrilaterals": dota_nms,
    "COCO mAP of 97,660 DOTA detections": scoring,
    "1,000,000 points in 1,000 boxes": lambda: partial(fastgeom.points_in_boxes_part, *workloads.lidar(10**6, 1000)),
}


def by_threads():
    cores = len(os.sched_getaffinity(0))
    counts = sorted({cores, *(2**power for power in range(cores.bit_length()))})
    for name, job in JOBS.items():
        if (call := job()) is None:
            continue
        times = race({threads: partial(call, threads=threads) for threads in counts}, rounds=15)
        for threads in counts[1:]:
            np.testing.assert_equal(times[threads].result, times[1].result)
            serial = max(threads * times[threads].seconds / times[1].seconds - 1, 0) / (threads - 1)  # by Amdahl's law
            workload = f"{name}, {threads} threads (serial share {serial:.0%})"
            yield Row(workload, times[threads].seconds, "threads=1", times[1].seconds)


BENCHMARKS = [by_threads]
