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
from fastgeom._inputs.kinds import BOX_3D, Reading, RowShape
from fastgeom._inputs.labels import as_labels
from fastgeom._inputs.options import integer
from fastgeom._inputs.rows import as_rows, invalid_rows, rows_shape
from fastgeom._typing import Array

Labels: TypeAlias = "Tensor | tuple[Tensor, ...] | None"  # in quotes, as the docs are built with a mock of PyTorch


def check_tensor(name: str, value: object) -> None:
    if not isinstance(value, Tensor):
        hint = (
            f"pass {name}.tensor" if hasattr(value, "tensor") else "fastgeom itself takes arrays"
        )  # mmdet's box types
        raise TypeError(f"{name} must be a tensor, got {type(value).__name__}; {hint}")


def to_array(tensor: Tensor) -> Array:
    return (tensor.float() if tensor.dtype == torch.bfloat16 else tensor).numpy(force=True)


def from_array(name: str, value: Any) -> Any:
    """Make a tensor of a NumPy array, which may be read-only or run backwards. Leave anything else as it is."""
    if not isinstance(value, np.ndarray):
        return value
    is_plain = value.dtype.kind in "iuf" and value.itemsize <= 8 and not is_masked(value)
    array = value if is_plain else as_real(name, value)
    return torch.from_numpy(np.array(array, array.dtype.newbyteorder("=")))


def dtype_on(dtype: torch.dtype, like: Tensor) -> torch.dtype:
    """Give float32 for float64 on a device that may have none, such as Apple's."""
    may_lack_it = dtype == torch.float64 != like.dtype and like.device.type not in ("cpu", "cuda")
    return torch.float32 if may_lack_it else dtype


def beside(tensor: Tensor, like: Tensor, dtype: torch.dtype | None = None) -> Tensor:
    """Move a tensor to the device of another. It is converted first, as that device may not take its present dtype."""
    return tensor.to(dtype_on(dtype or tensor.dtype, like)).to(like.device)


def to_tensor(array: Array, like: Tensor, dtype: torch.dtype | None = None) -> Tensor:
    tensor = torch.from_numpy(np.asarray(array))
    return tensor if like.device.type == "cpu" and dtype in (None, tensor.dtype) else beside(tensor, like, dtype)


def zeroed_if_invalid(rows: Array) -> tuple[Array, Array | None]:
    """Give the rows with the non-finite ones made empty, and the mask of those if there are any."""
    is_invalid = invalid_rows(rows)
    return rows if is_invalid is None else np.where(is_invalid[..., None], 0, rows), is_invalid


def finite_3d_boxes(boxes: Any) -> Array:
    """As in mmcv, a box that is not finite holds no point."""
    return zeroed_if_invalid(as_rows("boxes", boxes, BOX_3D.row))[0]


def tolerant_boxes(name: str, array: Array, reading: Reading) -> tuple[Boxes, Array | None]:
    """Do as ``read_boxes`` does, but let non-finite rows through as empty ones, with their mask."""
    if (boxes := clean_boxes(array, reading)) is not None:
        return boxes, None
    rows, is_invalid = zeroed_if_invalid(as_rows(name, array, reading.kind.row))
    return Boxes(rows, reading), is_invalid


def label_parts(name: str, labels: Labels) -> list[Tensor]:
    parts = [] if labels is None else list(labels) if isinstance(labels, tuple) else [labels]
    for part in parts:
        check_tensor(name, part)
    return parts


def label_arrays(parts: list[Tensor]) -> Any:
    """Give the labels as the NumPy functions take them."""
    return None if not parts else to_array(parts[0]) if len(parts) == 1 else tuple(map(to_array, parts))


def label_codes(name: str, parts: list[Tensor], count: int) -> Array | None:
    return as_labels((name, label_arrays(parts), count))[0] if parts else None


def as_float(name: str, value: Any) -> float:
    if isinstance(value, float):
        return value
    return threshold_number(name, to_array(value) if isinstance(value, Tensor) else value)


def thread_count(threads: Any) -> int | None:
    """An operator's integers have 64 bits."""
    return None if threads is None else min(integer("threads", threads, 1), sys.maxsize)


def has_no_shape(tensor: Tensor) -> bool:
    """Whether it is what ``torch.tensor([])`` gives. The count of rows is read last, as it may be symbolic."""
    return tensor.ndim in (1, 2) and tensor.shape[-1] == 0 and tensor.shape[0] == 0


def leading_axes(name: str, boxes: Tensor, row: RowShape) -> tuple[int, ...]:
    if not row.columns:  # polygons are always one set
        return tuple(boxes.shape[:1])
    return (0,) if has_no_shape(boxes) else rows_shape(name, tuple(boxes.shape), row)[:-1]


def column_count(boxes: Tensor, row: RowShape) -> int:
    return row.columns or (0 if has_no_shape(boxes) else math.prod(boxes.shape[1:]))


def computed_dtype(first: Tensor, second: Tensor) -> torch.dtype:
    """Give the dtype of NumPy's result, as the first tensor's device holds it."""
    typed = [tensor for tensor in (first, second) if not has_no_shape(tensor)]
    is_short = typed and all(tensor.is_floating_point() and tensor.dtype != torch.float64 for tensor in typed)
    return torch.float32 if is_short else dtype_on(torch.float64, first)
