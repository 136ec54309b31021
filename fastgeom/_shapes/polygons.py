"""A set of polygons, read once."""

import operator
from collections.abc import Sequence
from typing import Any, Final, overload

import numpy as np

from fastgeom._drivers.common.boxes import Boxes
from fastgeom._drivers.polygons.preparing import Store
from fastgeom._inputs.kinds import BoxSpec
from fastgeom._inputs.outlines import read_rings
from fastgeom._inputs.rings import Rings, offsets_of, rings_from_offsets
from fastgeom._inputs.rows import check_row_count
from fastgeom._pickling import public_in
from fastgeom._runtime.threads import team_for
from fastgeom._typing import Array, ArrayLike

_SMALLEST_SPLIT: Final = 2**12  # corners
_BRIEF: Final = 2**16


@public_in("fastgeom")
class Polygons(Sequence[list[Array]]):
    """A set of polygons that is converted and preprocessed once, for reuse in calls with ``kind="polygon"``.

    It is a sequence. An integer index returns that polygon's rings, as a list of read-only (k, 2) arrays. A slice, a
    mask or a list of indices returns ``Polygons``.

    Parameters
    ----------
    polygons : array_like, sequence, or DataFrame column
        In any of the forms that :doc:`polygons` lists. The corners are copied.

    Attributes
    ----------
    points : ndarray, shape (P, 2)
        The corners of all rings. The four arrays are read-only, and :meth:`from_offsets` takes them.
    ring_offsets : ndarray of int64
        Where each ring starts in ``points``, and where the last ends.
    polygon_offsets : ndarray of int64
        Where each polygon starts among the rings, and where the last ends.
    part_offsets : ndarray of int64
        The same for each part. A polygon is the union of its parts.

    Examples
    --------
    >>> frame = [[[0, 0], [4, 0], [4, 4], [0, 4]], [[1, 1], [3, 1], [3, 3], [1, 3]]]
    >>> polygons = fastgeom.Polygons([frame, [[0, 0], [2, 0], [0, 2]]])
    >>> polygons, fastgeom.box_area(polygons, kind="polygon")
    (<2 polygons, with 3 rings and 11 corners>, array([12.,  2.]))
    """

    def __init__(self, polygons: Any) -> None:
        self._hold(polygons._rings if isinstance(polygons, Polygons) else read_rings("polygons", polygons))

    @classmethod
    def from_offsets(
        cls,
        points: ArrayLike,
        ring_offsets: ArrayLike,
        polygon_offsets: ArrayLike | None = None,
        part_offsets: ArrayLike | None = None,
    ) -> "Polygons":
        """Build polygons from a flat array of corners and offsets into it.

        Parameters
        ----------
        points : array_like, shape (P, 2)
            The corners of all rings.
        ring_offsets : array_like of int
            Ring i is ``points[ring_offsets[i]:ring_offsets[i + 1]]``.
        polygon_offsets : array_like of int, optional
            Polygon j has the rings from ``polygon_offsets[j]`` up to ``polygon_offsets[j + 1]``. By default, each ring
            is one polygon.
        part_offsets : array_like of int, optional
            Groups the rings into parts in the same way. By default, each polygon is one part.

        Returns
        -------
        Polygons
        """
        return cls._of(rings_from_offsets(points, ring_offsets, polygon_offsets, part_offsets))

    @classmethod
    def _of(cls, rings: Rings) -> "Polygons":
        polygons = cls.__new__(cls)
        polygons._hold(rings)
        return polygons

    def _hold(self, rings: Rings) -> None:
        self._rings = rings
        self._prepared: dict[bool, Boxes] = {}

    @property
    def points(self) -> Array:
        return _read_only(self._rings.points)

    @property
    def ring_offsets(self) -> Array:
        return _read_only(self._rings.ring_offsets)

    @property
    def polygon_offsets(self) -> Array:
        return _read_only(self._rings.polygon_offsets)

    @property
    def part_offsets(self) -> Array:
        _, _, polygons, starts_part = self._rings
        return _read_only(polygons if starts_part is None else np.union1d(polygons, np.flatnonzero(starts_part)))

    def __len__(self) -> int:
        return len(self._rings.polygon_offsets) - 1

    @overload
    def __getitem__(self, key: int) -> list[Array]: ...  # type: ignore[overload-overlap, unused-ignore]
    @overload
    def __getitem__(self, key: slice | ArrayLike) -> "Polygons": ...
    def __getitem__(self, key: Any) -> "list[Array] | Polygons":
        points, rings, polygons, starts_part = self._rings
        if not isinstance(key, slice) and np.ndim(key) == 0:
            number = range(len(self))[operator.index(key)]
            own = range(polygons[number], polygons[number + 1])
            return [_read_only(points[rings[ring] : rings[ring + 1]]) for ring in own]
        if hasattr(key, "__array__"):  # NumPy would take a tensor of one index for that index
            key = np.asarray(key)
        starts, stops = polygons[:-1][key], polygons[1:][key]
        if starts.ndim != 1:
            raise IndexError(f"an index of polygons must have one axis, got {starts.ndim}")
        taken, new_polygons = _ranges(starts, stops)
        corners, new_rings = _ranges(rings[taken], rings[taken + 1])
        return self._of(
            Rings(points[corners], new_rings, new_polygons, None if starts_part is None else starts_part[taken])
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self).from_offsets, (
            *self._rings[:3],
            *([] if self._rings.starts_part is None else [self.part_offsets]),
        )

    def __repr__(self) -> str:
        rings, corners = len(self._rings.ring_offsets) - 1, len(self._rings.points)
        return f"<{len(self):,} polygons, with {rings:,} rings and {corners:,} corners>"


def _read_only(array: Array) -> Array:
    """Return a view that cannot be made writeable again, because the drivers trust the offsets."""
    return np.asarray(memoryview(array).toreadonly())  # type: ignore[arg-type, unused-ignore]


def _ranges(starts: Array, stops: Array) -> tuple[Array, Array]:
    """Return the concatenated ranges, and the offset at which each starts."""
    offsets = offsets_of(stops - starts)
    return np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], stops - starts), offsets


def joined(sets: list[Polygons]) -> Polygons:
    points, *offsets, masks = zip(*(one._rings for one in sets), strict=True)
    rings, polygons = (offsets_of(np.concatenate(list(map(np.diff, each)))) for each in offsets)
    starts_part = [
        np.zeros(len(own) - 1, bool) if mask is None else mask for own, mask in zip(offsets[0], masks, strict=True)
    ]
    return Polygons._of(Rings(np.concatenate(points), rings, polygons, np.concatenate(starts_part)))


def as_polygons(name: str, value: Any, max_rows: int) -> Polygons:
    polygons = value if isinstance(value, Polygons) else Polygons._of(read_rings(name, value))
    check_row_count(name, (len(polygons), 0), max_rows)
    return polygons


def prepared(name: str, polygons: Polygons, spec: BoxSpec, as_pieces: bool, threads: int | None) -> Boxes:
    """Return the polygons' cached headers: of their pieces, for areas, or else of their edges."""
    if as_pieces not in polygons._prepared:
        points, rings, first_rings, starts_part = polygons._rings
        store, team = Store(points), team_for(threads, len(points) >= _SMALLEST_SPLIT, len(points) < _BRIEF)
        headers = store.prepare(name, rings, first_rings, starts_part, as_pieces, team)
        polygons._prepared[as_pieces] = Boxes(headers, spec, store)
    return polygons._prepared[as_pieces]
