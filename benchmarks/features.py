"""RoI align and deformable convolution, forward and with the backward pass."""

from functools import partial

import numpy as np

from benchmarks import peer_process, peers, workloads
from benchmarks.timing import race, speedups


def against_peers(workload, name, arrays, options, torchvision_call=None):
    from fastgeom.compat import mmcv

    tensors = list(map(peers.module("torch").from_numpy, arrays))
    learned = 1 if name.startswith("roi") else len(arrays)
    for passes, count in [("forward", 0), ("forward and backward", learned)]:
        calls = {
            "fastgeom": partial(peer_process.passes, getattr(mmcv, name), count, *tensors, *options),
            "mmcv": peers.mmcv("passes", name, count, *arrays, *options),
            "torchvision": torchvision_call and partial(peer_process.passes, torchvision_call, count, *tensors),
        }
        times = race(calls, rounds=3)
        ours = np.asarray(times["fastgeom"].result)
        for timed in times.values():
            assert np.mean(np.isclose(np.asarray(timed.result), ours, rtol=1e-3, atol=1e-3 * ours.std())) > 0.9999
        yield from speedups(f"{workload}, {passes}", times["fastgeom"], times, "mmcv", "torchvision")


def rois():
    if peers.module("torch") is None:
        return
    torchvision, (maps, rotated) = peers.module("torchvision"), workloads.rois()
    yield from against_peers("2,000 rotated RoIs", "roi_align_rotated", [maps, rotated], (7, 0.25, 2, True, False))
    upright = np.column_stack([rotated[:, 0], workloads.ends(rotated[:, 1:])])
    for label, ratio in [("upright RoIs", 2), ("upright RoIs, adaptive", 0)]:
        theirs = torchvision and partial(
            torchvision.ops.roi_align, output_size=7, spatial_scale=0.25, sampling_ratio=ratio, aligned=True
        )
        yield from against_peers(f"2,000 {label}", "roi_align", [maps, upright], (7, 0.25, ratio, "avg", True), theirs)


def deformable():
    if peers.module("torch") is None:
        return
    torchvision = peers.module("torchvision")
    theirs = torchvision and partial(torchvision.ops.deform_conv2d, padding=1)
    options = 1, 1, 1, 1, 1, False, 32
    yield from against_peers("Deformable convolution", "deform_conv2d", workloads.deformable(), options, theirs)


BENCHMARKS = [rois, deformable]
