"""Registration with ``torch.library``.

Each operator has a real implementation, and a fake one that gives only the shapes and dtypes of the results. Saved
models hold the operators' names and arguments, so an existing schema may only gain arguments that have defaults.
"""

from collections.abc import Callable
from typing import Any, Final

import torch
from torch.autograd import forward_ad

# Before PyTorch 2.4 the operators are for eager mode only.
CAN_COMPILE: Final = hasattr(torch.library, "register_fake")

# The low-level interface, as `custom_op` would triple the time of a small call.
_LIBRARY: Final = torch.library.Library("fastgeom", "DEF")
# A CUDA graph cannot capture a copy to the host.
_TAGS: Final = {"tags": (torch.Tag.cudagraph_unsafe,)} if hasattr(torch.Tag, "cudagraph_unsafe") else {}


def define(schema: str, real: Callable[..., Any], fake: Callable[..., Any], is_detached: bool = True) -> Any:
    name = _LIBRARY.define(schema, **_TAGS)

    def untraced(*arguments: Any) -> Any:
        # After a graph break the compiler would follow the call in here, and read NumPy's steps as tensor code.
        return torch.compiler.disable(real)(*arguments) if is_compiling() else real(*arguments)

    _LIBRARY.impl(name, untraced, "CompositeExplicitAutograd")
    operator = getattr(torch.ops.fastgeom, name).default

    def without_autocast(*arguments: Any) -> Any:
        with torch.autocast("cpu", enabled=False):  # under it, `cat` refuses the other half dtype
            return operator(*arguments)

    if is_detached:
        _LIBRARY.impl(name, without_autocast, "AutocastCPU")
    if CAN_COMPILE:
        torch.library.register_fake(operator, fake, lib=_LIBRARY)
    if is_detached and hasattr(torch.library, "fallthrough_kernel"):  # PyTorch 2.0 falls through by itself
        _LIBRARY.impl(name, torch.library.fallthrough_kernel, "Autograd")
    return operator


def with_backward(
    operator: Any, setup_context: Callable[..., None], backward: Callable[..., Any]
) -> Callable[..., Any]:
    """Return a call of the operator that has this backward pass, also before PyTorch 2.4 and in ``torch.func``."""
    if CAN_COMPILE:
        torch.library.register_autograd(operator, backward, setup_context=setup_context)
    steps = {"forward": lambda *arguments: operator(*arguments), "setup_context": setup_context, "backward": backward}
    members = {name: staticmethod(step) for name, step in steps.items()} | {"generate_vmap_rule": True}
    function: Any = type(operator.__name__.partition(".")[0], (torch.autograd.Function,), members)

    def call(*arguments: Any) -> Any:
        return (operator if is_compiling() or is_recorded() else function.apply)(*arguments)

    return call


def is_compiling() -> bool:
    return CAN_COMPILE and torch.compiler.is_compiling()


def may_skip_dispatch(first: Any, second: Any) -> bool:
    """Whether these are plain CPU tensors that nothing traces, transforms or watches. The dispatcher takes 10 µs."""
    return (
        not is_compiling()
        and type(first) is type(second) is torch.Tensor
        and first.is_cpu
        and second.is_cpu
        and not torch._C._get_tracing_state()
        and not torch._C._len_torch_dispatch_stack()
        and not torch._C._autograd._profiler_enabled()
        and not torch._C._are_functorch_transforms_active()
        and not torch.overrides.has_torch_function_variadic(first, second)
    )


_is_exporting: Final = getattr(getattr(torch, "compiler", None), "is_exporting", is_compiling)  # from PyTorch 2.7


def is_recorded() -> bool:
    """Whether the call goes into a graph that may be saved, and run on other tensors."""
    return bool(torch.jit.is_tracing() or (is_compiling() and _is_exporting()))  # type: ignore[attr-defined, no-untyped-call]


def needs_gradient(first: torch.Tensor, second: torch.Tensor) -> bool:
    """Forward mode marks no tensor. It gets a Function too, which then refuses it."""
    is_forward_mode = forward_ad._current_level >= 0
    return is_forward_mode or ((first.requires_grad or second.requires_grad) and torch.is_grad_enabled())


def may_need_gradient(first: torch.Tensor, second: torch.Tensor) -> bool:
    """A recorded graph may be trained, whatever its example was."""
    return needs_gradient(first, second) or is_recorded()
