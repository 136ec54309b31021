"""The one way to define an operator.

Saved models hold the operators' names and arguments, so an existing schema may only gain arguments that have defaults.
The dispatcher leaves out last arguments that equal those, so each implementation repeats them.
"""

import inspect
from collections.abc import Callable
from typing import Any, Final, NamedTuple

import torch
from torch import Tensor

from fastgeom.torch._cuda.route import Cuda, may_be_on, routed
from fastgeom.torch._tracing import (
    CAN_COMPILE,
    is_compiling,
    is_forward_mode,
    is_recorded,
    may_launch_directly,
    may_skip_dispatch,
    untraced,
)

# The low-level interface, as `custom_op` would triple the time of a small call.
_LIBRARY: Final = torch.library.Library("fastgeom", "DEF")
_NOT_IN_CUDA_GRAPHS: Final = {"tags": (torch.Tag.cudagraph_unsafe,)} if hasattr(torch.Tag, "cudagraph_unsafe") else {}
#: What the dispatcher calls for CUDA tensors, by operator.
ON_CUDA: Final[dict[str, Callable[..., Any]]] = {}


class Backward(NamedTuple):
    """The ``setup_context`` and ``backward`` of an autograd Function."""

    save: Callable[..., None]
    run: Callable[..., Any]


def define(
    schema: str,
    fake: Callable[..., Any],
    default: Callable[..., Any],
    cuda: Cuda | None = None,
    backward: Backward | None = None,
) -> Any:
    """Register an operator, and return the function that calls it.

    ``fake`` gives only the shapes and dtypes of the results. ``default`` serves every device that has no kernel of its
    own, mostly through the host. With no ``backward``, the results are detached.
    """
    stays_on_device = cuda is not None and not cuda.waits and may_be_on()
    name = _LIBRARY.define(schema, **({} if stays_on_device else _NOT_IN_CUDA_GRAPHS))
    _LIBRARY.impl(name, untraced(default), "CompositeExplicitAutograd")
    operator = getattr(torch.ops.fastgeom, name).default
    if cuda is not None:
        on_cuda = routed(name, cuda, default)
        ON_CUDA[name] = untraced(on_cuda)
        _LIBRARY.impl(name, ON_CUDA[name], "CUDA")
    if CAN_COMPILE:
        torch.library.register_fake(operator, fake, lib=_LIBRARY)
    call = _detached(name, operator) if backward is None else _with_backward(name, operator, backward)
    if cuda is None or (cuda.waits and not cuda.is_brief):
        return call

    def shortest_call(*arguments: Any) -> Any:
        first = arguments[0]
        second = arguments[1] if len(arguments) > 1 and isinstance(arguments[1], Tensor) else first
        if cuda.is_brief and may_launch_directly(first, second):
            return on_cuda(*arguments)
        if cuda.waits:
            return call(*arguments)
        if backward is None and may_skip_dispatch(first, second):
            return default(*arguments)
        if is_compiling() and first.device.type == "cuda" and not is_recorded() and not cuda.serves(arguments):
            return _with_visible_copies(call, arguments)
        return call(*arguments)

    return shortest_call


def define_composite(schema: str, function: Callable[..., Any]) -> None:
    """Register an operator that is made of others, and takes its shapes, devices and gradients from them."""
    _LIBRARY.impl(_LIBRARY.define(schema), function, "CompositeImplicitAutograd")


def _detached(name: str, operator: Any) -> Any:
    def without_autocast(*arguments: Any) -> Any:
        with torch.autocast("cpu", enabled=False):  # under it, `cat` refuses the other half dtype
            return operator(*arguments)

    _LIBRARY.impl(name, without_autocast, "AutocastCPU")
    if hasattr(torch.library, "fallthrough_kernel"):  # PyTorch 2.0 falls through by itself
        _LIBRARY.impl(name, torch.library.fallthrough_kernel, "Autograd")
    return operator


def _with_visible_copies(call: Any, arguments: tuple[Any, ...]) -> Any:
    """Where there is no kernel for a call, a compiler must see its copies, or it would put them in a CUDA graph."""
    device, results = arguments[0].device, call(*(one.cpu() if isinstance(one, Tensor) else one for one in arguments))
    return results.to(device) if isinstance(results, Tensor) else tuple(one.to(device) for one in results)


def _with_backward(name: str, operator: Any, backward: Backward) -> Callable[..., Any]:
    """A graph needs the operator's own backward pass. torch.func, and PyTorch before 2.4, need a Function."""
    if CAN_COMPILE:
        torch.library.register_autograd(operator, backward.run, setup_context=backward.save)

    def forward(*arguments: Any) -> Any:
        return operator(*arguments)

    # The compiler counts the parameters, to tell whether `forward` takes a context.
    parameters = [inspect.Parameter(one.name, inspect.Parameter.POSITIONAL_ONLY) for one in operator._schema.arguments]
    forward.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    steps = {"forward": forward, "setup_context": backward.save, "backward": backward.run}
    members = {step: staticmethod(function) for step, function in steps.items()} | {"generate_vmap_rule": True}
    function: Any = type(name, (torch.autograd.Function,), members)

    def call(*arguments: Any) -> Any:
        if torch._C._are_functorch_transforms_active():
            # Within torch.func.grad, the compiler sees that an input needs a gradient only in its views.
            return function.apply(*(one.view_as(one) if isinstance(one, Tensor) else one for one in arguments))
        # Forward mode gets the Function too, which refuses it.
        return (operator if CAN_COMPILE and not is_forward_mode() else function.apply)(*arguments)

    return call
