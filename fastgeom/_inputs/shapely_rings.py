"""shapely's geometries as rings. shapely is imported only once one is met."""

from typing import Any, Final

import numpy as np

from fastgeom._inputs.rings import Rings, further_parts, offsets_of

_POLYGON: Final = 3
_MULTIPOLYGON: Final = 6
_COLLECTION: Final = 7


def is_shapely(value: Any) -> bool:
    return hasattr(value, "geom_type") and hasattr(value, "wkb") and not hasattr(value, "shape")


def from_shapely(name: str, items: Any, first_number: int) -> Rings:
    import shapely

    shapes = np.fromiter(items, object, len(items))
    for number in np.flatnonzero(shapely.get_type_id(shapes) == _COLLECTION):
        shapes[number] = shapely.MultiPolygon(_polygons_in(shapes[number]))
    types = shapely.get_type_id(shapes)
    is_wrong = (types >= 0) & (types != _POLYGON) & (types != _MULTIPOLYGON) & ~shapely.is_empty(shapes)
    if is_wrong.any():
        number = is_wrong.argmax()
        raise TypeError(
            f"polygon {first_number + number} of {name} must be a Polygon or a MultiPolygon, got a "
            f"{shapes[number].geom_type}"
        )
    # Taking rings out makes new objects, which is slow, so that is only for the few shapes that have several.
    is_plain = (types == _POLYGON) & (shapely.get_num_interior_rings(shapes) == 0)
    others = np.flatnonzero(~is_plain)
    parts, shape_of_part = shapely.get_parts(shapes[others], return_index=True)
    rings, part_of_ring = shapely.get_rings(parts, return_index=True)
    counts = is_plain + np.bincount(others[shape_of_part[part_of_ring]], minlength=len(shapes))
    sizes, has_one = np.empty(counts.sum(), np.int64), np.repeat(is_plain, counts)
    sizes[has_one], sizes[~has_one] = shapely.get_num_coordinates(shapes[is_plain]), shapely.get_num_coordinates(rings)
    points, polygon_offsets = np.ascontiguousarray(shapely.get_coordinates(shapes)), offsets_of(counts)
    part_starts = np.flatnonzero(~has_one)[np.diff(part_of_ring, prepend=-1) > 0]
    return Rings(points, offsets_of(sizes), polygon_offsets, further_parts(part_starts, polygon_offsets))


def _polygons_in(shape: Any) -> list[Any]:
    """Return the polygons in a geometry, skipping the lines and points of a collection."""
    if hasattr(shape, "geoms"):
        return [polygon for member in shape.geoms for polygon in _polygons_in(member)]
    return [shape] if shape.geom_type == "Polygon" else []
