"""Small fixed inputs, on which a kernel is compared with the host route at its first use."""

import numpy as np
import torch
from torch import Tensor

from fastgeom._conversion.convert import box_convert


def example_numbers(seed: int, *shape: int) -> Tensor:
    """Return float64 from 0 to 8. PyTorch's own generator is the user's, and must not advance."""
    return torch.from_numpy(8 * np.random.default_rng(seed).random(shape))


def example_boxes(kind: str, count: int, seed: int) -> Tensor:
    """Return example boxes, about half of whose pairs overlap."""
    cuboids = example_numbers(seed, count, 10).numpy() + np.array([0, 0, 0, 1, 1, 1, -4, -4, -4, -4])
    return torch.from_numpy(box_convert(cuboids * [2, 2, 0.5, 1, 1, 1, 1, 1, 1, 1], "cuboid", kind))
