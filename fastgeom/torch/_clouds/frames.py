"""Frames of points: along a batch axis, or stacked with their counts of rows."""

from collections.abc import Iterator

import numpy as np
from torch import Tensor

from fastgeom._inputs.clouds import read_cloud
from fastgeom._typing import Array
from fastgeom.torch._tensors import to_array


def frame_ends(name: str, counts: Tensor, total: int) -> Array:
    given = to_array(counts)
    if given.min(initial=0) < 0 or given.sum() != total or (given % 1).any():
        raise ValueError(f"the counts of {name} must be integers that add up to its {total} rows, got {given.tolist()}")
    return given.astype(np.int64).cumsum()


def frames_of(
    points: Tensor, queries: Tensor, point_counts: Tensor | None, query_counts: Tensor | None
) -> Iterator[tuple[Array, Array]]:
    """Iterate over (points, queries): a whole batch at once, or each stacked frame."""
    cloud, places = read_cloud("the points", to_array(points)), read_cloud("the centres", to_array(queries))
    if point_counts is None or query_counts is None:
        return iter([(cloud, places)])
    clouds = np.split(cloud, frame_ends("the points", point_counts, len(cloud))[:-1])
    return zip(clouds, np.split(places, frame_ends("the centres", query_counts, len(places))[:-1]), strict=True)
