"""Validation of point clouds, voxel sizes and radii."""

import math
from typing import Any, Final

import numpy as np

from fastgeom._inputs.arrays import FLOAT32, FLOAT64, as_real
from fastgeom._inputs.points import as_cloud
from fastgeom._inputs.rows import NO_SHAPE, row_name
from fastgeom._typing import Array, ArrayLike

_MAX_POINTS: Final = 2**31 - 1
_LARGEST: Final = 1e153
_ROUNDING: Final = 4  # epsilons, by which a grid may miss a whole number of voxels


def read_cloud(name: str, value: ArrayLike, allows_batch: bool = True) -> Array:
    """Return (P, 3) or (B, P, 3) points in float32 or float64. Input of those dtypes is not copied."""
    cloud = as_cloud(value, 3, name)
    if cloud.shape in NO_SHAPE:
        return np.empty((0, 3), FLOAT32)
    if cloud.ndim not in (2, 2 + allows_batch) or cloud.shape[-1] < 3:
        batch = " or (batch, p, 3 or more)" if allows_batch else ""
        hint = "; for 2D points, add a column of zeros" if cloud.shape[-1:] == (2,) else ""
        raise ValueError(f"{name} must have shape (p, 3 or more){batch}, got {cloud.shape}{hint}")
    if cloud.shape[-2] > _MAX_POINTS:
        raise ValueError(f"{name} must have at most {_MAX_POINTS:,} rows, got {cloud.shape[-2]:,}")
    return as_real(name, cloud[..., :3])


def cloud_and_queries(points: ArrayLike, name: str, value: ArrayLike) -> tuple[Array, Array]:
    """Return the points and the queries, either both with a batch axis or both without."""
    cloud, queries = read_cloud("points", points), read_cloud(name, value)
    if cloud.shape == (0, 3):
        cloud = np.empty((*queries.shape[:-2], 0, 3), cloud.dtype)
    if queries.shape == (0, 3):
        queries = np.empty((*cloud.shape[:-2], 0, 3), queries.dtype)
    check_distances_fit("points", cloud)
    check_distances_fit(name, queries)
    if cloud.shape[:-2] != queries.shape[:-2]:
        axes = "q" if cloud.ndim == 2 else f"{len(cloud)}, q"
        raise ValueError(
            f"{name} must have shape ({axes}, 3 or more) for points of shape {np.shape(points)}, got {np.shape(value)}"
        )
    return cloud, queries


def check_distances_fit(name: str, cloud: Array) -> None:
    """Reject coordinates whose squared distances would overflow. Non-finite points are skipped."""
    if cloud.dtype == FLOAT32 or not ((cloud > _LARGEST).any() or (cloud < -_LARGEST).any()):
        return
    is_huge = (np.abs(cloud) > _LARGEST).any(axis=-1) & np.isfinite(cloud).all(axis=-1)
    if is_huge.any():
        place = row_name(int(is_huge.argmax()), is_huge.shape)
        raise ValueError(
            f"{name} must be at most 1e153 in magnitude, but {place} is not; mark a missing point with NaN"
        )


def as_frames(cloud: Array) -> Array:
    return cloud if cloud.ndim == 3 else cloud[np.newaxis]


def square_of_radius(name: str, value: Any) -> float:
    """Return the smallest float whose root is >= the radius, so comparing squares matches comparing distances."""
    given = as_real(name, value)
    if value is None or given.ndim or not given >= 0:
        raise ValueError(f"{name} must be one non-negative number, got {value!r}")
    radius = float(given)
    square = radius * radius
    while square and math.sqrt(math.nextafter(square, 0)) >= radius:
        square = math.nextafter(square, 0)
    return square if math.sqrt(square) >= radius else math.nextafter(square, math.inf)


@np.errstate(all="ignore")
def voxel_grid(voxel_size: ArrayLike, bounds: ArrayLike | None, dtype: np.dtype[Any]) -> Array:
    """Return the fields of the kernels' ``VoxelGrid``, as rows that are rounded to ``dtype``."""
    size = as_real("voxel_size", voxel_size).astype(dtype)
    if size.shape not in ((), (3,)) or not all(0 < one < math.inf for one in size.ravel().tolist()):
        raise ValueError(f"voxel_size must be one positive number or three, finite in {dtype}, got {voxel_size!r}")
    if bounds is None:
        return grid_rows(low=np.finfo(dtype).min, high=np.inf, origin=0, size=size, last=np.inf, reach=np.inf)
    ends = as_real("bounds", bounds).astype(dtype)
    if ends.shape not in ((6,), (2, 3)):
        raise ValueError(f"bounds must be x_min, y_min, z_min, x_max, y_max, z_max, got shape {ends.shape}")
    low, high = ends.reshape(2, 3)
    if not all(-math.inf < one < other for one, other in zip(low.tolist(), high.tolist(), strict=True)):
        raise ValueError(f"bounds must be finite in {dtype}, with each minimum below its maximum, got {bounds!r}")
    count = ((high - low) / size).astype(FLOAT64)
    slack = np.minimum(_ROUNDING * np.finfo(dtype).eps * (np.abs(low) + np.abs(high)) / size, 0.5)
    last = np.maximum(np.ceil(count - slack) - 1, 0)
    return grid_rows(low=low, high=high, origin=low, size=size, last=last, reach=np.inf)


def grid_rows(*, low: Any, high: Any, origin: Any, size: Any, last: Any, reach: Any) -> Array:
    grid = np.empty((6, 3), FLOAT64)
    grid[0], grid[1], grid[2], grid[3], grid[4], grid[5] = low, high, origin, size, last, reach
    return grid
