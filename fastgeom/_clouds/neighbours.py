"""The points near some places."""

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

_SMALLEST_SPLIT: Final = 3 * 2**11  # coordinates, where a query's count four times
_BRIEF: Final = 3 * 2**16


def nearest_points(
    points: ArrayLike, queries: ArrayLike, k: int, *, radius: float | None = None, threads: int | None = None
) -> tuple[Array, Array]:
    """Find the k nearest points to each query, the nearest first. The lowest index wins a tie.

    Parameters
    ----------
    points : array_like, shape (P, 3 or more) or (B, P, 3 or more)
        Rows that start with ``x, y, z``, or a structured array with those fields. A non-finite or masked point is
        never found.
    queries : array_like, shape (Q, 3 or more) or (B, Q, 3 or more)
        The places to search round. One that is not finite finds nothing.
    k : int
        It may be more than there are points.
    radius : float, optional
        Only a point that is nearer than this counts.
    threads : int, optional
        By default, OpenMP's current maximum.

    Returns
    -------
    indices : ndarray of int64, shape (..., Q, k)
        Into the query's frame, and -1 where fewer than k are found.
    distances : ndarray, shape (..., Q, k)
        Euclidean and not squared, and infinite where the index is -1. They are worked out in float64, and given in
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
    """List the points that are nearer than ``radius`` to each centre.

    Parameters
    ----------
    points : array_like, shape (P, 3 or more) or (B, P, 3 or more)
        Rows that start with ``x, y, z``, or a structured array with those fields. A non-finite or masked point is in
        no ball.
    centres : array_like, shape (Q, 3 or more) or (B, Q, 3 or more)
        One that is not finite has an empty ball.
    radius : float
        A point at exactly this distance is outside.
    max_points : int, optional
        A ball keeps this many of its points: those with the lowest indices, as in PointNet++, and not the nearest.
    max_pairs : int
        More indices than this are a ``ValueError``. Each takes up to 16 bytes while the call runs.
    threads : int, optional
        By default, OpenMP's current maximum.

    Returns
    -------
    offsets, indices : ndarray of int64
        Ball k holds the points ``indices[offsets[k]:offsets[k + 1]]``, which ascend. In a batch, k runs over all
        B x Q balls, and the indices count within the frame.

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
    most = sys.maxsize if max_points is None else min(integer("max_points", max_points, 0), sys.maxsize)
    return search_shells(cloud, places, 0, square_of_radius("radius", radius), most, pair_limit(max_pairs), threads)


def search_shells(
    cloud: Array, centres: Array, least_square: float, square: float, most: int, max_pairs: int, threads: int | None
) -> tuple[Array, Array]:
    """Search balls, less the points between the centre and ``least_square``."""
    team = _team(cloud, centres, threads)
    found = list_balls(Forest(as_frames(cloud), team), as_frames(centres), least_square, square, most, max_pairs, team)
    if found is None:
        raise too_many_pairs(max_pairs, "points lie in the balls", "lower the radius, pass max_points")
    return found


def _team(cloud: Array, places: Array, threads: int | None) -> Team:
    size = cloud.size + 4 * places.size
    return team_for(threads, size >= _SMALLEST_SPLIT, size < _BRIEF)
