"""One task for each combination of chunks."""

import itertools
import warnings
from typing import Any

import dask.array as da
import numpy as np


def blockwise(function: Any, output: str, inputs: list[tuple[da.Array, str]], dtype: Any, **options: Any) -> da.Array:
    meta = np.empty((0,) * len(output), dtype)
    with warnings.catch_warnings():
        # A matrix has a block for each pair of chunks by design, not because the chunks are misaligned.
        warnings.filterwarnings("ignore", "Increasing number of chunks", da.PerformanceWarning)
        result: da.Array = da.blockwise(
            function, output, *itertools.chain(*inputs), concatenate=True, meta=meta, **options
        )
    return result
