"""The words by which these operators know a reading, and the shapes of rows that mmcv lets through."""

from typing import Final

import torch
from torch import Tensor

from fastgeom._inputs.kinds import reading_of
from fastgeom._inputs.options import flag
from fastgeom.torch._tensors import check_tensor, has_no_shape

#: Saved models hold these words.
ROWS: Final = {
    "rotated": reading_of("IoU", "rotated"),
    "anticlockwise": reading_of("IoU", "rotated", clockwise=False),
    "quadri": reading_of("IoU", "quadri"),
    "bottom": reading_of("IoU", "3d"),
    "center": reading_of("IoU", "3d", z_origin="center"),
    "bev": reading_of("IoU", "3d", bev=True),
}
#: By the columns of a 2D shape: what a row with two more, or over, is likely to be.
_OTHER_SHAPES: Final = {
    5: "quadrilaterals and 3D boxes have functions of their own",
    8: "for more corners use fastgeom.torch with kind='polygon'",
}


def rotated_rows(clockwise: bool) -> str:
    return "rotated" if clockwise is True or flag("clockwise", clockwise) else "anticlockwise"


def lenient_rows(name: str, boxes: Tensor, columns: int, drops_trailing: bool = True) -> Tensor:
    """Let through what mmcv does: an empty set of any width and, in some functions, more columns such as a score."""
    check_tensor(name, boxes)
    is_tracing = torch.jit.is_tracing()  # type: ignore[attr-defined, no-untyped-call]
    if drops_trailing and boxes.ndim:
        width = len(boxes.unbind(-1)) if is_tracing else boxes.shape[-1]  # a trace would freeze a look at the shape
        if width > columns + 1 and columns in _OTHER_SHAPES and (is_tracing or boxes.numel()):
            raise ValueError(
                f"{name} must have {columns} columns, and may have a score after them, got {width}; "
                f"{_OTHER_SHAPES[columns]}, or pass {name}[..., :{columns}] if the rest are not coordinates"
            )
        if is_tracing or width > columns:
            return boxes[..., :columns]
    if is_tracing or boxes.ndim == 0 or boxes.shape[-1] == columns:
        return boxes
    is_empty = boxes.ndim > 1 and boxes.shape[-2] == 0 and not has_no_shape(boxes)
    return boxes.reshape(*boxes.shape[:-1], columns) if is_empty else boxes


def exact_rows(name: str, boxes: Tensor, columns: int, hint: str = "") -> Tensor:
    """Check for the shape (n, columns), or for an empty set of any width."""
    if boxes.ndim == 2 and boxes.shape[1] == columns:
        return boxes
    if boxes.ndim not in (1, 2) or boxes.shape[0] != 0:
        raise ValueError(f"{name} must have shape (n, {columns}), got {tuple(boxes.shape)}{hint}")
    return boxes.reshape(0, columns)
