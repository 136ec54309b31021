"""Training through fastgeom.torch."""

from functools import partial

import numpy as np
import pytest

import fastgeom
from helpers import scenes
from helpers.comparing import assert_identical

torch = pytest.importorskip("torch")
ops = pytest.importorskip("fastgeom.torch")
mmcv = pytest.importorskip("fastgeom.compat.mmcv")


def leaves(*arrays, dtype=torch.float64):
    return [torch.tensor(array, dtype=dtype, requires_grad=True) for array in arrays]


def near_pairs(rng, kind, count=6):
    first = scenes.RANDOM[kind](rng, count)
    return first, first + rng.normal(0, 0.3, first.shape)


@pytest.mark.parametrize("kind", ["rotated", "quadri", "3d"])
@pytest.mark.parametrize("mode", ["iou", "iof", "ios", "intersection", "giou"])
def test_gradcheck(rng, kind, mode):
    for options in [{}, {"z_origin": "center"}, {"bev": True}] if kind == "3d" else [{}]:
        loss, pairs = partial(ops.iou_loss, kind=kind, mode=mode, **options), near_pairs(rng, kind)
        if (kind, mode) == ("quadri", "giou"):
            with pytest.raises(ValueError, match="for GIoU, got 'quadri'"):
                loss(*leaves(*pairs))
            return
        assert torch.autograd.gradcheck(loss, leaves(*pairs))
        expected = 1 - fastgeom.box_iou_grad(*pairs, kind=kind, mode=mode, **options).value
        assert_identical(loss(*leaves(*pairs)).detach().numpy(), expected)


def test_the_functions_of_mmcv(rng):
    solids = np.reshape(near_pairs(rng, "3d"), (2, 2, 3, 7))
    flat = solids[..., [0, 1, 3, 4, 6]]
    for function, pairs, expected in [
        (mmcv.diff_iou_rotated_2d, flat, fastgeom.box_iou_rotated(*flat, aligned=True)),
        (mmcv.diff_iou_rotated_3d, solids, fastgeom.box_iou_3d(*solids, aligned=True, z_origin="center")),
    ]:
        assert_identical(function(*leaves(*pairs)).detach().numpy(), expected)
        assert torch.autograd.gradcheck(function, leaves(*pairs))


def test_broadcast_boxes_and_corners_get_gradients_of_their_own_shape(rng):
    quads = scenes.quadri(rng, 6, span=5).reshape(2, 3, 8)
    other = quads[0] + 0.3
    for second in (other, other[0], other.reshape(3, 4, 2), other.reshape(3, 4, 1, 2)):
        assert torch.autograd.gradcheck(partial(ops.iou_loss, kind="quadri"), leaves(quads, second))
    ring, plain = leaves(np.tile(other, 2)[:, :10].reshape(3, 5, 2), other)
    sum(ops.iou_loss(torch.tensor(quads), one, kind="quadri", reduction="sum") for one in (ring, plain)).backward()
    assert torch.equal(ring.grad.flatten(1), torch.nn.functional.pad(plain.grad, (0, 2)))


def test_reductions(rng):
    pairs = leaves(*near_pairs(rng, "rotated"))
    losses = ops.iou_loss(*pairs)
    torch.testing.assert_close(ops.iou_loss(*pairs, reduction="mean"), losses.mean())
    torch.testing.assert_close(ops.iou_loss(*pairs, reduction="sum"), losses.sum())
    for (nothing,) in (leaves(np.empty((0, 5))), leaves([])):
        loss = ops.iou_loss(nothing, nothing, reduction="mean")
        loss.backward()
        assert (loss.item(), nothing.grad.shape) == (0, nothing.shape)
    many = torch.tensor([[0, 0, 2, 2, 0], [9, 9, 2, 2, 0]], dtype=torch.float16)[:, None].expand(2, 10**5, 5)
    assert ops.iou_loss(*many, reduction="mean").item() == 1
    with pytest.raises(ValueError, match="reduction must be one of 'none', 'mean', 'sum', got 'max'"):
        ops.iou_loss(*pairs, reduction="max")


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
def test_dtypes(rng, dtype):
    dtype = getattr(torch, dtype)
    first, second = leaves(*near_pairs(rng, "rotated"), dtype=dtype)
    expected = fastgeom.box_iou_grad(first.detach().float(), second.detach().float())
    value = mmcv.diff_iou_rotated_2d(first, second)
    value.sum().backward()
    for result, wanted in zip((value, first.grad, second.grad), expected, strict=True):
        assert torch.equal(result, torch.tensor(wanted).to(dtype))
    assert ops.iou_loss(first, second.double()).dtype == torch.float64
    assert ops.iou_loss(first, second.long()).dtype == dtype


@pytest.mark.skipif(not hasattr(torch.library, "register_autocast"), reason="needs PyTorch 2.7")
def test_autocast_and_an_overflow(rng):
    layer, truth = torch.nn.Linear(5, 5), torch.tensor(scenes.rotated(rng, 8, span=9), dtype=torch.float32)
    optimiser, scaler = torch.optim.SGD(layer.parameters(), 1e-3), torch.amp.GradScaler("cpu")
    for overflow in (0, np.inf, 0):
        before, inputs = layer.weight.clone(), truth / 50
        inputs[3] += overflow
        optimiser.zero_grad()
        with torch.autocast("cpu", torch.bfloat16):
            losses = ops.iou_loss(layer(inputs) + truth.bfloat16(), truth.bfloat16())
        scaler.scale(losses.mean()).backward()
        scaler.step(optimiser)
        scaler.update()
        assert (losses.dtype, losses.isnan().sum()) == (torch.float32, overflow > 0)
        assert torch.equal(layer.weight, before) == (overflow > 0)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -1e200])
def test_a_non_finite_row_spoils_only_its_own_pair(refuses, rng, bad):
    clean = near_pairs(rng, "rotated")
    first, second = clean[0].copy(), clean[1].copy()
    first[1, 0] = second[4, 4] = bad
    pairs = leaves(first, second)
    value = mmcv.diff_iou_rotated_2d(*pairs)
    value.sum().backward()
    for result, expected in zip((value, pairs[0].grad, pairs[1].grad), fastgeom.box_iou_grad(*clean), strict=True):
        expected[[1, 4]] = np.nan
        assert_identical(result.detach().numpy(), expected)
    assert ops.iou_loss(pairs[0][1], pairs[1]).isnan().all()
    assert ops.iou_loss(pairs[0][1], pairs[1][0]).isnan()

    first[1] = second[4] = 0
    assert_identical(mmcv.box_iou_rotated(*pairs).numpy(), fastgeom.box_iou_rotated(first, second))
    refuses(lambda: ops.box_giou_rotated(*pairs), r"boxes1 must be finite.*row 1")
    with pytest.raises(ValueError, match=r"dets must be finite.*row 1"):
        mmcv.nms_rotated(pairs[0], torch.ones(6), 0.5)


def test_a_second_derivative_is_an_error(rng):
    first, second = leaves(*near_pairs(rng, "rotated"))
    (gradient,) = torch.autograd.grad(ops.iou_loss(first, second).sum(), first, create_graph=True)
    with pytest.raises(RuntimeError, match="no second derivative"):
        (gradient.square().sum() + first.sum()).backward()


def test_a_row_axis_of_one_broadcasts_within_a_batch(rng):
    first, second = (torch.tensor(scenes.rotated(rng, count, span=20), requires_grad=True) for count in (3, 4))
    matrix = torch.tensor(fastgeom.box_iou_rotated(first.detach(), second.detach()))
    for other in (second[None], second):
        torch.testing.assert_close(1 - ops.iou_loss(first[:, None], other), matrix)
        assert torch.equal(mmcv.box_iou_rotated(first[:, None].detach(), other.detach(), aligned=True), matrix)
    assert torch.autograd.gradcheck(lambda a, b: ops.iou_loss(a[:, None], b[None]), (first, second))
