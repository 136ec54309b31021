"""Points grouped by the cells of a grid."""

import functools
import math
import sys
from typing import Any, ClassVar, Final, NamedTuple

import numpy as np

from fastgeom._drivers.clouds.members import gather_members
from fastgeom._drivers.clouds.voxels import group_points
from fastgeom._inputs.arrays import allocate, as_array, as_real
from fastgeom._inputs.clouds import read_cloud, voxel_grid
from fastgeom._inputs.options import integer
from fastgeom._pickling import public_in
from fastgeom._runtime.threads import team_for
from fastgeom._typing import Array, ArrayLike

_SMALLEST_SPLIT: Final = 2**14  # points
_BRIEF: Final = 2**19


class _Fields(NamedTuple):
    cells: Array
    offsets: Array
    indices: Array


@public_in("fastgeom")
class Voxels(_Fields):
    """The result of :func:`voxelize`: a named tuple of the non-empty voxels, in order of first appearance.

    Attributes
    ----------
    cells : ndarray of int64, shape (V, 3)
        Each voxel's grid coordinates, as ``x, y, z``. Sparse convolutions take ``cells[:, [2, 1, 0]]``.
    offsets : ndarray of int64, shape (V + 1,)
        Where each voxel's points start in ``indices``. ``np.diff(offsets)`` counts them.
    indices : ndarray of int64
        Voxel k holds the points ``indices[offsets[k]:offsets[k + 1]]``, in ascending order.
    """

    # Stored on a subclass, because `_replace` and DataLoader rebuild the tuple from only its type and fields.
    _max_points: ClassVar[int | None] = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Voxels, tuple(self), {"_max_points": self._max_points}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__class__ = _voxels_of_width(state["_max_points"])

    def pad(self, values: ArrayLike, *, threads: int | None = None) -> Array:
        """Gather per-point values into a zero-padded array with one row per voxel.

        ``values`` has shape (P, ...). The result has shape (V, ``max_points``, ...) and the same dtype. If
        :func:`voxelize` was called without ``max_points``, the fullest voxel sets the width.
        """
        given = as_array("values", values)
        given = as_real("values", given) if given.dtype == object else given
        if given.dtype.hasobject:
            raise TypeError(f"values must not contain Python objects, got dtype {given.dtype}")
        width = self._max_points or int(np.diff(self._lists()[0]).max(initial=0))
        return self._gather(given, (width,), threads)

    def mean(self, values: ArrayLike, *, threads: int | None = None) -> Array:
        """Average per-point values within each voxel.

        ``values`` has shape (P, ...), and the result (V, ...). Sums are in float64. The result is float32 for float32
        or float16 values. A structured array is averaged field by field.
        """
        given = as_array("values", values)
        if not given.dtype.names:
            return self._gather(as_real("values", given), (), threads)
        means = {
            name: self._gather(as_real(f"values[{name!r}]", given[name]), (), threads) for name in given.dtype.names
        }
        fields = [(name, mean.dtype, mean.shape[given.ndim :]) for name, mean in means.items()]
        records = np.empty((len(self._lists()[0]) - 1, *given.shape[1:]), fields)
        for name, mean in means.items():
            records[name] = mean
        return records

    def _lists(self) -> tuple[Array, Array]:
        """Return the offsets and indices as flat arrays. A DataLoader makes them tensors, and may add a batch axis."""
        offsets, indices = (np.require(one, np.int64, ("C", "A")) for one in (self.offsets, self.indices))
        if offsets.size != offsets.shape[-1]:
            raise ValueError(f"these are the voxels of a batch of {offsets.shape[:-1]}; pad each cloud before batching")
        return offsets.ravel(), indices.ravel()

    def _gather(self, values: Array, width: tuple[int, ...], threads: int | None) -> Array:
        if not values.ndim:
            raise ValueError(f"values must have a row for each point, got {values!r}")
        offsets, indices = self._lists()
        rows = values.reshape(len(values), math.prod(values.shape[1:]))
        rows = rows if rows.strides[1] == rows.itemsize else np.ascontiguousarray(rows)
        shape = len(offsets) - 1, *width
        out = allocate((*shape, rows.shape[1]), rows.dtype, "pass max_points to voxelize")
        team = team_for(threads, out.size + len(indices) >= 8 * _SMALLEST_SPLIT, out.size < 8 * _BRIEF)
        if not gather_members(offsets, indices, rows, out, not width, team):
            raise ValueError(f"values must have a row for each point that the voxels list, got shape {values.shape}")
        return out.reshape(*shape, *values.shape[1:])


@functools.cache
def _voxels_of_width(max_points: int | None) -> type[Voxels]:
    return (
        Voxels
        if max_points is None
        else type("Voxels", (Voxels,), {"_max_points": max_points, "__module__": "fastgeom"})
    )


def voxelize(
    points: ArrayLike,
    voxel_size: ArrayLike,
    bounds: ArrayLike | None = None,
    *,
    max_points: int | None = None,
    max_voxels: int | None = None,
    threads: int | None = None,
) -> Voxels:
    """Voxelize a point cloud: group its points by the cell of a regular grid that they fall in.

    A point's cell is ``floor((point - lower) / voxel_size)``, so a voxel includes its lower faces only. For float32 and
    float16 points this is computed in float32, to match the voxelizers that detectors are trained with. Memory use
    depends on the number of points, and not on the size of the grid.

    Parameters
    ----------
    points : array_like, shape (P, 3 or more)
        Rows that start with ``x, y, z``, or a structured array with those fields. A non-finite or masked point is in
        no voxel.
    voxel_size : float, or one for each axis
        The lengths of a voxel's sides.
    bounds : array_like of 6, optional
        ``x_min, y_min, z_min, x_max, y_max, z_max``. A point outside, or on an upper face, is in no voxel. By default
        cell (0, 0, 0) starts at the origin, and the grid is unbounded.
    max_points : int, optional
        Keep only the first ``max_points`` points of each voxel.
    max_voxels : int, optional
        Keep only the first ``max_voxels`` voxels. Later points are still added to those.
    threads : int, optional
        Number of CPU threads. Defaults to OpenMP's current maximum.

    Returns
    -------
    Voxels
        Use its ``pad`` method for a model's input, and ``mean`` for a downsampled cloud.

    See Also
    --------
    farthest_points : A given number of well-spread points.

    Examples
    --------
    >>> points = [[0.25, 0.5, 0, 7], [-0.5, 2, 0, 8], [0.75, 0.5, 0, 9]]
    >>> voxels = fastgeom.voxelize(points, 1, max_points=4)
    >>> voxels.cells.tolist(), voxels.mean(points).tolist()
    ([[0, 0, 0], [-1, 2, 0]], [[0.5, 0.5, 0.0, 8.0], [-0.5, 2.0, 0.0, 8.0]])
    >>> voxels.pad(points)[..., 3]
    array([[7., 9., 0., 0.],
           [8., 0., 0., 0.]])
    """
    cloud = read_cloud("points", points, allows_batch=False)
    return group_by_grid(cloud, voxel_grid(voxel_size, bounds, cloud.dtype), max_points, max_voxels, threads)


def group_by_grid(
    cloud: Array, grid: Array, max_points: int | None, max_voxels: int | None, threads: int | None
) -> Voxels:
    point_limit = sys.maxsize if max_points is None else integer("max_points", max_points, 1)
    voxel_limit = sys.maxsize if max_voxels is None else integer("max_voxels", max_voxels, 0)
    team = team_for(threads, len(cloud) >= _SMALLEST_SPLIT, len(cloud) < _BRIEF)
    limits = min(point_limit, len(cloud)), min(voxel_limit, len(cloud))
    return _voxels_of_width(None if max_points is None else point_limit)(
        *group_points(cloud[np.newaxis], grid, *limits, team)
    )
