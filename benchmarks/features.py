"""RoI align, deformable convolution and deformable attention: forward, with the backward pass, and their memory."""

import sys
from functools import partial

import numpy as np

from benchmarks import peer_process, peers, workloads
from benchmarks.timing import Row, race, speedups


def against_peers(workload, name, arrays, options, others=None, has_memory=False):
    """`others` are peers in this process, by name. Each takes the tensors."""
    from fastgeom.compat import mmcv

    tensors = list(map(peers.module("torch").from_numpy, arrays))
    learned, others = 1 if name.startswith("roi") else len(arrays), others or {}
    for passes, count in [("forward", 0), ("forward and backward", learned)]:
        ours = partial(peer_process.passes, getattr(mmcv, name), count, *tensors, *options)
        calls = {"fastgeom": ours, "mmcv": peers.mmcv("passes", name, count, *arrays, *options)}
        calls |= {peer: call and partial(peer_process.passes, call, count, *tensors) for peer, call in others.items()}
        times = race(calls, rounds=3)
        result = np.asarray(times["fastgeom"].result)
        for timed in times.values():
            assert np.mean(np.isclose(np.asarray(timed.result), result, rtol=1e-3, atol=1e-3 * result.std())) > 0.9999
        yield from speedups(f"{workload}, {passes}", times["fastgeom"], times, "mmcv", *others)
        if has_memory and "mmcv" in times and sys.platform == "linux":
            theirs = peers.mmcv("memory_of_passes", name, count, *arrays, *options)().result
            yield Row(f"{workload}, {passes}: memory", peer_process.peak_memory(ours), "mmcv", theirs, is_memory=True)


def torchvisions(name, **options):
    torchvision = peers.module("torchvision")
    return {"torchvision": torchvision and partial(getattr(torchvision.ops, name), **options)}


def axis_aligned(workload, arrays, size, scale, ratio, has_memory=False):
    theirs = torchvisions("roi_align", output_size=size, spatial_scale=scale, sampling_ratio=ratio, aligned=True)
    return against_peers(workload, "roi_align", arrays, (size, scale, ratio, "avg", True), theirs, has_memory)


def rois():
    maps, rotated = workloads.rois()
    yield from against_peers("2,000 rotated RoIs", "roi_align_rotated", [maps, rotated], (7, 0.25, 2, True, False))
    arrays = [maps, np.column_stack([rotated[:, 0], workloads.ends(rotated[:, 1:])])]
    yield from axis_aligned("2,000 axis-aligned RoIs", arrays, 7, 0.25, 2)
    yield from axis_aligned("2,000 axis-aligned RoIs, adaptive", arrays, 7, 0.25, 0)
    yield from axis_aligned("64 masks", workloads.masks(), 28, 1.0, 0, True)
    yield from axis_aligned("One RoI over 4,096 x 4,096", workloads.one_huge_roi(), 7, 1.0, 0, True)


def deformable():
    theirs = torchvisions("deform_conv2d", padding=1)
    for workload, arrays, groups in [
        ("Deformable convolution", workloads.deformable(), 1),
        ("The same in 16 deform groups", workloads.grouped(), 16),
    ]:
        yield from against_peers(workload, "deform_conv2d", arrays, (1, 1, 1, 1, groups, False, 32), theirs, True)


def attention():
    compiled = peers.module("torch_ms_deform_attn", "torch-ms-deform-attn")
    theirs = {"torch-ms-deform-attn": compiled and compiled.ms_deform_attn}
    yield from against_peers("Deformable attention", "ms_deform_attn", workloads.attention(), (), theirs, True)


BENCHMARKS = [rois, deformable, attention] if peers.module("torch") else []
