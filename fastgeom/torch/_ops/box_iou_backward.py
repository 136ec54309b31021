"""The backward pass of an overlap matrix. It visits only the pairs that add to a gradient."""

import math
from typing import Any, Final

import numpy as np
import torch
from torch import Tensor

import fastgeom
from fastgeom._inputs.kinds import KINDS, POLYGON, ShapeKind, measure_of, spec_of
from fastgeom._typing import Array
from fastgeom.torch._chain_rule import summed_to_fit
from fastgeom.torch._cuda.arguments import (
    KINDS_WITH_KERNELS,
    as_rows,
    paired,
    shapes_program,
)
from fastgeom.torch._cuda.examples import example_boxes, example_numbers
from fastgeom.torch._cuda.route import Cuda
from fastgeom.torch._cuda.runtime import launch, slices_for, tiles_for
from fastgeom.torch._library import define
from fastgeom.torch._tensors import (
    convert_and_move,
    leading_axes,
    to_array,
)

_NUMBERS_AT_ONCE: Final = 2**18  # of one set's rows
_FEW_PAIRS_PER_BOX: Final = 4


class _Set:
    """One argument's shapes, flattened over the batch, and the sum of their gradients."""

    def __init__(self, boxes: Tensor, kind: ShapeKind) -> None:
        self.boxes, self.kind, self.axes = boxes, kind, leading_axes("boxes", boxes, kind.row)
        self.shapes = to_array(boxes).astype(float).reshape(-1, *boxes.shape[len(self.axes) :])
        self.total = torch.zeros(self.shapes.shape, dtype=torch.float64, device="cpu")
        self.rows = np.arange(len(self.shapes)).reshape(self.axes or (1,))

    def bounds(self) -> Array:
        """Return slightly enlarged bounds, because shapes that only touch have a gradient too."""
        if self.kind is POLYGON:
            corners = fastgeom.Polygons(self.shapes).points.reshape(len(self.shapes), -1, 2)
            ends = np.hstack([corners.min(axis=1), corners.max(axis=1)])
        else:
            ends = fastgeom.box_convert(self.shapes, self.kind.name, "xyxy")
        widened: Array = ends + 1e-9 * np.abs(ends).max(axis=1, keepdims=True) * [-1, -1, 1, 1]
        return widened.clip(-1e100, 1e100).reshape(*self.rows.shape, 4)

    def add(self, rows: Array, gradients: Array, weights: Array) -> None:
        """Accumulate gradients. The last corner of a closed ring and a polygon's z get none."""
        target = self.total[..., :2] if gradients.ndim == 3 and self.total.ndim > 2 else self.total.flatten(1)
        terms = torch.from_numpy(gradients.reshape(len(rows), -1) * weights[:, None]).view(
            len(rows), -1, *target.shape[2:]
        )
        target[:, : terms.shape[1]].index_add_(0, torch.from_numpy(rows), terms)

    def gradient(self) -> Tensor:
        return convert_and_move(self.total.view(self.boxes.shape), self.boxes, self.boxes.dtype)


def _default(
    weights: Tensor, boxes1: Tensor, boxes2: Tensor, kind: Any, mode: Any, *options: Any
) -> tuple[Tensor, Tensor]:
    if not (boxes1.numel() and boxes2.numel()):
        return boxes1.new_zeros(boxes1.shape), boxes2.new_zeros(boxes2.shape)
    settings = dict(zip(("clockwise", "z_origin", "bev", "threads"), options, strict=True))
    first, second = _Set(boxes1, KINDS[kind]), _Set(boxes2, KINDS[kind])
    rows, columns = np.broadcast_arrays(first.rows[..., :, None], second.rows[..., None, :])
    given = to_array(weights).reshape(rows.shape)
    counts = given != 0
    if mode != "giou" and np.count_nonzero(counts) > _FEW_PAIRS_PER_BOX * (first.rows.size + second.rows.size):
        out = np.empty(rows.shape, np.float32)
        counts &= (
            fastgeom.box_iou(
                first.bounds(), second.bounds(), kind="xyxy", mode="ios", out=out, threads=settings["threads"]
            )
            > 0
        )
    pairs, width = np.flatnonzero(counts), max(math.prod(one.shapes.shape[1:]) for one in (first, second))
    for start in range(0, len(pairs), step := _NUMBERS_AT_ONCE // width + 1):
        places = np.unravel_index(pairs[start : start + step], rows.shape)
        row, column = rows[places], columns[places]
        _, grad1, grad2 = fastgeom.box_iou_grad(
            first.shapes[row], second.shapes[column], kind=kind, mode=mode, **settings
        )
        first.add(row, grad1, given[places])
        second.add(column, grad2, given[places])
    return first.gradient(), second.gradient()


def _fake(weights: Tensor, boxes1: Tensor, boxes2: Tensor, *_: Any) -> tuple[Tensor, Tensor]:
    return boxes1.new_empty(boxes1.shape), boxes2.new_empty(boxes2.shape)


def _cuda(
    weights: Tensor,
    boxes1: Tensor,
    boxes2: Tensor,
    kind: str,
    mode: str,
    clockwise: bool,
    z_origin: str,
    bev: bool,
    threads: int | None,
) -> tuple[Tensor, Tensor]:
    if not weights.numel():
        return boxes1.new_zeros(boxes1.shape), boxes2.new_zeros(boxes2.shape)
    spec = spec_of("gradient", kind, clockwise, z_origin, bev)
    measure, row = int(measure_of(spec, mode)), spec.kind.row
    program = shapes_program("box_iou_backward.cu", spec, mode == "giou")
    first, second, frames, _ = paired(boxes1, boxes2, row, False)
    batch = torch.broadcast_shapes(*(leading_axes("boxes", boxes, row)[:-1] for boxes in (boxes1, boxes2)))
    matrix = weights.reshape(frames, first.shape[-2], second.shape[-2])

    def gradient_of(boxes: Tensor, own: Tensor, others: Tensor, by_own: Tensor, is_first: bool) -> Tensor:
        tasks = frames * tiles_for(own.shape[-2])
        slices = slices_for(others.shape[-2], tasks)
        sums = own.new_empty((slices, *batch, own.shape[-2], row.columns), dtype=torch.float64)
        arguments = as_rows(own), as_rows(others), as_rows(by_own), frames, slices, is_first, measure, sums
        launch(program, "sum_gradients", own, slices * tasks, *arguments)
        return summed_to_fit(sums.sum(0), boxes, row)

    return gradient_of(boxes1, first, second, matrix, True), gradient_of(boxes2, second, first, matrix.mT, False)


def _example(weights: Tensor, boxes1: Tensor, boxes2: Tensor, kind: str, *options: Any) -> tuple[Any, ...]:
    return example_numbers(0, 9, 7), example_boxes(kind, 9, 1), example_boxes(kind, 7, 2), kind, *options


BOX_IOU_BACKWARD: Final = define(
    "box_iou_backward(Tensor weights, Tensor boxes1, Tensor boxes2, str kind, str mode, bool clockwise, str z_origin,"
    " bool bev, int? threads) -> (Tensor, Tensor)",
    _fake,
    _default,
    Cuda(_cuda, _example, takes=lambda weights, boxes1, boxes2, kind, *_: kind in KINDS_WITH_KERNELS),
)
