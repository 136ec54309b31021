"""The CUDA gradients against the CPU's."""

import numpy as np
import pytest

import fastgeom
from helpers import hard_pairs, scenes
from helpers.gpu_calls import KIND_OF, WITH_GRADIENTS, gradients, modes_of, ops, overlap, torch


def pairs_of(rng, kind):
    """Smooth pairs, pairs that share sides, clusters, and last 20 identical pairs."""
    boxes = "3d" if kind == "3d" else "rotated"
    smooth = np.array([hard_pairs.as_kind(rng, boxes, *pair) for _, *pair in hard_pairs.smooth_boxes(rng)])
    whole = hard_pairs.whole_number_boxes(rng, 160)
    sharing = (whole if kind == "3d" else scenes.footprints(whole)).reshape(80, 2, -1)
    clusters = scenes.detections(rng, boxes, 280, span=30).reshape(140, 2, -1)
    pairs = np.concatenate([smooth, sharing, clusters, clusters[:20, [0, 0]]]).swapaxes(0, 1)
    return fastgeom.box_convert(pairs, boxes, kind)


@pytest.mark.parametrize(("rows", "mode"), [(rows, mode) for rows in WITH_GRADIENTS for mode in modes_of(rows)])
def test_gradients(both, rng, rows, mode):
    first, second = pairs_of(rng, KIND_OF[rows])
    (value, gradient), (_, expected) = both("differentiate_pairs", gradients, first, second, rows, mode)
    np.testing.assert_allclose(
        value, overlap(torch.tensor(first), torch.tensor(second), rows, mode, True), 1e-12, 1e-13
    )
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


def matrix_gradients(first, second, weights, rows, mode):
    first, second = first.clone().requires_grad_(), second.clone().requires_grad_()
    return torch.autograd.grad(overlap(first, second, rows, mode), (first, second), weights)


@pytest.mark.parametrize(
    ("rows", "mode"), [*((rows, "iou") for rows in WITH_GRADIENTS), ("rotated", "giou"), ("xyxy", "ios")]
)
def test_gradients_of_a_matrix(both, rng, rows, mode):
    first, second = pairs_of(rng, KIND_OF[rows])[:, -240:]
    for one, other, shape in [
        (first[:20], second, (20, 240)),
        (first[:30].reshape(3, 10, -1), second[:7], (3, 10, 7)),
        (first[0], second[:9], (9,)),
    ]:
        weights = rng.normal(size=shape) * (rng.random(shape) < 0.7)
        for result, expected in zip(
            *both("sum_gradients", matrix_gradients, one, other, weights, rows, mode), strict=True
        ):
            np.testing.assert_allclose(result, expected, 1e-9, 1e-11)


def test_gradients_are_the_same_in_every_run(device, rng):
    """The emulator shuffles blocks and threads anew for each launch, so sums by atomics would differ."""
    boxes, weights = scenes.rotated(rng, 300, span=30), rng.normal(size=(20, 300))

    def of_best(first, second):
        second = second.clone().requires_grad_()
        return torch.autograd.grad(ops.best_overlap(first, second)[1].sum(), second)

    for kernel, *call in [
        ("sum_gradients", matrix_gradients, boxes[:20], boxes, weights, "rotated", "iou"),
        ("find_best", of_best, boxes, boxes[:3] + 1),
    ]:
        np.testing.assert_equal(device(kernel, *call), device(kernel, *call))
