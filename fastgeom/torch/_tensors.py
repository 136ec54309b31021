"""Tensors as arrays and back, and the shapes that the fake implementations need."""

from typing import Any, Final

import numpy as np
import torch
from torch import Tensor

from fastgeom._drivers.common.validation import is_clean
from fastgeom._inputs.arrays import as_real, is_masked
from fastgeom._inputs.boxes import as_rows, invalid_rows, rows_shape
from fastgeom._inputs.kinds import COLUMNS, KINDS
from fastgeom._inputs.options import choice, flag
from fastgeom._inputs.warning import warn
from fastgeom._kernels.enums import Layout
from fastgeom._typing import Array, Kind

#: How an operator reads its rows, by the name that its schema takes: the kind and the layout.
ROWS: Final[dict[str, tuple[Kind, Layout]]] = {
    "rotated": ("rotated", Layout.ROTATED),
    "anticlockwise": ("rotated", Layout.ROTATED_ANTICLOCKWISE),
    "quadri": ("quadri", Layout.QUADRI),
    "bottom": ("3d", Layout.BOX_FROM_BOTTOM),
    "center": ("3d", Layout.BOX_FROM_CENTER),
    "bev": ("3d", Layout.FOOTPRINT),
}


def rotated_rows(clockwise: bool) -> str:
    return "rotated" if clockwise is True or flag("clockwise", clockwise) else "anticlockwise"


def rows_name(kind: str, z_origin: str, bev: bool) -> str:
    choice("kind", kind, KINDS)
    choice("z_origin", z_origin, {"bottom": None, "center": None})
    from_above = flag("bev", bev)
    return kind if kind != "3d" else "bev" if from_above else z_origin


def check_tensor(name: str, value: object) -> None:
    if not isinstance(value, Tensor):
        hint = (
            f"pass {name}.tensor" if hasattr(value, "tensor") else "fastgeom itself takes arrays"
        )  # mmdet's box types
        raise TypeError(f"{name} must be a tensor, got {type(value).__name__}; {hint}")


def lenient_rows(name: str, boxes: Tensor, columns: int, drops_trailing: bool = True) -> Tensor:
    """Let through what mmcv does: an empty set of any width and, in some functions, more columns such as a score."""
    check_tensor(name, boxes)
    if torch.jit.is_tracing():  # type: ignore[attr-defined, no-untyped-call]
        return boxes[..., :columns] if drops_trailing else boxes  # a trace would freeze a look at the shape
    if boxes.ndim == 0 or boxes.shape[-1] == columns:
        return boxes
    if drops_trailing and boxes.shape[-1] > columns:
        return boxes[..., :columns]
    is_empty = boxes.ndim > 1 and boxes.shape[-2] == 0 and not has_no_shape(boxes)
    return boxes.reshape(*boxes.shape[:-1], columns) if is_empty else boxes


def exact_rows(name: str, boxes: Tensor, columns: int, hint: str = "") -> Tensor:
    """Check for the shape (n, columns), or for an empty set of any width."""
    if boxes.ndim == 2 and boxes.shape[1] == columns:
        return boxes
    if boxes.ndim not in (1, 2) or boxes.shape[0] != 0:
        raise ValueError(f"{name} must have shape (n, {columns}), got {tuple(boxes.shape)}{hint}")
    return boxes.reshape(0, columns)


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


def warn_if_polygons(name: str, quads: Tensor) -> None:
    """mmcv drops trailing columns. Two may be a score and a label, but so many as these are likely more corners."""
    if quads.ndim and quads.numel() and quads.shape[-1] >= 12 and quads.shape[-1] % 2 == 0:
        warn(f"{name} has {quads.shape[-1]} columns, of which only the first four corners count; pass {name}[..., :8]")


def valid_boxes(name: str, tensor: Tensor, columns: int) -> tuple[Array, Array | None]:
    """Give the rows with the non-finite ones made empty, and the mask of those if there are any."""
    boxes = to_array(tensor)
    if is_clean(boxes, columns):
        return boxes, None
    boxes = as_rows(name, boxes, columns)
    is_invalid = invalid_rows(boxes)
    return boxes if is_invalid is None else np.where(is_invalid[..., None], 0, boxes), is_invalid


def has_no_shape(tensor: Tensor) -> bool:
    """Whether it is what ``torch.tensor([])`` gives. The count of rows is read last, as it may be symbolic."""
    return tensor.ndim in (1, 2) and tensor.shape[-1] == 0 and tensor.shape[0] == 0


def leading_axes(name: str, boxes: Tensor, kind: Kind) -> tuple[int, ...]:
    return (0,) if has_no_shape(boxes) else rows_shape(name, tuple(boxes.shape), COLUMNS[kind])[:-1]


def computed_dtype(first: Tensor, second: Tensor) -> torch.dtype:
    """Give the dtype of NumPy's result, as the first tensor's device holds it."""
    typed = [tensor for tensor in (first, second) if not has_no_shape(tensor)]
    is_short = typed and all(tensor.is_floating_point() and tensor.dtype != torch.float64 for tensor in typed)
    return torch.float32 if is_short else dtype_on(torch.float64, first)
