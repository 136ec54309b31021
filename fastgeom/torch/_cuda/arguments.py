"""Tensors and options as the kernels take them. Nothing here reads a value, so the host never synchronises."""

import functools
import math
from typing import Any, Final

import torch
from torch import Tensor

from fastgeom._inputs.detections import one_per_box
from fastgeom._inputs.kinds import BoxSpec, RowShape
from fastgeom._inputs.pairing import PAIR_NAMES, paired_axes
from fastgeom._inputs.rows import is_closed_ring
from fastgeom._kernels.enums import Layout
from fastgeom.torch._cuda.runtime import Program
from fastgeom.torch._tensors import leading_axes

#: As in rows.cuh.
DTYPE_CODES: Final = {torch.float32: 0, torch.float64: 1, torch.float16: 2, torch.bfloat16: 3}
C_TYPES: Final = {torch.float32: "float", torch.float64: "double", torch.float16: "Half", torch.bfloat16: "BFloat16"}
_SHAPES: Final = {
    "rotated": "Rectangle",
    "xyxy": "AxisBox",
    "quadri": "Quadrilateral",
    "3d": "Prism",
    "cuboid": "Cuboid",
}
KINDS_WITH_KERNELS: Final = frozenset(_SHAPES)


@functools.cache
def shapes_program(file: str, spec: BoxSpec, is_giou: bool) -> Program:
    """Return the variant of a file that includes shapes.cuh."""
    kind, layout = spec
    shape = "Rectangle" if layout == Layout.FOOTPRINT else _SHAPES[kind.name]
    macros = ("SHAPE", shape), ("LAYOUT", int(layout)), ("COLUMNS", kind.row.columns), ("IS_GIOU", int(is_giou))
    return Program(file, macros)


def stored_program(file: str, dtype: torch.dtype) -> Program:
    """Return the variant of a file that includes channels.cuh."""
    return Program(file, (("STORED", C_TYPES[dtype]),))


def boxes_3d_program(file: str, z_is_centre: bool) -> Program:
    return Program(file, (("LAYOUT", int(Layout.BOX_FROM_CENTER if z_is_centre else Layout.BOX_FROM_BOTTOM)),))


def as_rows(tensor: Tensor) -> tuple[Any, ...]:
    """Return the struct Rows, for a tensor of shape (count, columns) or (frames, count, columns)."""
    if tensor.dtype not in DTYPE_CODES:
        tensor = tensor.double()
    strides = tensor.stride()
    return tensor, DTYPE_CODES[tensor.dtype], tensor.shape[-2], strides if len(strides) == 3 else (0, *strides)


def as_values(tensor: Tensor) -> tuple[Tensor, int]:
    """Return the struct Values, for a new tensor of float32 or float64."""
    return tensor, DTYPE_CODES[tensor.dtype]


def flat_rows(name: str, boxes: Tensor, row: RowShape) -> Tensor:
    """Return each shape as one row. Five corners that are no closed ring become NaN."""
    if boxes.ndim and boxes.shape[-1] == row.columns:
        return boxes
    axes = leading_axes(name, boxes, row)
    if not is_closed_ring(tuple(boxes.shape), row):
        return boxes.reshape(*axes, row.columns)
    rings = boxes.reshape(*axes, 10)
    is_closed = (rings[..., :2] == rings[..., 8:]).all(-1, keepdim=True)
    return torch.where(is_closed, rings[..., :8].double(), math.nan)


def one_set(name: str, boxes: Tensor, row: RowShape) -> Tensor:
    rows = flat_rows(name, boxes, row)
    if rows.ndim != 2:
        raise ValueError(f"{name} must be one set, of shape (n, {row.columns}), got {tuple(boxes.shape)}")
    return rows


def paired(first: Tensor, second: Tensor, row: RowShape, aligned: bool) -> tuple[Tensor, Tensor, int, tuple[int, ...]]:
    """Return two sets with equal batch axes, as ``as_rows`` takes them; their frames; and the result's shape."""
    first, second = flat_rows(PAIR_NAMES[0], first, row), flat_rows(PAIR_NAMES[1], second, row)
    axes1, axes2 = tuple(first.shape[:-1]), tuple(second.shape[:-1])
    if len(axes1) == 1 and len(axes2) == 1 and (axes1 == axes2 or not aligned):
        return first, second, 1, axes1 if aligned else axes1 + axes2
    batch, tail = paired_axes(axes1, axes2, aligned)
    frames = math.prod(batch)

    def stretched(boxes: Tensor) -> Tensor:
        rows = (tail if aligned else boxes.shape[-2:-1]) or (1,)
        return boxes.expand(*batch, *rows, row.columns).reshape(frames, *rows, row.columns)

    return stretched(first), stretched(second), frames, batch + tail


def label_columns(name: str, parts: list[Tensor], count: int) -> list[Tensor]:
    """Return each part of the labels as a tensor of shape (count,)."""
    if len(parts) == 1 and parts[0].ndim == 2 and len(parts[0]) == count and parts[0].shape[1]:
        return list(parts[0].unbind(1))
    return [one_per_box(name, part, count) for part in parts]


def as_labels(columns: list[Tensor]) -> tuple[Tensor | None, int]:
    """Return the struct Labels."""
    if len(columns) < 2:
        return (columns[0].long().contiguous(), 1) if columns else (None, 0)
    return torch.stack([column.long() for column in columns], 1), len(columns)


def has_broken_label(columns: list[Tensor]) -> Tensor | None:
    """Return the mask of the boxes with a label that is no int64, or None if their dtypes rule that out."""
    masks = [(column.frac() != 0) | (column.abs() >= 2.0**63) for column in columns if column.is_floating_point()]
    return functools.reduce(torch.logical_or, masks) if masks else None
