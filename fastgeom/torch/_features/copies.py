"""Changes of layout inside an operator, where nothing is traced. On a CPU they would take most of its time."""

from collections.abc import Sequence
from typing import Final

import numpy as np
import torch
from torch import Tensor

from fastgeom._transpose import transpose
from fastgeom.torch._features.sampler import working_dtype

_NUMPY_DTYPES: Final = {torch.float16: np.float16, torch.float32: np.float32, torch.float64: np.float64}


def empty(shape: Sequence[int], dtype: torch.dtype, device: torch.device) -> Tensor:
    """NumPy asks Linux for huge pages, which are several times as quick to fill."""
    if device.type == "cpu" and dtype in _NUMPY_DTYPES and all(shape):
        return torch.from_numpy(np.empty(shape, _NUMPY_DTYPES[dtype]))
    return torch.empty(shape, dtype=dtype, device=device)


def permute_into(target: Tensor, source: Tensor, *axes: int) -> Tensor:
    if target.is_cpu and target.dtype == source.dtype and target.dtype in _NUMPY_DTYPES:
        transpose(source.numpy(force=True), axes, out=target.numpy(), threads=torch.get_num_threads())
        return target
    return target.copy_(source.detach().permute(axes))


def permuted(source: Tensor, dtype: torch.dtype, *axes: int) -> Tensor:
    return permute_into(empty([source.shape[axis] for axis in axes], dtype, source.device), source, *axes)


def untraced_pixel_table(maps: Tensor) -> Tensor:
    """Give what ``pixel_table`` does, with no gradient."""
    batch, channels, height, width = maps.shape
    table = empty((1 + batch * height * width, channels), working_dtype(maps), maps.device)
    table[0] = 0
    permute_into(table[1:].view(batch, height, width, channels), maps, 0, 2, 3, 1)
    return table
