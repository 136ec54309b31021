"""Polygons as they are stored: corners, and the offsets that group them into rings, parts and polygons."""

from typing import Any, NamedTuple

import numpy as np

from fastgeom._drivers.common.validation import first_invalid
from fastgeom._drivers.polygons.preparing import max_corners
from fastgeom._inputs.arrays import as_array, as_real
from fastgeom._inputs.columns import POINT_FIELDS, has_names, read_columns
from fastgeom._inputs.rows import NO_SHAPE, no_rows
from fastgeom._typing import Array


class Rings(NamedTuple):
    """Contiguous float32 or float64 corners, the offset of each ring, and the offset of each polygon's rings."""

    points: Array
    ring_offsets: Array
    polygon_offsets: Array
    #: Whether each ring starts a further part of its polygon, so never for its first. None stands for all False.
    starts_part: Array | None = None


def offsets_of(counts: Any) -> Array:
    offsets = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=offsets[1:])
    return offsets


def further_parts(part_offsets: Array, polygon_offsets: Array) -> Array | None:
    """Return ``Rings.starts_part``, from where the parts and the polygons start among the rings."""
    starts = np.zeros(polygon_offsets[-1] + 1, bool)
    starts[part_offsets], starts[polygon_offsets] = True, False
    return starts[:-1] if starts.any() else None


def rings_from_offsets(points: Any, ring_offsets: Any, polygon_offsets: Any, part_offsets: Any) -> Rings:
    corners = as_real("points", read_columns("points", points, POINT_FIELDS[:2]) if has_names(points) else points)
    corners = no_rows(2) if corners.shape in NO_SHAPE else np.array(corners, order="C")
    if corners.ndim != 2 or corners.shape[1] != 2:
        raise ValueError(f"points must have shape (p, 2), got {corners.shape}")
    rings = _as_offsets(
        "ring_offsets", ring_offsets, len(corners), "points", "ring" if polygon_offsets is not None else "polygon"
    )
    count = len(rings) - 1
    if polygon_offsets is None:
        polygons = np.arange(count + 1, dtype=np.int64)
    else:
        polygons = _as_offsets("polygon_offsets", polygon_offsets, count, "rings", "polygon")
    if part_offsets is None:
        return checked_rings("points", Rings(corners, rings, polygons))
    parts = _as_offsets("part_offsets", part_offsets, count, "rings", "part")
    if len(inside := np.setdiff1d(polygons, parts)):
        raise ValueError(f"each polygon must start a part, but part_offsets lacks ring {inside[0]}, where one starts")
    return checked_rings("points", Rings(corners, rings, polygons, further_parts(parts, polygons)))


def _as_offsets(name: str, value: Any, total: int, items: str, owner: str) -> Array:
    given = as_array(name, value)
    if given.ndim != 1 or not given.size or given.dtype.kind not in "iu":
        raise TypeError(
            f"{name} must be a list of integers that starts with 0, got {given.dtype} of shape {given.shape}"
        )
    offsets = given.astype(np.int64)
    if (falls := offsets[1:] < offsets[:-1]).any():
        place = falls.argmax()
        raise ValueError(
            f"{name} must not decrease, but {owner} {place} runs from {given[place]} to {given[place + 1]}"
        )
    if offsets[0] != 0 or offsets[-1] != total:
        raise ValueError(f"{name} must run from 0 to the number of {items}, {total}, got {given[0]} to {given[-1]}")
    return offsets


def checked_rings(name: str, rings: Rings) -> Rings:
    starts = rings.ring_offsets[rings.polygon_offsets]
    if len(rings.points) > max_corners and (counts := np.diff(starts)).max() > max_corners:
        raise ValueError(f"polygon {counts.argmax()} of {name} must have at most {max_corners:,} corners")
    if (position := first_invalid(rings.points)) >= 0:
        number, corner = np.searchsorted(starts, position // 2, "right") - 1, rings.points[position // 2].tolist()
        raise ValueError(f"{name} must be finite and at most 1e100 in magnitude, but polygon {number} has {corner}")
    return rings
