"""Convert and validate shapes of any kind into the ``Boxes`` that the drivers take."""

import sys
from typing import Any, Final

from fastgeom._drivers.common.boxes import Boxes, clean_boxes
from fastgeom._inputs.kinds import POLYGON, BoxSpec
from fastgeom._inputs.outlines import looks_like_polygons
from fastgeom._inputs.rows import as_valid_rows
from fastgeom._shapes.polygons import as_polygons, prepared
from fastgeom._typing import ArrayLike

_LARGEST_SET: Final = 2**31 - 1  # the index holds positions in 32 bits


def read_boxes(name: str, value: Any, spec: BoxSpec, threads: int | None = None, max_rows: int = sys.maxsize) -> Boxes:
    """Return checked shapes, with any leading axes or none. Clean input is not copied."""
    if (boxes := clean_boxes(value, spec, max_rows)) is not None:
        return boxes
    if spec.kind is POLYGON:
        return prepared(name, as_polygons(name, value, max_rows), spec, True, threads)
    try:
        return Boxes(as_valid_rows(name, value, spec.kind.row, max_rows), spec)
    except (TypeError, ValueError) as error:
        if not looks_like_polygons(value):
            raise
        raise type(error)(f"{error}; outlines with any number of corners are the kind 'polygon'") from None


def read_containers(name: str, value: Any, spec: BoxSpec, threads: int | None, max_rows: int) -> Boxes:
    """Return shapes to test points against, for which a polygon needs its own edges."""
    if spec.kind is POLYGON:
        return prepared(name, as_polygons(name, value, max_rows), spec, False, threads)
    return read_boxes(name, value, spec, threads, max_rows)


def read_set(name: str, value: ArrayLike, spec: BoxSpec, threads: int | None = None) -> Boxes:
    """Return one set of shapes, with no batch axes."""
    boxes = read_boxes(name, value, spec, threads, _LARGEST_SET)
    check_set(name, boxes.rows.shape)
    return boxes


def check_set(name: str, shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        given = f"one box; pass [{name}]" if len(shape) == 1 else f"a batch of {shape[:-2]}; stack and label the frames"
        raise ValueError(f"{name} must have shape (n, {shape[-1]}), got {given}")
