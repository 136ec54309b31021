"""Arguments as mmcv and OpenPCDet take them: wider rows, empty sets of any width, and other names."""

import re
from typing import Final

from torch import Tensor

from fastgeom._inputs.kinds import BoxSpec, spec_of
from fastgeom._inputs.options import flag
from fastgeom.torch._tensors import check_tensor, exact_rows, has_no_shape
from fastgeom.torch._tracing import is_tracing

ROTATED: Final = spec_of("iou", "rotated")
ANTICLOCKWISE: Final = spec_of("iou", "rotated", clockwise=False)
QUADRI: Final = spec_of("iou", "quadri")
CENTRED: Final = spec_of("iou", "3d", z_origin="center")
FOOTPRINT: Final = spec_of("iou", "3d", bev=True)
#: By a 2D shape's column count: the hint for rows with at least two extra columns.
_OTHER_SHAPES: Final = {
    5: "quadrilaterals and 3D boxes have functions of their own",
    8: "for more corners use fastgeom.torch with kind='polygon'",
}


def rotated_spec(clockwise: bool) -> BoxSpec:
    return ROTATED if clockwise is True or flag("clockwise", clockwise) else ANTICLOCKWISE


def options_of(spec: BoxSpec) -> tuple[bool, str, bool]:
    """Return ``clockwise``, ``z_origin`` and ``bev``."""
    return spec is not ANTICLOCKWISE, "center" if spec is CENTRED else "bottom", spec is FOOTPRINT


def renamed(error: Exception, **names: str) -> Exception:
    """Return an operator's error, with the caller's own names for the arguments."""
    error.args = (
        re.sub(rf"\b({'|'.join(names)})\b(?= must|\[|\.| has| as| and|,)", lambda match: names[match[1]], str(error)),
    )
    return error


def width_of(boxes: Tensor) -> int:
    """Return the length of the last axis as a plain number, also in a trace."""
    return len(boxes.unbind(-1)) if is_tracing() else boxes.shape[-1]


def lenient_rows(name: str, boxes: Tensor, columns: int, drops_trailing: bool = True) -> Tensor:
    """Accept what mmcv accepts: an empty set of any width and, in some functions, extra columns such as a score."""
    is_traced = is_tracing()
    if not is_traced and type(boxes) is Tensor and (shape := boxes.shape) and shape[-1] == columns:
        return boxes
    check_tensor(name, boxes)
    if drops_trailing and boxes.ndim:
        width = width_of(boxes)
        if width > columns + 1 and columns in _OTHER_SHAPES and (is_traced or boxes.numel()):
            raise ValueError(
                f"{name} must have {columns} columns, and may have a score after them, got {width}; "
                f"{_OTHER_SHAPES[columns]}, or pass {name}[..., :{columns}] if the rest are not coordinates"
            )
        if is_traced or width > columns:
            return boxes[..., :columns]
    if is_traced or boxes.ndim == 0 or boxes.shape[-1] == columns:
        return boxes
    is_empty = boxes.ndim > 1 and boxes.shape[-2] == 0 and not has_no_shape(boxes)
    return boxes.reshape(*boxes.shape[:-1], columns) if is_empty else boxes


def plain_rows(name: str, boxes: Tensor, columns: int, hint: str = "") -> Tensor:
    """Check for the shape (n, columns), or for an empty set of any width."""
    check_tensor(name, boxes)
    return boxes if boxes.ndim == 2 and width_of(boxes) == columns else exact_rows(name, boxes, columns, hint)
