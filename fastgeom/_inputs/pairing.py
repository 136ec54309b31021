"""Which shapes of two sets are compared, and the shape of the result."""

from typing import Final

import numpy as np

from fastgeom._drivers.common.boxes import Boxes
from fastgeom._inputs.arrays import check_can_broadcast
from fastgeom._typing import Array

PAIR_NAMES: Final = "boxes1", "boxes2"


def paired_axes(
    axes1: tuple[int, ...], axes2: tuple[int, ...], aligned: bool, names: tuple[str, str] = PAIR_NAMES
) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """Return the result's batch axes and other axes, from both sets' leading axes, as ``np.matmul`` does."""
    rows1, rows2 = axes1[-1:], axes2[-1:]  # () for a single row
    if aligned and rows1 and rows2 and rows1 != rows2:
        # Within a batch one row broadcasts, as in `a[:, None]`. A plain set of one box is more often a mistake.
        rows1, rows2 = (() if len(axes) > 1 and axes[-1] == 1 else axes[-1:] for axes in (axes1, axes2))
    if aligned and rows1 and rows2 and rows1 != rows2:
        raise ValueError(
            f"aligned pairs need as many {names[0]} as {names[1]}, got {rows1[0]} and {rows2[0]}; "
            "to compare one box with many, pass it as a single row such as boxes[0]"
        )
    batch1, batch2 = axes1[:-1], axes2[:-1]
    try:
        batch = batch1 if batch1 == batch2 else np.broadcast_shapes(batch1, batch2)
    except ValueError:
        raise ValueError(f"the batch axes of {' and '.join(names)} must broadcast, got {batch1} and {batch2}") from None
    return batch, (rows1 or rows2) if aligned else rows1 + rows2


def pair_up(
    boxes1: Boxes, boxes2: Boxes, aligned: bool, names: tuple[str, str]
) -> tuple[Boxes, Boxes, tuple[int, ...]]:
    """Return views with equal batch axes, and the shape of the result."""
    first, second = boxes1.rows, boxes2.rows
    if first.ndim == 2 and second.ndim == 2 and not aligned:
        return boxes1, boxes2, (len(first), len(second))
    if boxes1.source is not None:
        check_as_many(len(first), len(second), names)
    if first.shape[:-2] != second.shape[:-2]:
        check_can_broadcast({names[0]: first, names[1]: second}, other_axes=2)
    batch, tail = paired_axes(first.shape[:-1], second.shape[:-1], aligned, names)
    rows1, rows2 = (tail, tail) if aligned else (first.shape[-2:-1], second.shape[-2:-1])
    first, second = _stretch(first, batch + (rows1 or (1,))), _stretch(second, batch + (rows2 or (1,)))
    if aligned and first.flags.c_contiguous and second.flags.c_contiguous:  # short frames would waste lanes
        first, second = first.reshape(-1, first.shape[-1]), second.reshape(-1, first.shape[-1])
    return boxes1.with_rows(first), boxes2.with_rows(second), batch + tail


def check_as_many(count1: int, count2: int, names: tuple[str, str]) -> None:
    """Check that two sets of polygons have the same length. Polygons do not broadcast."""
    if count1 != count2:
        raise ValueError(f"aligned pairs need as many {names[0]} as {names[1]}, got {count1} and {count2}")


def _stretch(boxes: Array, leading: tuple[int, ...]) -> Array:
    if boxes.shape[:-1] == leading:
        return boxes
    if boxes.ndim == 1 and leading == (1,):  # common, and np.broadcast_to takes longer than a small call
        return boxes[np.newaxis]
    return np.broadcast_to(boxes, leading + boxes.shape[-1:])
