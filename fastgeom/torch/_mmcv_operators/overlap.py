"""Overlaps, with and without gradients. A non-finite row is no error, and errors name the caller's arguments."""

from typing import Any, Final

import torch
from torch import Tensor

from fastgeom._inputs.kinds import measure_of
from fastgeom._inputs.options import flag
from fastgeom.torch._gradients import (
    call_with_gradient,
    define_differentiable,
    fake_gradients,
    real_gradients,
    save_gradients,
    scale_gradients,
)
from fastgeom.torch._mmcv_operators.rows import ROWS, lenient_rows
from fastgeom.torch._registry import define
from fastgeom.torch._tensors import check_tensor, computed_dtype
from fastgeom.torch._values import overlap_shape, overlap_values, plain_overlap


def overlap(first: Tensor, second: Tensor, name1: str, name2: str, rows: str, mode: str, aligned: bool) -> Tensor:
    check_tensor(name1, first)
    check_tensor(name2, second)
    measure, aligned = measure_of(ROWS[rows], mode), flag("aligned", aligned)
    if (values := plain_overlap(first, second, ROWS[rows], measure, aligned, None)) is not None:
        return values
    result: Tensor = _OVERLAP(first, second, name1, name2, rows, mode, aligned)
    return result


def differentiable_iou(first: Tensor, second: Tensor, name1: str, name2: str, rows: str) -> Tensor:
    value: Tensor = call_with_gradient(_OVERLAP_GRAD, _OverlapGrad, first, second, name1, name2, rows, "iou")[0]
    return value


def overlap_dtype(first: Tensor, second: Tensor, rows: str, mode: str) -> torch.dtype:
    may_overflow = mode == "intersection" and (first.element_size() < 4 or rows == "bev")
    return first.dtype if first.is_floating_point() and not may_overflow else computed_dtype(first, second)


def _real(first: Tensor, second: Tensor, name1: str, name2: str, rows: str, mode: str, aligned: bool) -> Tensor:
    if rows == "quadri":
        first, second = lenient_rows(name1, first, 8), lenient_rows(name2, second, 8)
    measure_of(ROWS[rows], mode)
    dtype = overlap_dtype(first, second, rows, mode)
    return overlap_values(first, second, ROWS[rows], mode, aligned, names=(name1, name2), dtype=dtype, is_tolerant=True)


def _fake(first: Tensor, second: Tensor, name1: str, name2: str, rows: str, mode: str, aligned: bool) -> Tensor:
    if rows == "quadri":
        first, second = lenient_rows(name1, first, 8), lenient_rows(name2, second, 8)
    shape = overlap_shape(first, second, ROWS[rows].kind.row, aligned, (name1, name2))
    return first.new_empty(shape, dtype=overlap_dtype(first, second, rows, mode))


def _real_grad(first: Tensor, second: Tensor, name1: str, name2: str, rows: str, mode: str) -> tuple[Tensor, ...]:
    measure_of(ROWS[rows], mode)
    return real_gradients(first, second, ROWS[rows], mode, is_loss=True, names=(name1, name2))


def _fake_grad(first: Tensor, second: Tensor, name1: str, name2: str, rows: str, mode: str) -> tuple[Tensor, ...]:
    return fake_gradients(first, second, ROWS[rows].kind.row, mode, is_loss=True, names=(name1, name2))


class _OverlapGrad(torch.autograd.Function):
    generate_vmap_rule = True

    @staticmethod
    def forward(first: Tensor, second: Tensor, name1: str, name2: str, rows: str, mode: str) -> Any:
        return _OVERLAP_GRAD(first, second, name1, name2, rows, mode)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor, Tensor]) -> None:
        save_gradients(ctx, ROWS[inputs[4]].kind.name, inputs, output)

    backward = staticmethod(scale_gradients)  # type: ignore[assignment, unused-ignore]


_OVERLAP: Final = define(
    "overlap(Tensor first, Tensor second, str name1, str name2, str rows, str mode, bool aligned) -> Tensor",
    _real,
    _fake,
)
_OVERLAP_GRAD: Final = define_differentiable(
    "overlap_grad(Tensor first, Tensor second, str name1, str name2, str rows, str mode) -> (Tensor, Tensor, Tensor)",
    _real_grad,
    _fake_grad,
    _OverlapGrad,
)
