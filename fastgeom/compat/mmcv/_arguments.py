"""mmcv's argument conventions, and shape checks shared by its operators."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, Final, TypeAlias, TypeVar, cast

from torch import Tensor

from fastgeom._inputs.options import integer
from fastgeom.torch._tensors import as_float, check_tensor

Pair: TypeAlias = int | Sequence[int]
Function = TypeVar("Function", bound=Callable[..., Any])
_NUMBERS: Final = {2: "two", 3: "three", 4: "four"}


def with_new_names(options: dict[str, Any], **new_names: str) -> dict[str, Any]:
    """Rename deprecated keywords. If both names are given, the old one is kept so that the call raises."""
    renamed = {old: new for old, new in new_names.items() if new not in options}
    return {renamed.get(name, name): value for name, value in options.items()}


def also_named(**new_names: str) -> Callable[[Function], Function]:
    """Let a function take arguments by their old names, which published configs still use."""

    def decorate(function: Function) -> Function:
        @functools.wraps(function)
        def wrapper(*arguments: Any, **options: Any) -> Any:
            return function(*arguments, **with_new_names(options, **new_names))

        return cast(Function, wrapper)

    return decorate


def per_axis(name: str, value: Any, axes: int, minimum: int) -> list[int]:
    """Return one integer per axis, broadcasting a single integer."""
    values = value if isinstance(value, Sequence) or getattr(value, "ndim", 0) > 0 else (value,) * axes
    if len(values) != axes:
        raise ValueError(f"{name} must be one integer or {_NUMBERS.get(axes, axes)}, got {value!r}")
    return [integer(name, one, minimum) for one in values]


def pair(name: str, value: Any, minimum: int) -> list[int]:
    """Return a height and a width."""
    return per_axis(name, value, 2, minimum)


def scale_of(value: Any) -> float:
    scale = as_float("spatial_scale", value)
    if not 0 < scale < math.inf:
        raise ValueError(f"spatial_scale must be positive and finite, got {value!r}")
    return scale


def check_shape(name: str, tensor: Tensor, *shape: int | str) -> None:
    """Validate a tensor's shape. A string in ``shape`` names an axis of any length."""
    check_tensor(name, tensor)
    sizes = zip(tensor.shape, shape, strict=False)
    if tensor.ndim != len(shape) or any(not isinstance(right, str) and size != right for size, right in sizes):
        raise ValueError(f"{name} must have shape ({', '.join(map(str, shape))}), got {tuple(tensor.shape)}")


def check_floats(name: str, tensor: Tensor, *shape: int | str) -> None:
    check_shape(name, tensor, *shape)
    if not tensor.is_floating_point():
        raise TypeError(f"{name} must have a floating-point dtype, got {tensor.dtype}")


def check_integers(name: str, tensor: Tensor, *shape: int | str) -> None:
    check_shape(name, tensor, *shape)
    if tensor.is_floating_point():
        raise TypeError(f"{name} must have an integer dtype, got {tensor.dtype}")


def divisor(name: str, value: int, total: int, of: str = "channels") -> int:
    number = integer(name, value, 1)
    if total % number:
        raise ValueError(f"{name} must divide the {total} {of}, got {number}")
    return number
