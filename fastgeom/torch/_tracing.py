"""What PyTorch is doing with a call: compiling it, recording it, or following it for a gradient."""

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
    """After a graph break the compiler would follow the call inside, and read NumPy's steps as tensor code."""

    @functools.wraps(function)
    def call(*arguments: Any, **options: Any) -> Any:
        return (torch.compiler.disable(function) if is_compiling() else function)(*arguments, **options)

    return call


def is_tracing() -> bool:
    """A trace takes any decision on a shape for a constant, and warns of it."""
    return torch._C._get_tracing_state() is not None  # as torch.jit.is_tracing, in less time


_is_exporting: Final = getattr(getattr(torch, "compiler", None), "is_exporting", is_compiling)  # from PyTorch 2.7


def is_recorded() -> bool:
    """Whether the call goes into a graph that may be saved, and run on other tensors."""
    return is_tracing() or (is_compiling() and _is_exporting())


def may_skip_dispatch(first: Any, second: Any) -> bool:
    """Whether these are plain CPU tensors that nothing traces, transforms or watches. The dispatcher takes 10 µs."""
    return (
        not is_compiling()
        and type(first) is Tensor
        and type(second) is Tensor
        and first.is_cpu
        and second.is_cpu
        and not torch._C._get_tracing_state()
        and not torch._C._len_torch_dispatch_stack()
        and not torch._C._autograd._profiler_enabled()
        and not torch._C._are_functorch_transforms_active()
        and not torch.overrides.has_torch_function_variadic(first, second)
    )


def is_forward_mode() -> bool:
    """It marks no tensor."""
    return forward_ad._current_level >= 0


def needs_gradient(first: Tensor, second: Tensor) -> bool:
    return is_forward_mode() or ((first.requires_grad or second.requires_grad) and torch.is_grad_enabled())


def may_need_gradient(first: Tensor, second: Tensor) -> bool:
    """A recorded graph may be trained, whatever its example was."""
    return needs_gradient(first, second) or is_recorded()
