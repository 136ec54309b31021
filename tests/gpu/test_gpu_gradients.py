"""Triton's gradients against Cython's."""

import numpy as np
import pytest

from helpers import hard_pairs, scenes
from helpers.comparing import assert_identical
from helpers.gpu_calls import KIND_OF, MODES, WITH_GRADIENTS, gradients, ops, overlap, torch


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("rows", WITH_GRADIENTS)
def test_gradients(both, rng, rows, mode):
    kind = KIND_OF[rows]
    smooth = np.array([hard_pairs.as_kind(rng, kind, *pair) for _, *pair in hard_pairs.smooth_boxes(rng)])
    whole = hard_pairs.whole_number_boxes(rng, 160)
    sharing = (whole if kind == "3d" else scenes.footprints(whole)).reshape(80, 2, -1)
    clusters = scenes.detections(rng, kind, 280, span=30).reshape(140, 2, -1)
    first, second = np.concatenate([smooth, sharing, clusters, clusters[:20, [0, 0]]]).swapaxes(0, 1)
    (value, gradient), (_, expected) = both("differentiate_pairs", gradients, first, second, rows, mode)
    assert_identical(value, both("measure_pairs", overlap, first, second, rows, mode, True)[0])
    assert np.all(abs(gradient - expected) <= 1e-10 * abs(expected).max(axis=1, keepdims=True) + 1e-13)
    assert mode != "iou" or not gradient[-20:].any()


def test_gradients_of_cases_from_other_losses(both, shared):
    for kind, rows in [("rotated", "rotated"), ("3d", "center")]:
        cases = [case for case in shared("gradients.json")["cases"] if case["kind"] == kind]
        first, second, exact = (np.array([case[key] for case in cases], float) for key in ("box1", "box2", "iou"))
        (value, gradient), (_, expected) = both("differentiate_pairs", gradients, first, second, rows)
        np.testing.assert_allclose(value, exact, 0, 1e-13)
        np.testing.assert_allclose(gradient, expected, 0, 1e-10)


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_a_backward_pass(both, rng, dtype):
    def step(first, second):
        first, second = first.clone().requires_grad_(), second.clone().requires_grad_()
        loss = ops.iou_loss(first, second, kind="3d", reduction="mean")
        return loss, *torch.autograd.grad(loss, (first, second))

    boxes = scenes.boxes_3d(rng, 9, span=9).astype(dtype)
    for one, other in zip(*both("differentiate_pairs", step, boxes[1:].reshape(2, 4, 7), boxes[0]), strict=True):
        np.testing.assert_allclose(one, other, 16 * np.finfo(dtype).eps, 1e-7)
