"""box_convert and best_overlap on tensors: the values of the functions on arrays, and gradients."""

import itertools

import numpy as np
import pytest

import fastgeom
from fastgeom._conversion.formats import FORMATS
from helpers import scenes

torch = pytest.importorskip("torch")
ops = pytest.importorskip("fastgeom.torch")


def targets_of(source):
    return [name for name, form in FORMATS.items() if FORMATS[source].kind != "rotated" or form.kind == "rotated"]


def boxes_in(rng, form, count):
    if form == "quadri":  # trapezoids, for which no two rectangles tie
        corners = np.array([0, 60, 50 + 20j, 10 + 20j]) * np.exp(1j * rng.uniform(-3, 3, (count, 1)))
        return corners.view(float) + rng.normal(size=(count, 8))
    return fastgeom.box_convert(scenes.cuboids(rng, count), "cuboid", form)


@pytest.mark.parametrize("source", FORMATS)
def test_values_are_those_of_arrays(rng, source):
    boxes = np.concatenate([boxes_in(rng, source, 11), 0 * boxes_in(rng, source, 1)])
    for target, dtype in itertools.product(targets_of(source), (np.float32, np.float64)):
        given = boxes.astype(dtype).reshape(2, 6, *boxes.shape[1:])
        result, expected = (
            ops.box_convert(torch.tensor(given), source, target),
            fastgeom.box_convert(given, source, target),
        )
        torch.testing.assert_close(result, torch.tensor(expected), msg=target)
        assert result.is_contiguous()
        for empty in (torch.empty(0), torch.tensor(boxes[:0])):
            assert ops.box_convert(empty, source, target).shape == (0, *expected.shape[2:])


@pytest.mark.parametrize("source", FORMATS)
def test_gradients_are_the_finite_differences_of_arrays(rng, source):
    boxes = boxes_in(rng, source, 5)
    for target in targets_of(source):
        leaf, step = torch.tensor(boxes, requires_grad=True), 1e-6 * rng.normal(size=boxes.shape)
        result = ops.box_convert(leaf, source, target)
        weights = rng.normal(size=result.shape)
        (gradient,) = torch.autograd.grad(result, leaf, torch.tensor(weights))
        change = np.subtract(*(fastgeom.box_convert(boxes + sign * step, source, target) for sign in (0.5, -0.5)))
        assert (gradient.numpy() * step).sum() == pytest.approx((change * weights).sum(), rel=1e-5, abs=1e-11), target


@pytest.mark.parametrize("target", ["le90", "le135", "oc", "oc_negative"])
def test_a_snapped_angle_keeps_its_gradient(target):
    boxes = torch.tensor([[5, 5, 4, 2, turns * np.pi / 4] for turns in range(-4, 5)], requires_grad=True)
    ops.box_convert(boxes, "rotated", target).sum().backward()
    assert boxes.grad.tolist() == [[1] * 5] * 9


@pytest.mark.parametrize("source", FORMATS)
def test_gradients_are_finite_at_singular_boxes(source):
    gimbal_lock, cube, nothing = [0, 0, 0, 1, 2, 3, 1, 1, 0, 0], [0, 0, 0, 1, 1, 1, 1, 0, 0, 0], [0] * 10
    leaf = torch.tensor(fastgeom.box_convert([gimbal_lock, cube, nothing], "cuboid", source), requires_grad=True)
    for target in targets_of(source):
        assert torch.autograd.grad(ops.box_convert(leaf, source, target).sum(), leaf)[0].isfinite().all(), target


def test_dtypes_and_bad_input(refuses):
    for dtype, expected in [(torch.bfloat16, torch.float32), (torch.int32, torch.float64)]:
        result = ops.box_convert(torch.tensor([1, 2, 4, 8], dtype=dtype), "xyxy", "xywh")
        assert (result.dtype, result.tolist()) == (expected, [1, 2, 3, 6])
    refuses(lambda: ops.box_convert(torch.tensor([0, 0, np.inf, 1]), "xyxy", "le90"), "must be finite")
    refuses(lambda: ops.box_convert(torch.arange(24.0).view(8, 3) ** 2 % 7, "corners", "3d"), "corners of cuboids")
    with pytest.raises(ValueError, match="a 2D format cannot be converted to 3D"):
        ops.box_convert(torch.ones(5), "rotated", "3d")
    with pytest.raises(ValueError, match=r"boxes must have shape \(n, 5\), got \(2, 4\)"):
        ops.box_convert(torch.ones(2, 4), "rotated", "xyxy")
    with pytest.raises(TypeError, match="boxes must be a tensor"):
        ops.box_convert([0, 0, 1, 1], "xyxy", "xywh")


@pytest.mark.parametrize("kind", ["rotated", "quadri", "polygon", "3d"])
def test_best_overlap_is_the_matrixs_maximum_with_its_gradient(rng, kind):
    shapes = scenes.detections(rng, "quadri" if kind == "polygon" else kind, 50, span=300)
    sets = [torch.tensor(one, requires_grad=True) for one in (shapes[:30], shapes[30:])]
    image, label = torch.tensor(rng.integers(0, 2, (2, 50)))
    labels = {"labels1": (image[:30], label[:30].float()), "labels2": torch.stack([image, label], 1)[30:]}
    index, value = ops.best_overlap(*sets, kind=kind, **labels)
    best = (ops.box_iou(*sets, kind=kind) * ((2 * image + label)[:30, None] == (2 * image + label)[30:])).max(1)
    assert torch.equal(index, torch.where(best.values > 0, best.indices, -1))
    assert 0 < (index >= 0).sum() < 30
    torch.testing.assert_close(value, best.values)
    torch.testing.assert_close(*(torch.autograd.grad(one.sum(), sets) for one in (value, best.values)))


def test_best_overlap_of_nothing_and_of_cuboids():
    boxes = torch.ones(2, 10, requires_grad=True)
    with pytest.raises(RuntimeError, match="cuboids has no gradient"):
        ops.best_overlap(boxes, boxes, kind="cuboid")[1].sum().backward()
    index, value = ops.best_overlap(boxes[:, :5], torch.tensor([]))
    assert (index.tolist(), value.tolist()) == ([-1, -1], [0, 0])
    assert not torch.autograd.grad(value.sum(), boxes)[0].any()
    with pytest.raises(ValueError, match="labels1 and labels2 must be given for both"):
        ops.best_overlap(boxes, boxes, kind="cuboid", labels1=torch.ones(2))
