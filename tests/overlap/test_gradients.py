"""box_iou_grad, against differences in rational arithmetic."""

from fractions import Fraction
from functools import cache

import numpy as np
import pytest

import fastgeom
from helpers import scenes
from helpers.comparing import assert_identical
from helpers.exact_gradients import one_sided_gradients
from helpers.hard_pairs import as_kind, smooth_boxes, whole_number_boxes
from helpers.kinds import GIOU, IOU

pytestmark = pytest.mark.usefixtures("isa")

MODES = ["iou", "iof", "ios", "intersection", "giou"]
CALLS = [
    (kind, mode) for kind in ("rotated", "xyxy", "quadri", "3d") for mode in MODES if mode != "giou" or kind in GIOU
]


def joined(first, second, **options):
    return np.concatenate(fastgeom.box_iou_grad(first, second, **options)[1:], axis=-1)


@cache
def smooth_cases(kind):
    rng, cases = np.random.default_rng(5), []
    if kind == "xyxy":
        pairs = [("any two", scenes.xyxy(rng, 2, span=40, sizes=(1, 60))) for _ in range(40)]
    else:
        pairs = [(name, as_kind(rng, kind, *pair)) for name, *pair in smooth_boxes(rng)]
    if kind == "quadri":
        pairs += [("any four points", scenes.quadri(rng, 2, span=5, sizes=(30, 60))) for _ in range(10)]
    if kind == "3d":
        pairs += [("one above the other", pairs[0][1] + [[0] * 7, [0, 0, 9, 0, 0, 0, 0]])]
    is_length = np.arange(len(pairs[0][1][0])) < {"rotated": 4, "3d": 6, "quadri": 8, "xyxy": 4}[kind]
    is_position = np.arange(len(is_length)) < {"rotated": 2, "3d": 3, "quadri": 8, "xyxy": 4}[kind]
    for number, (name, pair) in enumerate(pairs):
        scale, z_origin = [1, 1e-30, 1e30][number % 3], ["bottom", "center"][number % 2]
        if number % 4 == 0 and "equal" not in name:
            pair = pair + 1e7 * is_position
        pair = pair * np.where(is_length, scale, 1)
        exact = one_sided_gradients(*pair, scale, Fraction(z_origin == "center", 2))
        cases.append((name, pair, z_origin, np.tile(np.where(is_length, scale, 1), 2), exact))
    return cases


@pytest.mark.parametrize(("kind", "mode"), CALLS)
def test_smooth_pairs(kind, mode):
    for name, pair, z_origin, units, exact in smooth_cases(kind):
        left, right = exact[mode] * units
        tolerance = 1e-9 * abs(right).max() + 1e-18 * abs(exact["intersection"] * units).max() * (
            mode == "intersection"
        )
        if abs(left - right).max() > tolerance + 1e-18:  # equal areas are a kink of IoS
            assert mode == "ios", name
            continue
        result = joined(*pair, kind=kind, mode=mode, z_origin=z_origin) * units
        np.testing.assert_allclose(result, right, rtol=0, atol=tolerance + 1e-18, err_msg=name)


@cache
def shared_side_cases(kind):
    boxes = whole_number_boxes(np.random.default_rng(6), 24)
    flat = scenes.footprints(boxes)
    rows = {"3d": boxes, "rotated": flat, "quadri": scenes.corners(flat), "xyxy": scenes.ends(flat)}[kind]
    return [(pair, one_sided_gradients(*pair, 1)) for pair in rows.reshape(12, 2, -1)]


@pytest.mark.parametrize(("kind", "mode"), CALLS)
def test_a_shared_side_counts_half(kind, mode):
    kinks = 0
    for pair, exact in shared_side_cases(kind):
        result, (left, right) = joined(*pair, kind=kind, mode=mode), exact[mode]
        kinks += not np.allclose(left, right)
        is_mean = np.isclose(result, (left + right) / 2, rtol=0, atol=1e-12)
        # As a box turns, the hull's outline changes in more than two ways.
        is_between = (result - left) * (result - right) <= 1e-12
        is_hull_angle = (mode == "giou" and kind != "xyxy") & (
            np.arange(len(result)) % len(pair[0]) == len(pair[0]) - 1
        )
        assert np.all(is_mean | is_hull_angle & is_between), (pair, result, left, right)
    assert kinks > 5


def test_cases_from_other_losses(shared):
    for case in shared("gradients.json")["cases"]:
        for mode in ("iou", "giou") if "giou_grad_left" in case else ("iou",):
            options = {"kind": case["kind"], "mode": mode, "z_origin": "center"}
            pair, (left, right) = (
                (case["box1"], case["box2"]),
                np.array([case[f"{mode}_grad_{side}"] for side in ("left", "right")]),
            )
            result = joined(*pair, **options)
            assert fastgeom.box_iou_grad(*pair, **options).value == pytest.approx(case[mode], abs=1e-13)
            if case["box2"][-1] - case["box1"][-1] == np.pi / 2:  # only the rounding of pi keeps these off a kink
                angles = [len(pair[0]) - 1, -1]
                left[angles] = -right[angles]
            assert np.all(result >= np.minimum(left, right) - 1e-9), (case["id"], mode)
            assert np.all(result <= np.maximum(left, right) + 1e-9), (case["id"], mode)


@pytest.mark.parametrize(("kind", "mode"), CALLS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_value_has_the_bits_of_the_other_functions(rng, kind, mode, dtype):
    first = scenes.detections(rng, kind, 9001, span=30).astype(dtype)
    second = np.roll(first, 1, axis=0)
    for options in [{}, {"z_origin": "center"}, {"bev": True}] if kind == "3d" else [{}]:
        results = [fastgeom.box_iou_grad(first, second, kind=kind, mode=mode, threads=n, **options) for n in (1, 3)]
        function, modes = (GIOU[kind], ()) if mode == "giou" else (IOU[kind], (mode,))
        assert_identical(results[0].value, function(first, second, *modes, True, **options))
        for one, other in zip(*results, strict=True):
            assert_identical(one, other)
            assert one.dtype == dtype


@pytest.mark.parametrize("kind", ["rotated", "quadri", "3d"])
def test_identical_shapes(rng, kind):
    shapes = scenes.RANDOM[kind](rng, 500)
    rewritten = np.roll(shapes, 2, axis=1) if kind == "quadri" else shapes + np.pi * np.eye(shapes.shape[1])[-1]
    for mode in ["iou", "ios", "giou"] if kind in GIOU else ["iou", "ios"]:
        assert not joined(shapes, shapes, kind=kind, mode=mode).any()
        assert not joined(shapes, rewritten, kind=kind, mode=mode).any()


@pytest.mark.parametrize(("kind", "mode"), CALLS)
def test_empty_and_extreme_shapes(rng, kind, mode):
    shapes = scenes.RANDOM[kind](rng, 50, span=1)
    flat = shapes * ([1, 0] * 4 if kind == "quadri" else np.arange(shapes.shape[1]) != 3)
    flat = shapes[:, [0, 1, 2, 1]] if kind == "xyxy" else flat
    for empty in [0 * shapes, flat] + ([] if kind == "quadri" else [-shapes]):
        assert not joined(shapes, empty, kind=kind, mode=mode).any()
        assert not joined(empty, shapes, kind=kind, mode=mode).any()
    for dtype, numbers in [(np.float64, [1e-320, 1e-160, 1e-30, 1e30, 1e100]), (np.float32, [1e-44, 1e-20, 3e38])]:
        first, second = rng.choice([0, 1, -1, 3, *numbers], (2, 20_000, shapes.shape[1])).astype(dtype)
        assert np.isfinite(joined(first, second, kind=kind, mode=mode)).all()


def test_footprints_and_broadcasting(rng):
    first, second = scenes.boxes_3d(rng, 42, span=20).reshape(2, 3, 7, 7)
    flat = fastgeom.box_iou_grad(first[..., [0, 1, 3, 4, 6]], second[..., [0, 1, 3, 4, 6]], mode="giou")
    from_above = fastgeom.box_iou_grad(first, second, kind="3d", mode="giou", bev=True)
    assert_identical(from_above.grad2, np.insert(flat.grad2, [2, 4], 0, axis=-1))
    for other in (second[0], second[0, 0], second[:1]):
        expected = joined(first, np.broadcast_to(other, first.shape).copy(), kind="3d")
        assert_identical(joined(first, other, kind="3d"), expected)
        assert_identical(joined(other, first, kind="3d")[..., 7:].shape, first.shape)
    quads = scenes.quadri(rng, 6, span=5)
    assert_identical(joined(quads.reshape(6, 4, 2), quads[0], kind="quadri"), joined(quads, quads[0], kind="quadri"))
    assert [np.shape(part) for part in fastgeom.box_iou_grad([1] * 5, [2] * 5)] == [(), (5,), (5,)]


def test_bad_arguments():
    with pytest.raises(ValueError, match=r"for GIoU, got 'quadri'"):
        fastgeom.box_iou_grad([], [], kind="quadri", mode="giou")
    with pytest.raises(ValueError, match=r"boxes2 must be finite.*row 1"):
        fastgeom.box_iou_grad(np.ones((2, 5)), [[1] * 5, [np.nan] * 5])
    with pytest.raises(ValueError, match="as many boxes1 as boxes2, got 2 and 1"):
        fastgeom.box_iou_grad(np.ones((2, 5)), np.ones((1, 5)))


@pytest.mark.parametrize(("mode", "arrivals"), [("giou", 1000), ("iou", 291)])
def test_descent(mode, arrivals):
    """Adam, on the logarithms of the sizes. 709 of the boxes start apart from their targets."""
    targets, boxes = np.random.default_rng(0).uniform([0, 0, 5, 5, -3.14], [100, 100, 60, 60, 3.14], (2, 1000, 5))
    mean = square = 0
    for step in range(1000):
        gradient = fastgeom.box_iou_grad(boxes, targets, mode=mode).grad1
        gradient[:, 2:4] *= boxes[:, 2:4]
        mean, square = 0.9 * mean + 0.1 * gradient, 0.99 * square + 0.01 * gradient**2
        move = 0.03 * (1 - step / 1000) * mean / (np.sqrt(square) + 1e-12)
        boxes += move * [30, 30, 0, 0, 1]
        boxes[:, 2:4] *= np.exp(move[:, 2:4])
    assert np.sum(fastgeom.box_iou_rotated(boxes, targets, aligned=True) > 0.95) == arrivals
