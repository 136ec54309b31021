"""The one reader of shapes. What it gives is what the drivers take."""

import sys
from typing import Final

from fastgeom._drivers.common.boxes import Boxes, clean_boxes
from fastgeom._inputs.kinds import Reading
from fastgeom._inputs.rows import as_valid_rows
from fastgeom._typing import ArrayLike

_LARGEST_SET: Final = 2**31 - 1  # the index holds positions in 32 bits


def read_boxes(name: str, value: ArrayLike, reading: Reading, max_rows: int = sys.maxsize) -> Boxes:
    """Give checked shapes, with any leading axes or none. Clean input is not copied."""
    boxes = clean_boxes(value, reading, max_rows)
    return Boxes(as_valid_rows(name, value, reading.kind.row, max_rows), reading) if boxes is None else boxes


def read_set(name: str, value: ArrayLike, reading: Reading) -> Boxes:
    """Give one set of shapes, with no batch axes."""
    boxes = read_boxes(name, value, reading, _LARGEST_SET)
    check_set(name, boxes.rows.shape)
    return boxes


def check_set(name: str, shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        given = f"one box; pass [{name}]" if len(shape) == 1 else f"a batch of {shape[:-2]}; stack and label the frames"
        raise ValueError(f"{name} must have shape (n, {shape[-1]}), got {given}")
