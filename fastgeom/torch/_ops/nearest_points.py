"""The k nearest points of each query."""

from typing import Any, Final

import numpy as np
import torch
from torch import Tensor

from fastgeom._clouds.neighbours import nearest_points
from fastgeom.torch._clouds.frames import frames_of
from fastgeom.torch._library import define
from fastgeom.torch._tensors import dtype_on, to_tensor


def _default(points: Tensor, queries: Tensor, k: int, *counts: Tensor | None) -> Any:
    found = [nearest_points(cloud, places, k) for cloud, places in frames_of(points, queries, *counts)]
    indices, distances = map(np.concatenate, zip(*found, strict=True))
    return to_tensor(indices, queries, torch.int32), to_tensor(distances, queries, _distance_dtype(queries))


def _fake(points: Tensor, queries: Tensor, k: int, *_: Any) -> Any:
    shape = *queries.shape[:-1], k
    return queries.new_empty(shape, dtype=torch.int32), queries.new_empty(shape, dtype=_distance_dtype(queries))


def _distance_dtype(queries: Tensor) -> torch.dtype:
    return queries.dtype if queries.is_floating_point() else dtype_on(torch.float32, queries)


#: Gives indices into each frame, padded with -1, and distances.
NEAREST_POINTS: Final = define(
    "nearest_points(Tensor points, Tensor queries, int k, Tensor? point_counts, Tensor? query_counts)"
    " -> (Tensor, Tensor)",
    _fake,
    _default,
)
