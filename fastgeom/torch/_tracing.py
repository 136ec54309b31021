"""Detect whether a call is being compiled, traced, exported or tracked by autograd."""

import functools
from collections.abc import Callable
from typing import Any, Final

import torch
from torch import Tensor
from torch.autograd import forward_ad

# Before PyTorch 2.4 the operators are for eager mode only.
CAN_COMPILE: Final = hasattr(torch.library, "register_fake")


is_compiling: Final[Callable[[], bool]] = torch.compiler.is_compiling if CAN_COMPILE else lambda: False


def untraced(function: Callable[..., Any]) -> Callable[..., Any]:
    """Hide a function from ``torch.compile``, which would otherwise trace its NumPy code after a graph break."""

    @functools.wraps(function)
    def call(*arguments: Any, **options: Any) -> Any:
        return (torch.compiler.disable(function) if is_compiling() else function)(*arguments, **options)

    return call


def is_tracing() -> bool:
    """Whether ``torch.jit.trace`` is active. It freezes any branch on a shape, and warns about it."""
    return torch._C._get_tracing_state() is not None  # as torch.jit.is_tracing, in less time


_is_exporting: Final = getattr(getattr(torch, "compiler", None), "is_exporting", is_compiling)  # from PyTorch 2.7


def is_recorded() -> bool:
    """Whether the call goes into a graph that may be saved, and run on other tensors."""
    return is_tracing() or (is_compiling() and _is_exporting())


def _are_plain(first: Any, second: Any) -> bool:
    return not is_compiling() and type(first) is Tensor and type(second) is Tensor


def _is_unobserved(first: Tensor, second: Tensor) -> bool:
    return (
        not torch._C._get_tracing_state()
        and not torch._C._len_torch_dispatch_stack()
        and not torch._C._autograd._profiler_enabled()
        and not torch._C._are_functorch_transforms_active()
        and not torch.overrides.has_torch_function_variadic(first, second)
    )


def may_skip_dispatch(first: Any, second: Any) -> bool:
    """Whether to skip the dispatcher's 10 µs: true for plain CPU tensors with no tracing, transform or profiler."""
    return _are_plain(first, second) and first.is_cpu and second.is_cpu and _is_unobserved(first, second)


def may_launch_directly(first: Tensor, second: Tensor) -> bool:
    """The same for plain CUDA tensors that need no gradient. A kernel would miss the sign of a negated view."""
    return (
        _are_plain(first, second)
        and first.is_cuda
        and not (first.is_neg() or second.is_neg() or needs_gradient(first, second))
        and _is_unobserved(first, second)
    )


def is_forward_mode() -> bool:
    """Whether forward-mode AD is active, which ``requires_grad`` does not show."""
    return forward_ad._current_level >= 0


def needs_gradient(first: Tensor, second: Tensor) -> bool:
    return is_forward_mode() or ((first.requires_grad or second.requires_grad) and torch.is_grad_enabled())


def may_need_gradient(first: Tensor, second: Tensor) -> bool:
    """Whether a gradient is needed now, or may be later: a recorded graph can be trained whatever its example was."""
    return needs_gradient(first, second) or is_recorded()
