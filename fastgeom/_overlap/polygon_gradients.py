"""The overlap of aligned polygons, with its gradients to their corners."""

import sys
from typing import Any, Final

import numpy as np

from fastgeom._drivers.polygons.gradients import fill_area_gradients
from fastgeom._inputs.kinds import spec_of
from fastgeom._inputs.pairing import PAIR_NAMES, check_as_many
from fastgeom._inputs.rows import result_dtype
from fastgeom._kernels.enums import Measure
from fastgeom._overlap.areas import areas_of
from fastgeom._overlap.dense import overlap_of
from fastgeom._runtime.threads import team_for
from fastgeom._shapes.polygons import Polygons, as_polygons, prepared
from fastgeom._typing import Array

_SPEC: Final = spec_of("gradient", "polygon")
_SMALLEST_SPLIT: Final = 2**11  # corners


def polygon_gradients(
    value1: Any, value2: Any, measure: Measure, threads: int | None, names: tuple[str, str] = PAIR_NAMES
) -> tuple[Array, Array, Array]:
    sets = [_single_rings(name, value) for name, value in zip(names, (value1, value2), strict=True)]
    check_as_many(len(sets[0]), len(sets[1]), names)
    pieces, edges = (
        [prepared(name, one, _SPEC, as_pieces, threads) for name, one in zip(names, sets, strict=True)]
        for as_pieces in (True, False)
    )
    dtype, areas = result_dtype(pieces[0].numbers, pieces[1].numbers), list(map(areas_of, pieces))
    shared = overlap_of(pieces[0], pieces[1], Measure.INTERSECTION, True, threads, out=np.empty(len(sets[0])))
    value, by_shared, by_areas, whole = _chain(shared, areas[0], areas[1], measure)
    scale = np.divide(1, whole, out=np.zeros(len(whole)), where=np.minimum(*areas) > 0)[:, None, None]

    gradients = []
    for side, (polygons, by_own) in enumerate(zip(sets, by_areas, strict=True)):
        corners = len(polygons.points) // len(polygons) if len(polygons) else _stated_corners((value1, value2)[side])
        of_shared, of_own = np.zeros((2, len(polygons), corners, 2))
        team = team_for(threads, of_own.size >= _SMALLEST_SPLIT)
        fill_area_gradients(edges[side], edges[1 - side], of_shared, of_own, team)
        with np.errstate(over="ignore"):
            gradient = (by_shared[:, None, None] * of_shared + by_own[:, None, None] * of_own) * scale + 0
        gradients.append(gradient.clip(np.finfo(dtype).min, np.finfo(dtype).max).astype(dtype, copy=False))
    return value.astype(dtype, copy=False), gradients[0], gradients[1]


def _single_rings(name: str, value: Any) -> Polygons:
    polygons = as_polygons(name, value, sys.maxsize)
    sizes = np.diff(polygons.ring_offsets[polygons.polygon_offsets])
    if (is_odd := (np.diff(polygons.polygon_offsets) != 1) | (sizes != sizes[:1])).any():
        raise ValueError(
            f"{name} must have shape (n, k, 2) for a gradient, but polygon {is_odd.argmax()} is not one ring of "
            f"{sizes[0]} corners; pad each ring with its last corner"
        )
    return polygons


def _stated_corners(no_polygons: Any) -> int:
    shape: tuple[int, ...] = getattr(no_polygons, "shape", ())
    return int(shape[1] // 2 if len(shape) == 2 else shape[1] if len(shape) > 2 else 0)


def _chain(shared: Array, a: Array, b: Array, measure: Measure) -> tuple[Array, Array, tuple[Array, Array], Array]:
    """Return the value, its derivatives by the three areas times the denominator, and the denominator."""
    ones, zeros = np.ones(len(a)), np.zeros(len(a))
    if measure == Measure.INTERSECTION:
        return shared, ones, (zeros, zeros), ones
    whole = (a + b) - shared if measure == Measure.IOU else a if measure == Measure.IOF else np.minimum(a, b)
    whole = np.maximum(whole, sys.float_info.min)
    value = shared / whole
    if measure == Measure.IOU:
        return value, 1 + value, (-value, -value), whole
    share = ones if measure == Measure.IOF else (1 + np.sign(b - a)) / 2
    return value, ones, (-value * share, -value * (1 - share)), whole
