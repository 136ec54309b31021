"""What every operator for an overlap does: its values and their shape."""

import os
from typing import Final

import torch
from torch import Tensor

from fastgeom._drivers.common.boxes import clean_boxes
from fastgeom._inputs.kinds import MODES, Reading, RowShape
from fastgeom._inputs.pairing import PAIR_NAMES
from fastgeom._kernels.enums import Measure
from fastgeom._overlap.dense import overlap_of
from fastgeom._shapes.reader import read_boxes
from fastgeom.torch._registry import may_skip_dispatch
from fastgeom.torch._route import WITH_OVERLAP, gpu, has_kernel
from fastgeom.torch._tensors import leading_axes, to_array, to_tensor, tolerant_boxes

_MAY_INTERPRET: Final = "TRITON_INTERPRET" in os.environ  # then CPU tensors may go to the GPU's kernels
_PLAIN_DTYPES: Final = (torch.float32, torch.float64)


def overlap_values(
    first: Tensor,
    second: Tensor,
    reading: Reading,
    mode: str,
    aligned: bool,
    *,
    names: tuple[str, str] = PAIR_NAMES,
    dtype: torch.dtype | None = None,
    is_tolerant: bool = False,
    threads: int | None = None,
) -> Tensor:
    """A non-finite row is an error, or where ``is_tolerant`` an empty shape. The default dtype is NumPy's."""
    if has_kernel(WITH_OVERLAP, reading, mode, first, second):
        values: Tensor = gpu().overlap(first, second, names, reading, MODES[mode], aligned)
        return values.to(dtype)
    array1, array2 = to_array(first), to_array(second)
    if is_tolerant:
        boxes1, boxes2 = tolerant_boxes(names[0], array1, reading)[0], tolerant_boxes(names[1], array2, reading)[0]
    else:
        boxes1, boxes2 = read_boxes(names[0], array1, reading, threads), read_boxes(names[1], array2, reading, threads)
    return to_tensor(overlap_of(boxes1, boxes2, MODES[mode], aligned, threads, names), first, dtype)


def plain_overlap(
    first: Tensor, second: Tensor, reading: Reading, measure: Measure, aligned: bool, threads: int | None
) -> Tensor | None:
    """Skip the dispatcher for valid rows of one dtype, when nothing traces them. Otherwise return None."""
    if not may_skip_dispatch(first, second) or _MAY_INTERPRET:
        return None
    if not (first.dtype is second.dtype in _PLAIN_DTYPES and first.ndim == second.ndim == 2):
        return None
    boxes1, boxes2 = clean_boxes(first.numpy(force=True), reading), clean_boxes(second.numpy(force=True), reading)
    if boxes1 is None or boxes2 is None or (aligned and len(boxes1) != len(boxes2)):
        return None
    return torch.from_numpy(overlap_of(boxes1, boxes2, measure, aligned, threads))


def overlap_shape(
    first: Tensor, second: Tensor, row: RowShape, aligned: bool, names: tuple[str, str] = PAIR_NAMES
) -> tuple[int, ...]:
    axes1, axes2 = leading_axes(names[0], first, row), leading_axes(names[1], second, row)
    if aligned:
        return tuple(torch.broadcast_shapes(axes1, axes2))
    batch = torch.broadcast_shapes(axes1[:-1], axes2[:-1])
    return (*batch, *axes1[-1:], *axes2[-1:])
