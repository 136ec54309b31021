"""fastgeom.compat.mmcv beside the real mmcv, wherever that runs on a CPU."""

import inspect

import mmcv.ops
import numpy as np
import pytest
import torch

import fastgeom.compat.mmcv as ops
from fastgeom.compat._replacements import ALWAYS
from helpers import scenes

SHARED = sorted(ALWAYS)  # the rest is left to the compiled mmcv


def compare(name, *arguments, atol=1e-5, **options):
    tensors = [
        torch.tensor(one, dtype=torch.float32 if one.dtype.kind == "f" else None) if type(one) is np.ndarray else one
        for one in arguments
    ]
    ours, theirs = (getattr(library, name)(*tensors, **options) for library in (ops, mmcv.ops))
    torch.testing.assert_close(ours, theirs, rtol=0, atol=atol)


@pytest.mark.parametrize("name", SHARED)
def test_signatures(name):
    ours, theirs = (inspect.signature(getattr(library, name)).parameters.values() for library in (ops, mmcv.ops))
    assert [(one.name, one.default) for one in ours] == [(one.name, one.default) for one in theirs]


@pytest.mark.parametrize("seed", range(10))
def test_random_boxes(seed):
    rng = np.random.default_rng(seed)
    ends, solids, scores = scenes.upright(rng, 300), scenes.boxes_3d(rng, 300), rng.permutation(300) / 300
    flat, labels, offset = scenes.footprints(solids), rng.integers(3, size=300), seed % 2
    quads, turned = scenes.corners(flat), np.column_stack([ends, flat[:, 4]])
    for mode in ("iou", "iof"):
        compare("bbox_overlaps", ends, ends[:50], mode, offset=offset)
        compare("bbox_overlaps", ends[1:], ends[:-1], mode, True, offset)
        compare("box_iou_rotated", flat[:50], flat[50:], mode, clockwise=bool(offset))
    compare("box_iou_rotated", np.column_stack([flat, scores])[:50], flat[50:])
    compare("box_iou_quadri", np.column_stack([quads, scores])[:50], quads[50:], atol=1e-3)
    compare("boxes_iou_bev", turned[:50], turned[50:])
    compare("points_in_boxes_cpu", scenes.cloud(rng, 500)[None], solids[None, :20])

    compare("nms", ends, scores, 0.4, offset, seed / 20, 10 * seed)
    compare("nms_rotated", np.column_stack([flat, labels]), scores, 0.3)
    compare("nms_quadri", quads, scores, 0.3)
    compare("nms_bev", turned, scores, 0.3, 200, 30)
    compare("nms_normal_bev", turned, scores, 0.3)
    for method in ("naive", "linear", "gaussian"):
        compare("soft_nms", ends, scores, method=method, offset=offset)
        compare("soft_nms", ends, scores, method=method, min_score=2)
    for config in [None, {"iou_thr": 0.5}, {"type": "soft_nms", "min_score": 0.05}]:
        for options in [{}, {"class_agnostic": True}, {"split_thr": 9, "max_num": 40}]:
            compare("batched_nms", ends, scores, labels, config and config | options)
    compare("batched_nms", flat, scores, labels, {"type": "nms_rotated", "iou_threshold": 0.3})


@pytest.mark.parametrize("sweep", ["argoverse2_sweep.npz", "kitti_000008.npz"])
@pytest.mark.parametrize(
    "grid",
    [
        ([0.2, 0.2, 8], [-51.2, -51.2, -5, 51.2, 51.2, 3], 20, 30_000),
        ([0.075, 0.075, 0.2], [-54, -54, -5, 54, 54, 3], 10, 120_000),
        ([0.16, 0.16, 4], [0, -39.68, -3, 69.12, 39.68, 1], 32, 1000),
        ([0.05, 0.05, 0.1], [0, -40, -3, 70.4, 40, 1], -1, -1),
    ],
)
def test_voxels_of_real_sweeps_have_the_same_bits(shared, sweep, grid):
    compare("voxelization", shared(sweep)["points"], *grid, atol=0)


def test_the_differences_that_the_manual_lists():
    boxes, scores, labels = torch.tensor([[0.0, 0, 4, 4]] * 2), torch.tensor([0.9, 0.8]), torch.arange(2)
    config = {"iou_threshold": 0.5, "class_agnostic": True, "split_thr": 2}
    assert [len(library.batched_nms(boxes, scores, labels, config)[1]) for library in (ops, mmcv.ops)] == [1, 2]

    boxes[1, 2] = 2  # an IoU of exactly a half
    assert [len(library.soft_nms(boxes, scores, 0.5, method="naive")[1]) for library in (ops, mmcv.ops)] == [2, 1]

    apart, tied = torch.tensor([[0.0, 0, 1, 1]]) + torch.arange(3)[:, None] * 2, torch.tensor([0.5, 0.5, 0.9])
    assert [library.soft_nms(apart, tied)[1].tolist() for library in (ops, mmcv.ops)] == [[2, 0, 1], [2, 1, 0]]


def test_install_replaces_only_our_functions(python):
    program = """
        import fastgeom, mmcv.ops, torch
        before = dict(vars(mmcv.ops))
        fastgeom.compat.install()
        assert mmcv.ops.roi_align(torch.ones(1, 1, 8, 8), torch.tensor([[0.0, 0, 0, 4, 4]]), 1).item() == 1
        print(*sorted(name for name, value in vars(mmcv.ops).items() if value is not before[name]))
    """
    assert python(program).split() == SHARED
