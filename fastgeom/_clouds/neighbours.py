"""k-nearest-neighbour and radius search."""

import sys
from typing import Final

import numpy as np

from fastgeom._drivers.clouds.balls import list_balls
from fastgeom._drivers.clouds.nearest import fill_nearest
from fastgeom._drivers.clouds.tree import Forest
from fastgeom._drivers.common.team import Team
from fastgeom._inputs.arrays import allocate
from fastgeom._inputs.clouds import as_frames, cloud_and_queries, square_of_radius
from fastgeom._inputs.max_pairs import MAX_PAIRS, pair_limit, too_many_pairs
from fastgeom._inputs.options import integer
from fastgeom._runtime.threads import team_for
from fastgeom._typing import Array, ArrayLike

_SMALLEST_SPLIT: Final = 3 * 2**11  # coordinates; those of a query count four times
_BRIEF: Final = 3 * 2**16


def nearest_points(
    points: ArrayLike, queries: ArrayLike, k: int, *, radius: float | None = None, threads: int | None = None
) -> tuple[Array, Array]:
    """Find the k nearest neighbours of each query, nearest first. Ties go to the lowest index.

    Parameters
    ----------
    points : array_like, shape (P, 3 or more) or (B, P, 3 or more)
        Rows that start with ``x, y, z``, or a structured array with those fields. A non-finite or masked point is
        never found.
    queries : array_like, shape (Q, 3 or more) or (B, Q, 3 or more)
        The query points. A non-finite query has no neighbours.
    k : int
        The number of neighbours. It may exceed the number of points.
    radius : float, optional
        Only consider points closer than this.
    threads : int, optional
        Number of CPU threads. Defaults to OpenMP's current maximum.

    Returns
    -------
    indices : ndarray of int64, shape (..., Q, k)
        Indices into the query's frame, padded with -1 where fewer than k are found.
    distances : ndarray, shape (..., Q, k)
        Euclidean and not squared, and infinite where the index is -1. They are computed in float64, and returned in
        float32 if both inputs are float32 or float16.

    See Also
    --------
    points_in_balls : All the points within a radius.

    Examples
    --------
    >>> fastgeom.nearest_points([[3, 4, 0], [0, 0, 2]], [[0, 0, 0]], 3)
    (array([[ 1,  0, -1]]), array([[ 2.,  5., inf]]))
    """
    cloud, places = cloud_and_queries(points, "queries", queries)
    shape = (*places.shape[:-1], integer("k", k, 0))
    square = None if radius is None else square_of_radius("radius", radius)
    advice = "points_in_balls gives only the points that it finds"
    indices = allocate(shape, np.dtype(np.int64), advice)
    distances = allocate(shape, np.promote_types(cloud.dtype, places.dtype), advice)
    team = _team(cloud, places, threads)
    if indices.size:
        forest = Forest(as_frames(cloud), team)
        fill_nearest(forest, as_frames(places), square, as_frames(indices), as_frames(distances), team)
    return indices, distances


def points_in_balls(
    points: ArrayLike,
    centres: ArrayLike,
    radius: float,
    *,
    max_points: int | None = None,
    max_pairs: int = MAX_PAIRS,
    threads: int | None = None,
) -> tuple[Array, Array]:
    """Return the indices of the points within ``radius`` of each centre (a ball query), in CSR form.

    Parameters
    ----------
    points : array_like, shape (P, 3 or more) or (B, P, 3 or more)
        Rows that start with ``x, y, z``, or a structured array with those fields. A non-finite or masked point is in
        no ball.
    centres : array_like, shape (Q, 3 or more) or (B, Q, 3 or more)
        A non-finite centre has an empty ball.
    radius : float
        A point at exactly this distance is outside.
    max_points : int, optional
        Keep at most this many points per ball: those with the lowest indices, as in PointNet++, and not the nearest.
    max_pairs : int
        Raise ``ValueError`` if there are more indices than this. Each takes up to 16 bytes while the call runs.
    threads : int, optional
        Number of CPU threads. Defaults to OpenMP's current maximum.

    Returns
    -------
    offsets, indices : ndarray of int64
        Ball k holds the points ``indices[offsets[k]:offsets[k + 1]]``, in ascending order. In a batch, k runs over all
        B x Q balls, and the indices are relative to the frame.

    See Also
    --------
    nearest_points : The nearest few, with their distances.
    points_in_boxes_indices : The same lists for boxes.

    Examples
    --------
    >>> fastgeom.points_in_balls([[0, 0, 0], [5, 0, 0], [5.5, 0, 0]], [[5, 0, 0], [50, 0, 0]], 1)
    (array([0, 2, 2]), array([1, 2]))
    """
    cloud, places = cloud_and_queries(points, "centres", centres)
    max_count = sys.maxsize if max_points is None else min(integer("max_points", max_points, 0), sys.maxsize)
    return search_shells(
        cloud, places, 0, square_of_radius("radius", radius), max_count, pair_limit(max_pairs), threads
    )


def search_shells(
    cloud: Array,
    centres: Array,
    min_square: float,
    square: float,
    max_count: int,
    max_pairs: int,
    threads: int | None,
) -> tuple[Array, Array]:
    """Run a ball query that leaves out points whose squared distance is above 0 and below ``min_square``."""
    team = _team(cloud, centres, threads)
    found = list_balls(
        Forest(as_frames(cloud), team), as_frames(centres), min_square, square, max_count, max_pairs, team
    )
    if found is None:
        raise too_many_pairs(max_pairs, "points lie in the balls", "lower the radius, pass max_points")
    return found


def _team(cloud: Array, places: Array, threads: int | None) -> Team:
    size = cloud.size + 4 * places.size
    return team_for(threads, size >= _SMALLEST_SPLIT, size < _BRIEF)
