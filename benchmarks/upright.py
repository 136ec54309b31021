"""mmcv's functions of upright boxes, which its clients call beside the rotated ones."""

from functools import partial

import numpy as np

from benchmarks import peers, workloads
from benchmarks.timing import race, speedups


def against_peers(workload, name, arrays, numbers=(), torchvision_name=None):
    torch, torchvision = peers.module("torch"), peers.module("torchvision")
    if torch is None:
        return []
    import fastgeom.torch

    arguments = [*map(torch.from_numpy, arrays), *numbers]
    calls = {
        "fastgeom": partial(getattr(fastgeom.torch, name), *arguments),
        "mmcv": peers.mmcv(name, *arrays, *numbers),
    }
    if torchvision and torchvision_name:
        calls["torchvision"] = partial(getattr(torchvision.ops, torchvision_name), *arguments)
    times = race(calls)
    results = [np.asarray(one.result[1] if isinstance(one.result, tuple) else one.result) for one in times.values()]
    for theirs in results[1:]:
        if "nms" in name:  # scores that tie in float32 may come in another order
            np.testing.assert_array_equal(np.sort(results[0]), np.sort(theirs))
        else:
            np.testing.assert_allclose(results[0], theirs, atol=1e-5)
    return speedups(workload, times["fastgeom"], times, "mmcv", "torchvision")


def suppression():
    for workload, (boxes, scores), threshold in [
        ("Upright NMS of 100 detections", workloads.detections(100), 0.3),
        ("Upright NMS of 20,000 detections", workloads.detections(), 0.3),
        ("Upright NMS of 5,000 proposals", [one[:5000] for one in workloads.proposals()], 0.7),
    ]:
        yield from against_peers(workload, "nms", (workloads.ends(boxes), scores), [threshold], "nms")
    boxes, scores = workloads.detections(5000)
    yield from against_peers("Upright Soft-NMS of 5,000 detections", "soft_nms", (workloads.ends(boxes), scores))


def overlaps():
    for name, sets in [("1,000 x 1,000 crowded", workloads.crowded()), ("4,000 x 4,000 scattered", workloads.scene())]:
        arrays = list(map(workloads.ends, sets))
        yield from against_peers(f"Upright IoU, {name}", "bbox_overlaps", arrays, torchvision_name="box_iou")


BENCHMARKS = [suppression, overlaps]
