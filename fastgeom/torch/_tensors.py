"""Tensors as arrays and back, and the shapes that the fake implementations need."""

import math
import sys
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor

from fastgeom._drivers.common.boxes import Boxes, clean_boxes
from fastgeom._inputs.arrays import as_real, is_masked
from fastgeom._inputs.detections import threshold_number
from fastgeom._inputs.kinds import BOX_3D, BoxSpec, RowShape
from fastgeom._inputs.labels import as_labels
from fastgeom._inputs.options import integer
from fastgeom._inputs.pairing import PAIR_NAMES
from fastgeom._inputs.rows import as_rows, invalid_rows, rows_shape
from fastgeom._typing import Array
from fastgeom.torch._tracing import is_compiling

Labels: TypeAlias = "Tensor | tuple[Tensor, ...] | None"  # quoted, as the docs are built with a mock of PyTorch


def check_tensor(name: str, value: object) -> None:
    if not isinstance(value, Tensor):
        hint = (
            f"pass {name}.tensor" if hasattr(value, "tensor") else "fastgeom itself takes arrays"
        )  # mmdet's box types
        raise TypeError(f"{name} must be a tensor, got {type(value).__name__}; {hint}")


def to_array(tensor: Tensor) -> Array:
    return (tensor.float() if tensor.dtype is torch.bfloat16 else tensor).numpy(force=True)


def from_array(name: str, value: Any) -> Any:
    """Make a tensor of a NumPy array, which may be read-only or run backwards. Leave anything else as it is."""
    if not isinstance(value, np.ndarray):
        return value
    is_plain = value.dtype.kind in "iuf" and value.itemsize <= 8 and not is_masked(value)
    array = value if is_plain else as_real(name, value)
    return torch.from_numpy(np.array(array, array.dtype.newbyteorder("=")))


def dtype_on(dtype: torch.dtype, like: Tensor) -> torch.dtype:
    """Return float32 for float64 on a device that may have none, such as Apple's."""
    may_lack_it = like.dtype != torch.float64 and like.device.type not in ("cpu", "cuda")
    return torch.float32 if dtype == torch.float64 and may_lack_it else dtype


def widened(name: str, tensor: Tensor) -> Tensor:
    """Return float64, on the CPU if the tensor's own device may have none."""
    if tensor.dtype == torch.bool or tensor.is_complex():
        raise TypeError(f"{name} must hold real numbers, got dtype {tensor.dtype}")
    return (tensor if dtype_on(torch.float64, tensor) == torch.float64 else tensor.cpu()).double()


def convert_and_move(tensor: Tensor, like: Tensor, dtype: torch.dtype | None = None) -> Tensor:
    """Convert a tensor to ``dtype``, then move it to the device of ``like``, which may not support its old dtype."""
    return on_device_of(tensor.to(dtype_on(dtype or tensor.dtype, like)), like)


def on_device_of(tensor: Tensor, like: Tensor) -> Tensor:
    """Move a tensor to the device of ``like`` only if needed: ``to`` would tie a trace to its example's device."""
    return tensor if tensor.device == like.device else tensor.to(like.device)


def to_tensor(array: Array, like: Tensor, dtype: torch.dtype | None = None) -> Tensor:
    tensor = torch.from_numpy(np.asarray(array))
    return (
        tensor if like.device.type == "cpu" and dtype in (None, tensor.dtype) else convert_and_move(tensor, like, dtype)
    )


def zeroed_if_invalid(rows: Array) -> tuple[Array, Array | None]:
    """Return the rows with non-finite ones zeroed, and a mask of those, or None if there are none."""
    is_invalid = invalid_rows(rows)
    return rows if is_invalid is None else np.where(is_invalid[..., None], 0, rows), is_invalid


def finite_3d_boxes(boxes: Any) -> Array:
    """Make non-finite boxes empty, so that they contain no points, as in mmcv."""
    return zeroed_if_invalid(as_rows("boxes", boxes, BOX_3D.row))[0]


def tolerant_boxes(name: str, array: Array, spec: BoxSpec) -> tuple[Boxes, Array | None]:
    """Read boxes like ``read_boxes``, but treat non-finite rows as empty, and also return their mask."""
    if (boxes := clean_boxes(array, spec)) is not None:
        return boxes, None
    rows, is_invalid = zeroed_if_invalid(as_rows(name, array, spec.kind.row))
    return Boxes(rows, spec), is_invalid


def label_parts(name: str, labels: Labels) -> list[Tensor]:
    parts = [] if labels is None else list(labels) if isinstance(labels, tuple) else [labels]
    for part in parts:
        check_tensor(name, part)
    return parts


def label_arrays(parts: list[Tensor]) -> Any:
    """Return the labels as the NumPy functions take them."""
    return None if not parts else to_array(parts[0]) if len(parts) == 1 else tuple(map(to_array, parts))


def label_codes(name: str, parts: list[Tensor], count: int) -> Array | None:
    return as_labels((name, label_arrays(parts), count))[0] if parts else None


def as_float(name: str, value: Any) -> float:
    if isinstance(value, float):
        return value
    return threshold_number(name, to_array(value) if isinstance(value, Tensor) else value)


def thread_count(threads: Any) -> int | None:
    """Validate ``threads``, and fit it into an operator's 64-bit integer."""
    return None if threads is None else min(integer("threads", threads, 1), sys.maxsize)


def has_no_shape(tensor: Tensor) -> bool:
    """Whether it is what ``torch.tensor([])`` gives. The count of rows is read last, as it may be symbolic."""
    return tensor.ndim in (1, 2) and tensor.shape[-1] == 0 and tensor.shape[0] == 0


def leading_axes(name: str, boxes: Tensor, row: RowShape) -> tuple[int, ...]:
    if not row.columns:  # polygons are always one set
        return tuple(boxes.shape[:1])
    return (0,) if has_no_shape(boxes) else rows_shape(name, tuple(boxes.shape), row)[:-1]


def overlap_shape(first: Tensor, second: Tensor, row: RowShape, aligned: bool) -> tuple[int, ...]:
    axes1, axes2 = leading_axes(PAIR_NAMES[0], first, row), leading_axes(PAIR_NAMES[1], second, row)
    if aligned:
        return tuple(torch.broadcast_shapes(axes1, axes2))
    batch = torch.broadcast_shapes(axes1[:-1], axes2[:-1])
    return (*batch, *axes1[-1:], *axes2[-1:])


def column_count(boxes: Tensor, row: RowShape) -> int:
    return row.columns or (0 if has_no_shape(boxes) else math.prod(boxes.shape[1:]))


def computed_dtype(first: Tensor, second: Tensor) -> torch.dtype:
    """Return the dtype of NumPy's result, as the first tensor's device holds it."""
    if first.dtype is torch.float32 and second.dtype is torch.float32 and first.ndim > 1 and first.shape[-1]:
        return torch.float32
    typed = [tensor for tensor in (first, second) if not has_no_shape(tensor)]
    is_short = typed and all(tensor.is_floating_point() and tensor.dtype != torch.float64 for tensor in typed)
    return torch.float32 if is_short else dtype_on(torch.float64, first)


def exact_rows(name: str, boxes: Tensor, columns: int, hint: str = "") -> Tensor:
    """Check for the shape (n, columns), or for an empty set of any width."""
    if boxes.ndim == 2 and boxes.shape[1] == columns:
        return boxes
    if boxes.ndim not in (1, 2) or boxes.shape[0] != 0:
        raise ValueError(f"{name} must have shape (n, {columns}), got {tuple(boxes.shape)}{hint}")
    return boxes.reshape(0, columns)


def floating_dtype(tensor: Tensor) -> torch.dtype:
    return tensor.dtype if tensor.is_floating_point() else torch.float32


def finite_float64(name: str, rows: Tensor) -> tuple[Array, Array | None]:
    """Return contiguous float64 rows, and the mask of ``zeroed_if_invalid``."""
    return zeroed_if_invalid(np.ascontiguousarray(as_real(name, to_array(rows)), float))


def is_on_host(tensor: Tensor) -> bool:
    """Whether a tensor's values can be checked cheaply. On another device it would synchronise."""
    return not is_compiling() and tensor.device.type == "cpu"
