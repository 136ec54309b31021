"""Overlaps by mmcv's rules: a non-finite row does not raise, and the result has the first set's dtype."""

import torch
from torch import Tensor

from fastgeom._inputs.kinds import BoxSpec, measure_of
from fastgeom._inputs.options import flag
from fastgeom.torch._lenient import FOOTPRINT, lenient_rows, options_of, plain_rows, renamed
from fastgeom.torch._ops.box_iou import BOX_IOU, plain_overlap
from fastgeom.torch._ops.box_iou_grad import BOX_IOU_GRAD
from fastgeom.torch._tensors import convert_and_move
from fastgeom.torch._tracing import is_tracing, may_need_gradient, may_skip_dispatch
from fastgeom.torch._xyxy import SPECS, as_shapes


def overlap(first: Tensor, second: Tensor, names: tuple[str, str], spec: BoxSpec, mode: str, aligned: bool) -> Tensor:
    """Compute the detached overlap of two tensors of boxes."""
    measure, aligned = measure_of(spec, mode), aligned is not False and flag("aligned", aligned)
    try:
        if may_skip_dispatch(first, second):
            values = plain_overlap(first, second, spec, measure, aligned, None, True)
        else:
            options = spec.kind.name, mode, aligned, *options_of(spec), None, True
            values = BOX_IOU(first.detach(), second.detach(), *options)
    except (TypeError, ValueError) as error:
        raise renamed(error, boxes1=names[0], boxes2=names[1]) from None
    return values.type_as(first) if values.dtype != first.dtype and _keeps_dtype(first, spec, mode) else values


def _keeps_dtype(first: Tensor, spec: BoxSpec, mode: str) -> bool:
    may_overflow = mode == "intersection" and (first.element_size() < 4 or spec is FOOTPRINT)
    return first.is_floating_point() and not may_overflow


def overlap_xyxy(first: Tensor, second: Tensor, columns: int, mode: str, aligned: bool, offset: int) -> Tensor:
    names = ("bboxes1", "bboxes2") if columns == 4 else ("boxes_a", "boxes_b")
    first, second = plain_rows(names[0], first, columns), plain_rows(names[1], second, columns)
    if aligned and not is_tracing() and first.shape[0] != second.shape[0]:
        raise ValueError(f"aligned pairs need as many {names[0]} as {names[1]}, got {len(first)} and {len(second)}")
    shapes = as_shapes(names[0], first, columns, offset), as_shapes(names[1], second, columns, offset)
    values = overlap(*shapes, names, SPECS[columns], mode, aligned)
    if shapes[0] is first:
        return values
    is_double = not all(one.is_floating_point() and one.element_size() < 8 for one in (first, second))
    dtype = torch.float64 if is_double else torch.float32
    return convert_and_move(values, first, first.dtype if _keeps_dtype(first, SPECS[columns], mode) else dtype)


def iou_with_gradients(
    first: Tensor, second: Tensor, names: tuple[str, str], spec: BoxSpec, mode: str = "iou"
) -> tuple[Tensor, Tensor, Tensor]:
    """Return the differentiable overlap of aligned pairs, and its gradients to each set."""
    try:
        result: tuple[Tensor, Tensor, Tensor] = BOX_IOU_GRAD(
            first, second, spec.kind.name, mode, *options_of(spec), True, None
        )
    except (TypeError, ValueError) as error:
        raise renamed(error, boxes1=names[0], boxes2=names[1]) from None
    return result


def iou_of_3d_boxes(boxes_a: Tensor, boxes_b: Tensor, spec: BoxSpec, aligned: bool) -> Tensor:
    names = "boxes_a", "boxes_b"
    first, second = lenient_rows("boxes_a", boxes_a, 7, False), lenient_rows("boxes_b", boxes_b, 7, False)
    iou = overlap(first, second, names, spec, "iou", aligned)
    if spec is FOOTPRINT or min(first.ndim, second.ndim) < 2 or not may_need_gradient(first, second):
        return iou
    # mmcv and OpenPCDet compute the heights and volumes in PyTorch, so gradients flow through those.
    area = overlap(first, second, names, FOOTPRINT, "intersection", aligned)
    one, other = (boxes.to(area).nan_to_num(0, 0, 0) for boxes in (first, second))
    one, other = (one, other) if aligned else (one[..., :, None, :], other[..., None, :, :])
    top = torch.minimum(one[..., 2] + one[..., 5] / 2, other[..., 2] + other[..., 5] / 2)
    bottom = torch.maximum(one[..., 2] - one[..., 5] / 2, other[..., 2] - other[..., 5] / 2)
    shared = area * (top - bottom).clamp(min=0)
    ratio = shared / (one[..., 3:6].prod(-1) + other[..., 3:6].prod(-1) - shared).clamp(min=1e-6)
    return iou + (ratio - ratio.detach()).to(iou.dtype)
