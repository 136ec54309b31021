"""Neighbours, in rows of one length. Frames come along a batch axis, or stacked with their counts of rows."""

import sys
from collections.abc import Iterator
from typing import Any, Final

import numpy as np
import torch
from torch import Tensor

from fastgeom._clouds.neighbours import nearest_points, search_shells
from fastgeom._inputs.clouds import read_cloud, square_of_radius
from fastgeom._typing import Array
from fastgeom.torch._registry import define
from fastgeom.torch._tensors import dtype_on, to_array, to_tensor


def frame_ends(name: str, counts: Tensor, total: int) -> Array:
    given = to_array(counts)
    if given.min(initial=0) < 0 or given.sum() != total or (given % 1).any():
        raise ValueError(f"the counts of {name} must be whole and add up to its {total} rows, got {given.tolist()}")
    return given.astype(np.int64).cumsum()


def _frames(
    points: Tensor, queries: Tensor, point_counts: Tensor | None, query_counts: Tensor | None
) -> Iterator[tuple[Array, Array]]:
    """Give a whole batch at once, or each stacked frame."""
    cloud, places = read_cloud("the points", to_array(points)), read_cloud("the centres", to_array(queries))
    if point_counts is None or query_counts is None:
        return iter([(cloud, places)])
    clouds = np.split(cloud, frame_ends("the points", point_counts, len(cloud))[:-1])
    return zip(clouds, np.split(places, frame_ends("the centres", query_counts, len(places))[:-1]), strict=True)


def _real_nearest(points: Tensor, queries: Tensor, k: int, *counts: Tensor | None) -> Any:
    found = [nearest_points(cloud, places, k) for cloud, places in _frames(points, queries, *counts)]
    indices, distances = map(np.concatenate, zip(*found, strict=True))
    return to_tensor(indices, queries, torch.int32), to_tensor(distances, queries, _distance_dtype(queries))


def _fake_nearest(points: Tensor, queries: Tensor, k: int, *_: Any) -> Any:
    shape = *queries.shape[:-1], k
    return queries.new_empty(shape, dtype=torch.int32), queries.new_empty(shape, dtype=_distance_dtype(queries))


def _distance_dtype(queries: Tensor) -> torch.dtype:
    return queries.dtype if queries.is_floating_point() else dtype_on(torch.float32, queries)


#: Gives indices into each frame, padded with -1, and distances.
NEAREST_POINTS: Final = define(
    "nearest_points(Tensor points, Tensor queries, int k, Tensor? point_counts, Tensor? query_counts)"
    " -> (Tensor, Tensor)",
    _real_nearest,
    _fake_nearest,
)


def _real_balls(points: Tensor, centres: Tensor, inner: float, radius: float, k: int, *counts: Tensor | None) -> Tensor:
    inner, radius = torch.tensor([inner, radius], dtype=torch.float32, device="cpu").tolist()  # as mmcv takes them
    squares, parts = (square_of_radius("min_radius", inner), square_of_radius("max_radius", radius)), []
    for cloud, places in _frames(points, centres, *counts):
        offsets, indices = search_shells(cloud, places, *squares, k, sys.maxsize, None)
        sizes, turns = np.diff(offsets)[:, None], np.arange(k)
        listed = np.append(indices, -1).astype(np.int32)
        parts.append(listed[np.where(sizes > 0, offsets[:-1, None], -1) + turns * (turns < sizes)])
    return to_tensor(np.concatenate(parts).reshape(*centres.shape[:-1], k), centres)


def _fake_balls(points: Tensor, centres: Tensor, inner: float, radius: float, k: int, *_: Any) -> Tensor:
    return centres.new_empty((*centres.shape[:-1], k), dtype=torch.int32)


#: Gives each ball's first points, padded with the first of them. An empty ball has -1.
BALL_POINTS: Final = define(
    "ball_points(Tensor points, Tensor centres, float inner, float radius, int k, Tensor? point_counts,"
    " Tensor? centre_counts) -> Tensor",
    _real_balls,
    _fake_balls,
)
