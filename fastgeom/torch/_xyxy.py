"""Boxes given as ``x1, y1, x2, y2``, with mmcv's pixel offset or an angle. With an angle they become quadrilaterals."""

from typing import Final

import numpy as np
import torch
from torch import Tensor

from fastgeom._conversion.arithmetic import Fields, library_of, stack
from fastgeom._inputs.arrays import as_real
from fastgeom._inputs.kinds import RowShape, spec_of
from fastgeom._inputs.rows import as_valid_rows
from fastgeom.torch._tensors import to_array, widened
from fastgeom.torch._tracing import may_skip_dispatch

#: By the columns.
SPECS: Final = {4: spec_of("iou", "xyxy"), 5: spec_of("iou", "quadri")}
IF_ROTATED: Final = "; other shapes need nms_rotated or nms_quadri, which batched_nms takes as nms_cfg['type']"


def as_shapes(name: str, boxes: Tensor, columns: int, offset: int) -> Tensor:
    """Return (n, columns) boxes as rows of their kind in READINGS."""
    if columns == 4 and not offset:
        return boxes
    if not may_skip_dispatch(boxes, boxes):
        shapes: Tensor = _shapes(widened(name, boxes.detach()).unbind(1), offset).T
        return shapes
    with np.errstate(all="ignore"):  # NumPy is quicker on a few rows
        return torch.from_numpy(_shapes(as_real(name, to_array(boxes)).astype(float).T, offset).T.copy())


def _shapes(fields: Fields, offset: int) -> Fields:
    """Convert boxes to shapes, keeping the corner coordinates exact: a centre and a size would be rounded."""
    xp, (left, top, right, bottom, *angle) = library_of(fields[0]), fields
    # Ends in the wrong order stay empty, and infinite ones stay invalid.
    right, bottom = xp.maximum(right + offset, left) + 0 * right, xp.maximum(bottom + offset, top) + 0 * bottom
    if not angle:
        return stack([left, top, right, bottom])
    # Add how far each corner moves, which at an angle of 0 is exactly nothing.
    x, y = stack([left, right, right, left]), stack([top, top, bottom, bottom])
    dx, dy, versine, sine = x - (left + right) / 2, y - (top + bottom) / 2, 1 - xp.cos(angle[0]), xp.sin(angle[0])
    x, y = x - (dx * versine + dy * sine), y + (dx * sine - dy * versine)
    return stack([one[k] for k in range(4) for one in (x, y)])


def check_finite(boxes: Tensor, columns: int) -> None:
    """Validate the original CPU rows, before any conversion or sort, so that an error shows them as given."""
    as_valid_rows("boxes", to_array(boxes), RowShape(columns))
