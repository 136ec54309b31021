"""Shaping tensors for the kernels, and starting those. Nothing here reads a value, so the host never waits."""

import math
from typing import Any, Final

import numpy as np
import torch
import triton
from torch import Tensor

from fastgeom._inputs.kinds import BOX_3D, Reading, RowShape
from fastgeom._inputs.pairing import paired_axes
from fastgeom._inputs.points import check_not_transposed, frame_shapes
from fastgeom._kernels.enums import Measure
from fastgeom.torch._gpu.gradients.pairs import differentiate_pairs
from fastgeom.torch._gpu.overlap.matrix import GROUP, SCRATCH_FIELDS, measure_matrix, prepare_others
from fastgeom.torch._gpu.overlap.pairs import measure_pairs
from fastgeom.torch._gpu.points.boxes import BOX_FIELDS
from fastgeom.torch._gpu.points.search import prepare_boxes, search_points
from fastgeom.torch._gpu.simd.vector import LANES
from fastgeom.torch._tensors import computed_dtype, leading_axes


def options(is_amd: bool) -> dict[str, Any]:
    """A thread for each lane, in warps of 64 or 32. As in Cython, only a written multiply-add is fused."""
    return {"num_warps": LANES.value // (64 if is_amd else 32), "enable_fp_fusion": False}


_OPTIONS: Final = options(torch.version.hip is not None)


def overlap(
    first: Tensor, second: Tensor, names: tuple[str, str], reading: Reading, measure: Measure, aligned: bool
) -> Tensor:
    first, second, shape = _paired(first, second, names, reading.kind.row, aligned)
    (frames, n, columns), m = first.shape, second.shape[1]
    constants = int(reading.layout), columns
    if aligned:
        out = first.new_empty(shape)
        _start(measure_pairs, out.numel(), first, second, out, out.numel(), int(measure), *constants)
        return out
    out = first.new_zeros(shape)
    if out.numel():
        # With the second set in the lanes, neighbours write to neighbouring places. So it must be far the smaller.
        tile_is_first = n > 2 * m
        tiled, others = (first, second) if tile_is_first else (second, first)
        counts = frames, tiled.shape[1], others.shape[1]
        scratch = first.new_empty((frames * counts[2], SCRATCH_FIELDS.value), dtype=torch.float64)
        _start(prepare_others, len(scratch), others, scratch, len(scratch), *constants)
        arguments = tiled, scratch, out, *counts, int(measure), *constants, tile_is_first
        _start(measure_matrix, frames * counts[1], *arguments, groups=math.ceil(counts[2] / GROUP.value))
    return out


def gradients(
    first: Tensor, second: Tensor, names: tuple[str, str], reading: Reading, measure: Measure
) -> tuple[Tensor, Tensor, Tensor]:
    first, second, shape = _paired(first, second, names, reading.kind.row, True)
    count, columns = math.prod(shape), first.shape[-1]
    results = first.new_empty(shape), first.new_empty((*shape, columns)), first.new_empty((*shape, columns))
    _start(differentiate_pairs, count, first, second, *results, count, int(measure), int(reading.layout), columns)
    return results


def points_in_boxes(points: Tensor, boxes: Tensor, first_only: bool, z_is_centre: bool, side_margin: float) -> Tensor:
    cloud_shape, boxes_shape = frame_shapes(tuple(points.shape), (*leading_axes("boxes", boxes, BOX_3D.row), 7), 3)
    check_not_transposed("points", cloud_shape, 3)
    if z_is_centre or side_margin:  # in float64, the bottom of a float32 box is not rounded
        boxes = boxes.detach().reshape(boxes_shape).to(torch.float64, copy=True)
        boxes[..., 2] -= boxes[..., 5] * (0.5 * z_is_centre)
        boxes[..., 3:5] += (boxes[..., 3:5] > 0).double() * (2 * side_margin)  # rows of padding stay empty
    *batch, point_count, point_columns = cloud_shape
    frames, box_count, dtype = math.prod(batch), boxes_shape[-2], computed_dtype(points, boxes)
    if first_only:
        out = points.new_empty(cloud_shape[:-1], dtype=torch.int32)
    else:
        out = points.new_zeros((*cloud_shape[:-1], box_count), dtype=torch.int32)
    scratch = points.new_empty((frames * box_count, BOX_FIELDS.value), dtype=torch.float64)
    _start(prepare_boxes, len(scratch), _plain(boxes, dtype), scratch, len(scratch))
    counts = frames, point_count, point_columns, box_count
    _start(search_points, frames * point_count, _plain(points, dtype), scratch, out, *counts, first_only)
    return out


def _paired(
    first: Tensor, second: Tensor, names: tuple[str, str], row: RowShape, aligned: bool
) -> tuple[Tensor, Tensor, tuple[int, ...]]:
    """Give two sets of shape (frames, rows, columns) in the result's dtype, and the result's shape."""
    axes = leading_axes(names[0], first, row), leading_axes(names[1], second, row)
    (batch, tail), dtype, columns = paired_axes(*axes, aligned, names), computed_dtype(first, second), row.columns

    def stretched(boxes: Tensor, leading: tuple[int, ...]) -> Tensor:
        rows = (tail if aligned else leading[-1:]) or (1,)
        if leading != batch + rows:
            boxes = boxes.reshape(*leading, columns).expand(*batch, *rows, columns)
        return _plain(boxes, dtype).view(math.prod(batch), *rows, columns)

    return stretched(first, axes[0]), stretched(second, axes[1]), batch + tail


def _plain(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    """Give values that a kernel can read in place, and whose use autograd does not record."""
    return tensor.detach().resolve_neg().to(dtype).contiguous()


def _start(kernel: Any, lanes: int, first: Tensor, *arguments: Any, groups: int = 1) -> None:
    """Queue a kernel on the current stream of its tensors' device."""
    if lanes:
        # The interpreter computes with NumPy, which would warn of lanes whose values are never used.
        with torch.cuda.device_of(first), np.errstate(all="ignore"):
            kernel[(triton.cdiv(lanes, LANES.value) * groups,)](first, *arguments, **_OPTIONS)
