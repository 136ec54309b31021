"""Conversion between formats. On a GPU, and for the gradient, the steps that arrays take run on tensors."""

import math
from collections.abc import Callable
from typing import Any, Final

import torch
from torch import Tensor

from fastgeom._conversion.arithmetic import nudged
from fastgeom._conversion.convert import box_convert
from fastgeom._conversion.formats import FORMATS
from fastgeom._conversion.steps import converted, fit_cuboids, formats_of
from fastgeom._inputs.kinds import (
    EIGHT_CORNERS,
)
from fastgeom.torch._cuda.arguments import (
    flat_rows,
)
from fastgeom.torch._cuda.examples import example_boxes
from fastgeom.torch._cuda.route import Cuda
from fastgeom.torch._library import Backward, define
from fastgeom.torch._ops.min_area_polygons import rectangles_on_device
from fastgeom.torch._tensors import (
    computed_dtype,
    leading_axes,
    to_array,
    to_tensor,
    widened,
)


def _fake(boxes: Tensor, in_fmt: str, out_fmt: str) -> Tensor:
    source, target = formats_of(in_fmt, out_fmt)
    tail = (8, 3) if target.row is EIGHT_CORNERS else (target.row.columns,)
    return boxes.new_empty((*leading_axes("boxes", boxes, source.row), *tail), dtype=computed_dtype(boxes, boxes))


def _default(boxes: Tensor, in_fmt: str, out_fmt: str) -> Tensor:
    return to_tensor(box_convert(to_array(boxes), in_fmt, out_fmt), boxes)


def _on_tensors(boxes: Tensor, in_fmt: str, out_fmt: str, enclose: Callable[[Tensor], Tensor]) -> Tensor:
    """Return float64 rows. One that the host would refuse is NaN."""
    source = FORMATS[in_fmt]
    rows = flat_rows("boxes", widened("boxes", boxes), source.row).reshape(-1, source.row.columns)
    is_valid = (rows.abs() <= 1e100).all(1)
    fields = torch.where(is_valid, rows.T, 0)
    if source.corner_order:
        fields, is_off, is_shuffled = fit_cuboids(fields, in_fmt)
        is_valid = is_valid & ~is_off & ~is_shuffled
    is_float32 = computed_dtype(boxes, boxes) == torch.float32
    result = converted(fields, in_fmt, out_fmt, is_float32, enclose if in_fmt == "quadri" else None)
    return torch.where(is_valid, result, math.nan).T


def _cuda(boxes: Tensor, in_fmt: str, out_fmt: str) -> Tensor:
    out = _fake(boxes, in_fmt, out_fmt)
    rows = _on_tensors(boxes, in_fmt, out_fmt, lambda quads: rectangles_on_device(quads.T).T)
    out.view(rows.shape).copy_(rows)
    return out


def _example(boxes: Tensor, in_fmt: str, out_fmt: str) -> tuple[Any, ...]:
    kind = formats_of(in_fmt, out_fmt)[0].kind
    return _default(example_boxes(kind, 9, 1), kind, in_fmt), in_fmt, out_fmt


def _smooth_rectangles(quads: Tensor, angle: Tensor) -> Tensor:
    """Fit the rectangles again, at their known angles. Each turns with the two corners that lie along one side."""
    x, y = quads[0::2] - quads[:1], quads[1::2] - quads[1:2]

    def along_and_across(turn: Tensor) -> tuple[Tensor, Tensor]:
        return x * turn.cos() + y * turn.sin(), y * turn.cos() - x * turn.sin()

    u, v = along_and_across(angle)
    gaps = torch.stack([gap for one in (u, v) for gap in (one - one.amin(0), one.amax(0) - one)]).detach()
    du, dv = ((one[:, None] - one).flatten(0, 1) for one in (u, v))
    squares = (du**2 + dv**2).detach()
    slants = (gaps[:, :, None] + gaps[:, None]).amin(0).flatten(0, 1) ** 2 / squares
    side = slants.nan_to_num(math.inf, math.inf).argmin(0, keepdim=True)
    turn = (du.detach() * dv - dv.detach() * du).gather(0, side)[0] / squares.gather(0, side)[0].clamp(min=1e-300)
    angle = angle + turn  # it is 0, but has a gradient
    u, v = along_and_across(angle)
    mid_u, mid_v = ((one.amax(0) + one.amin(0)) / 2 for one in (u, v))
    centre = quads[0] + mid_u * angle.cos() - mid_v * angle.sin(), quads[1] + mid_u * angle.sin() + mid_v * angle.cos()
    return torch.stack([*centre, u.amax(0) - u.amin(0), v.amax(0) - v.amin(0), angle])


def _save(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(inputs[0])
    ctx.formats = inputs[1:]


def _backward(ctx: Any, weights: Tensor) -> tuple[Tensor, None, None]:
    (boxes,), (in_fmt, out_fmt) = ctx.saved_tensors, ctx.formats
    fitted: Any = None
    if in_fmt == "quadri" and not FORMATS[out_fmt].from_corners:
        fitted = BOX_CONVERT(widened("boxes", boxes.detach()), "quadri", "rotated").reshape(-1, 5).T

    def enclose(quads: Tensor) -> Tensor:
        rectangles: Tensor = nudged(_smooth_rectangles(quads, fitted[4]), fitted)
        return rectangles

    rows, pull_back = torch.func.vjp(lambda given: _on_tensors(given, in_fmt, out_fmt, enclose), boxes)[:2]
    (gradient,) = pull_back(widened("weights", weights).reshape(rows.shape))
    # A format may have singular points, such as gimbal lock.
    return gradient.masked_fill(gradient.isnan() & weights.isfinite().all(), 0), None, None


BOX_CONVERT: Final = define(
    "box_convert(Tensor boxes, str in_fmt, str out_fmt) -> Tensor",
    _fake,
    _default,
    Cuda(_cuda, _example),
    Backward(_save, _backward),
)
