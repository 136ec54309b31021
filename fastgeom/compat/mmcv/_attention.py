"""Multi-scale deformable attention, and the compiled functions through which clients call it."""

import functools
from collections.abc import Callable
from typing import Any

from torch import Tensor

from fastgeom.compat.mmcv._arguments import check_floats, check_integers
from fastgeom.torch._ops.sample_maps import SAMPLE_GRADIENTS, SAMPLE_MAPS
from fastgeom.torch._tensors import on_device_of
from fastgeom.torch._tracing import is_recorded


def ms_deform_attn(
    value: Tensor,
    value_spatial_shapes: Tensor,
    value_level_start_index: Tensor,
    sampling_locations: Tensor,
    attention_weights: Tensor,
    im2col_step: int = 64,
) -> Tensor:
    """Compute multi-scale deformable attention, as in Deformable DETR: weighted sums of bilinear samples.

    Parameters
    ----------
    value : Tensor, shape (B, S, heads, C)
        L feature maps, flattened and concatenated into S pixels. Samples outside a map are 0.
    value_spatial_shapes : Tensor of integers, shape (L, 2)
        The height and width of each map.
    value_level_start_index : Tensor of integers, shape (L,)
        Where each map starts along S.
    sampling_locations : Tensor, shape (B, Q, heads, L, P, 2)
        x and y, from 0 to 1 across each map. They keep their own precision.
    attention_weights : Tensor, shape (B, Q, heads, L, P)
    im2col_step : int
        Ignored.

    Returns
    -------
    Tensor, shape (B, Q, heads * C)
        In the dtype of ``value``.

    Examples
    --------
    >>> import torch
    >>> from fastgeom.compat.mmcv import ms_deform_attn
    >>> value, centre = torch.arange(4.0).view(1, 4, 1, 1), torch.full((1, 1, 1, 1, 1, 2), 0.5)
    >>> ms_deform_attn(value, torch.tensor([[2, 2]]), torch.tensor([0]), centre, torch.ones(1, 1, 1, 1, 1))
    tensor([[[1.5000]]])
    """
    levels = value_spatial_shapes, value_level_start_index
    result: Tensor = SAMPLE_MAPS(*_for_sampler(value, *levels, sampling_locations, attention_weights))
    return result


def _for_sampler(value: Tensor, shapes: Tensor, starts: Tensor, locations: Tensor, weights: Tensor) -> tuple[Any, ...]:
    check_floats("value", value, "b", "pixels", "heads", "c")
    check_integers("value_spatial_shapes", shapes, "levels", 2)
    check_integers("value_level_start_index", starts, shapes.shape[0])
    check_floats("sampling_locations", locations, value.shape[0], "q", value.shape[2], shapes.shape[0], "points", 2)
    check_floats("attention_weights", weights, *locations.shape[:-1])
    maps, levels = value.flatten(2)[:, None].permute(0, 3, 1, 2), (on_device_of(one, value) for one in (shapes, starts))
    return maps, locations.flatten(3, 4), weights.flatten(3), *levels, False


def attention_gradients(
    value: Tensor,
    shapes: Tensor,
    starts: Tensor,
    locations: Tensor,
    weights: Tensor,
    grad_output: Tensor,
    im2col_step: int = 64,
) -> list[Tensor]:
    """Return the gradients of the value, the locations and the weights, as Deformable DETR's compiled module does."""
    arguments = _for_sampler(value, shapes, starts, locations, weights)
    check_floats("grad_output", grad_output, *locations.shape[:2], value.shape[2] * value.shape[3])
    to_maps, to_places, to_weights = SAMPLE_GRADIENTS(grad_output, *arguments, True, True, True)
    return [
        to_maps.permute(0, 2, 3, 1).view(value.shape),
        to_places.view(locations.shape),
        to_weights.view(weights.shape),
    ]


def in_place_of_tensor_code(theirs: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Replace the function that mmcv calls on a CPU. An exported model keeps mmcv's, which ONNX can express."""

    @functools.wraps(theirs)
    def attend(
        value: Tensor, value_spatial_shapes: Any, sampling_locations: Tensor, attention_weights: Tensor
    ) -> Tensor:
        is_ours = (
            isinstance(value_spatial_shapes, Tensor) and value.device.type in ("cpu", "cuda") and not is_recorded()
        )
        if not is_ours:
            return theirs(value, value_spatial_shapes, sampling_locations, attention_weights)
        sizes = value_spatial_shapes.prod(1)
        return ms_deform_attn(
            value, value_spatial_shapes, sizes.cumsum(0) - sizes, sampling_locations, attention_weights
        )

    return attend
