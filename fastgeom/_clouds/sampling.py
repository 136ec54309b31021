"""Farthest point sampling."""

from typing import Final

import numpy as np

from fastgeom._drivers.clouds.farthest import fill_samples
from fastgeom._drivers.clouds.tree import Forest
from fastgeom._inputs.clouds import as_frames, check_distances_fit, read_cloud
from fastgeom._inputs.options import integer
from fastgeom._runtime.threads import team_for
from fastgeom._typing import Array, ArrayLike

_SMALLEST_SPLIT: Final = 3 * 2**11  # coordinates
_BRIEF: Final = 3 * 2**15


def farthest_points(points: ArrayLike, count: int, *, start: int = 0, threads: int | None = None) -> Array:
    """Run farthest point sampling: repeatedly pick the point farthest from those already picked.

    No index is repeated, and ties go to the lowest index. So the first n of a larger sample are the sample of n.

    Parameters
    ----------
    points : array_like, shape (P, 3 or more) or (B, P, 3 or more)
        Rows that start with ``x, y, z``, or a structured array with those fields. A non-finite or masked point is
        never picked.
    count : int
        The number of samples. It must not exceed the number of finite points in any frame.
    start : int
        The index of the first sample, which must be a finite point. With the default of 0, the first finite point is
        used.
    threads : int, optional
        Number of CPU threads. Defaults to OpenMP's current maximum. The frames of a batch run in parallel.

    Returns
    -------
    ndarray of int64, shape (..., count)
        Indices into the frame, in the order in which they were picked.

    See Also
    --------
    voxelize : One mean for each voxel, which is quicker.
    points_in_balls : The points around each sample.

    Examples
    --------
    >>> fastgeom.farthest_points([[0, 0, 0], [1, 0, 0], [4, 0, 0], [9, 0, 0]], 3)
    array([0, 3, 2])
    """
    cloud, count = read_cloud("points", points), integer("count", count, 0)
    check_distances_fit("points", cloud)
    frames = as_frames(cloud)
    start = integer("start", start, 0, max(frames.shape[1] - 1, 0))
    if start and not np.isfinite(frames[:, start]).all():
        raise ValueError(f"start must be a finite point, but row {start} of points is not")
    if count > frames.shape[1]:
        raise ValueError(f"count must be at most the number of points, {frames.shape[1]:,}, got {count:,}")
    samples, finite = sample_frames(frames, count, start, False, threads)
    if count > min(finite, default=count):
        where = f" in frame {np.argmin(finite)}" if cloud.ndim == 3 else ""
        raise ValueError(f"count must be at most the number of finite points, {min(finite):,}{where}, got {count:,}")
    return samples if cloud.ndim == 3 else samples[0]


def sample_frames(
    frames: Array, count: int, start: int, skips_copies: bool, threads: int | None
) -> tuple[Array, list[int]]:
    """Return the samples, padded with zeros if the points run out, and each frame's number of finite points."""
    team = team_for(threads, frames.size >= _SMALLEST_SPLIT, frames.size < _BRIEF)
    forest, samples = Forest(frames, team), np.zeros((len(frames), count), np.int64)
    if skips_copies or count <= min(forest.counts(), default=0):
        fill_samples(forest, start, skips_copies, samples, team)
    return samples, forest.counts()
