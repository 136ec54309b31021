"""The k nearest points of each query."""

from typing import Any, Final

import numpy as np
import torch
from torch import Tensor

from fastgeom._clouds.neighbours import nearest_points
from fastgeom.torch._clouds.frames import frames_of
from fastgeom.torch._cuda.arguments import as_values
from fastgeom.torch._cuda.clouds import as_cloud, cloud_program, coordinate_dtype, example_frames
from fastgeom.torch._cuda.examples import example_numbers
from fastgeom.torch._cuda.route import Cuda
from fastgeom.torch._cuda.runtime import THREADS, blocks_for_warps, launch, tiles_for
from fastgeom.torch._library import define
from fastgeom.torch._tensors import dtype_on, to_tensor

_FEW: Final = 3  # as in nearest_points.cu
_MANY_QUERIES: Final = 8192  # with fewer, a thread to each would leave most of a GPU idle


def _default(points: Tensor, queries: Tensor, k: int, *counts: Tensor | None) -> Any:
    found = [nearest_points(cloud, places, k) for cloud, places in frames_of(points, queries, *counts)]
    indices, distances = map(np.concatenate, zip(*found, strict=True))
    return to_tensor(indices, queries, torch.int32), to_tensor(distances, queries, _distance_dtype(queries))


def _fake(points: Tensor, queries: Tensor, k: int, *_: Any) -> Any:
    shape = *queries.shape[:-1], k
    return queries.new_empty(shape, dtype=torch.int32), queries.new_empty(shape, dtype=_distance_dtype(queries))


def _distance_dtype(queries: Tensor) -> torch.dtype:
    return queries.dtype if queries.is_floating_point() else dtype_on(torch.float32, queries)


def _has_thread_per_query(queries: Tensor, k: int, point_counts: Tensor | None, *_: Any) -> bool:
    return k <= _FEW and point_counts is None and queries.numel() >= 3 * _MANY_QUERIES and queries.shape[-2] >= THREADS


def _cuda(points: Tensor, queries: Tensor, k: int, *counts: Tensor | None) -> Any:
    shape, dtype = (*queries.shape[:-1], k), coordinate_dtype(points, queries)
    indices, distances = (queries.new_empty(shape, dtype=one) for one in (torch.int32, dtype))
    clouds = as_cloud(points, counts[0], dtype), as_cloud(queries, counts[1], dtype)
    program, results = cloud_program("nearest_points.cu", dtype), (indices, as_values(distances))
    if _has_thread_per_query(queries, k, *counts):
        launch(program, "find_few_nearest", indices, len(queries) * tiles_for(shape[-2]), clouds, k, *results)
    else:
        squares = queries.new_empty(shape, dtype=torch.float64)
        launch(program, "find_nearest", indices, blocks_for_warps(indices.numel() // k), clouds, k, squares, *results)
    return indices, distances.to(_distance_dtype(queries))


def _example(points: Tensor, queries: Tensor, *options: Any) -> tuple[Any, ...]:
    cloud, places, *counts = example_frames(points, queries, options[-1] is not None)
    if _has_thread_per_query(queries, *options):
        places = example_numbers(2, 2, _MANY_QUERIES // 2, 3).to(coordinate_dtype(points, queries))
    return cloud, places, _FEW, *counts


def _variant(points: Tensor, queries: Tensor, *options: Any) -> tuple[Any, ...]:
    return coordinate_dtype(points, queries), _has_thread_per_query(queries, *options)


#: Returns indices into each frame, padded with -1, and distances.
NEAREST_POINTS: Final = define(
    "nearest_points(Tensor points, Tensor queries, int k, Tensor? point_counts, Tensor? query_counts)"
    " -> (Tensor, Tensor)",
    _fake,
    _default,
    Cuda(_cuda, _example, variant=_variant),
)
