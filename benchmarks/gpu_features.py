"""The CUDA kernels on feature maps and point clouds, timed as in gpu.py."""

from functools import partial

import numpy as np
import torch

import fastgeom.compat.mmcv as ops
from benchmarks import peer_process, peers, workloads
from benchmarks.gpu import MMCV, TORCHVISION, compiled_mmcv, on_gpu, race, race_mmcv


def both_passes(workload, name, learned, tensors, options, **others):
    """`others` take only the tensors."""
    theirs = compiled_mmcv(name if name != "ms_deform_attn" else "multi_scale_deform_attn")
    if theirs and name == "ms_deform_attn":
        theirs = theirs.MultiScaleDeformableAttnFunction.apply
    for passes, count in [("forward", 0), ("forward and backward", learned)]:

        def run(function, *arguments, count=count, more=()):
            return peer_process.passes(function, count, *arguments, *more)

        calls = {MMCV: theirs and partial(run, theirs, more=options)}
        calls |= {peer: call and partial(run, call) for peer, call in others.items()}
        ours = partial(run, getattr(ops, name), more=options)
        yield from race(f"{workload}, {passes}", ours, tensors, 1e-3, **calls)[0]


def torchvisions(name, **options):
    torchvision = peers.module("torchvision")
    return {TORCHVISION: torchvision and partial(getattr(torchvision.ops, name), **options)}


def twice(array):
    return np.concatenate([array, array])


def rois():
    maps, rotated = map(twice, workloads.rois())
    rotated[len(rotated) // 2 :, 0] = 1
    maps, rotated, ends = on_gpu([maps, rotated, np.column_stack([rotated[:, 0], workloads.ends(rotated[:, 1:])])])
    yield from both_passes("4,000 rotated RoIs", "roi_align_rotated", 1, [maps, rotated], (7, 0.25, 2, True, False))
    for label, ratio in [("", 2), (", adaptive", 0)]:
        theirs = torchvisions("roi_align", output_size=7, spatial_scale=0.25, sampling_ratio=ratio, aligned=True)
        options = 7, 0.25, ratio, "avg", True
        yield from both_passes(f"4,000 axis-aligned RoIs{label}", "roi_align", 1, [maps, ends], options, **theirs)


def deformable():
    torch.backends.cuda.matmul.allow_tf32 = False
    for workload, (maps, offset, weight), groups in [
        ("Deformable convolution", workloads.deformable(), 1),
        ("The same in 16 deform groups", workloads.grouped(), 16),
    ]:
        tensors, theirs = on_gpu([twice(maps), twice(offset), weight]), torchvisions("deform_conv2d", padding=1)
        yield from both_passes(workload, "deform_conv2d", 3, tensors, (1, 1, 1, 1, groups, False, 32), **theirs)


def attention():
    yield from both_passes("Deformable attention", "ms_deform_attn", 5, on_gpu(workloads.attention()), (64,))


def voxels():
    (points,) = on_gpu([np.ascontiguousarray(workloads.sweep()[0])])
    for name, grid in workloads.GRIDS.items():
        yield from race_mmcv(f"A sweep in {name}, deterministic", "voxelization", points, *grid, True)[0]


def searches():
    rng = np.random.default_rng(47)
    (points,) = on_gpu([np.stack([rng.permutation(workloads.sweep()[0])[:16_384, :3] for _ in range(8)])])
    rows, samples = race_mmcv("8 x 4,096 farthest of 16,384 points", "furthest_point_sample", points, 4096)
    yield from rows
    centres = ops.gather_points(points.mT, samples.result).mT.contiguous()
    yield from race_mmcv("8 x 4,096 balls of 32 points", "ball_query", 0.0, 0.8, 32, points, centres)[0]
    yield from race_mmcv("8 x 16,384 points' 3 nearest centres", "three_nn", points, centres)[0]
    yield from race_mmcv("8 x 4,096 centres' 16 nearest points", "knn", 16, points, centres)[0]


BENCHMARKS = [rois, deformable, attention, voxels, searches]
