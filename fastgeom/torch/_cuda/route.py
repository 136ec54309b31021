"""Whether a call on CUDA tensors runs its kernel, or goes through the host.

GPUs cannot be tested ahead of time, so each variant of an operator is compared with the CPU result on first use.
"""

import os
import warnings
from collections.abc import Callable, Hashable
from typing import Any, Final, NamedTuple

import torch
from torch import Tensor

from fastgeom._inputs.options import choice
from fastgeom.torch._cuda import nvrtc

_SWITCH: Final = {"0": False, "1": True}
_FLOATS: Final = {torch.float16, torch.bfloat16, torch.float32, torch.float64}
_DTYPES: Final = _FLOATS | {torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64}
_OPTION_TYPES: Final = {str, bool, int, float, type(None)}  # quicker to rule out than by isinstance
_PASSED: Final = ""
#: By operator, device and options: why its kernel is not used, or _PASSED.
_verdicts: dict[tuple[Any, ...], str] = {}


class Cuda(NamedTuple):
    """An operator's implementation for CUDA tensors. Each function takes the operator's arguments."""

    run: Callable[..., Any]
    #: It returns small CPU arguments with the same options.
    example: Callable[..., tuple[Any, ...]]
    #: Whether there is a kernel for this call.
    takes: Callable[..., bool] | None = None
    #: Whether it fetches a size from the device, which a CUDA graph cannot capture.
    waits: bool = False
    #: What else chooses the kernel, besides the options that are strings or flags.
    variant: Callable[..., Hashable] | None = None
    #: Whether the dispatcher would take much of a call's time. Its callers must then pass the schema's exact types.
    is_brief: bool = False

    def serves(self, arguments: tuple[Any, ...]) -> bool:
        device = arguments[0].device
        for one in arguments:
            if type(one) not in _OPTION_TYPES and isinstance(one, (Tensor, list)) and not _is_readable(one, device):
                return False
        return self.takes is None or self.takes(*arguments)


def why_off() -> str:
    """Return why CUDA kernels are disabled, or an empty string if they are enabled."""
    if not choice("FASTGEOM_GPU", os.environ.get("FASTGEOM_GPU") or "1", _SWITCH):
        return "FASTGEOM_GPU is 0"
    return "this PyTorch is for ROCm" if torch.version.hip else ""


def may_be_on() -> bool:
    """Whether CUDA kernels may be enabled. Unlike ``why_off``, it does not raise for an invalid setting."""
    return os.environ.get("FASTGEOM_GPU") != "0" and not torch.version.hip


def routed(name: str, cuda: Cuda, default: Callable[..., Any]) -> Callable[..., Any]:
    def call(*arguments: Any) -> Any:
        if why_off() or not cuda.serves(arguments):
            return default(*arguments)
        options = [one for one in arguments if type(one) is str or type(one) is bool]
        while options and options[-1] is False:  # the dispatcher drops last arguments that have their defaults
            options.pop()
        key = name, arguments[0].device, cuda.variant and cuda.variant(*arguments), *options
        verdict = _verdicts.get(key)
        if verdict is None:
            verdict = _first_use(key, cuda, default, arguments)
        return default(*arguments) if verdict else cuda.run(*arguments)

    return call


def _is_readable(value: Tensor | list[Any], device: torch.device) -> bool:
    """Whether a kernel can read an argument. Other devices and rare dtypes go through the CPU. A list holds labels."""
    if isinstance(value, Tensor):
        return value.device == device and value.dtype in _DTYPES
    parts = [one for one in value if isinstance(one, Tensor)]
    return all(one.device == device and (one.dtype in _DTYPES or one.dtype is torch.bool) for one in parts)


def _first_use(key: tuple[Any, ...], cuda: Cuda, default: Callable[..., Any], arguments: tuple[Any, ...]) -> str:
    name, device = key[:2]
    if device.type == "cuda" and torch.cuda.is_current_stream_capturing():  # the comparison would synchronise
        return _PASSED
    example = cuda.example(*arguments)
    expected = default(*example)
    try:
        results = cuda.run(*(_moved(one, device) for one in example))
        reason = _PASSED if _agree(results, expected) else "its result differs from the CPU's"
    except torch.cuda.OutOfMemoryError:
        raise
    except (AttributeError, OSError, RuntimeError) as error:  # the first, where a library lacks a function
        reason = str(error) or type(error).__name__
    has_warned = any(verdict for other, verdict in list(_verdicts.items()) if other[:2] == key[:2])
    _verdicts[key] = reason
    if reason and not has_warned:
        warnings.warn(f"fastgeom's {name} goes through the CPU on {device}, which is slower: {reason}", stacklevel=1)
    return reason


def _moved(value: Any, device: torch.device) -> Any:
    if isinstance(value, list):
        return [_moved(one, device) for one in value]
    return value.to(device) if isinstance(value, Tensor) else value


def _agree(result: Any, expected: Any) -> bool:
    if isinstance(expected, tuple):
        return all(map(_agree, result, expected))
    if result.shape != expected.shape or result.dtype != expected.dtype:
        return False
    # Features are compared in their own dtype, and a user may let matrix products round them to bfloat16.
    is_rounded = expected.is_floating_point() and expected.dtype != torch.float64 and expected.numel()
    tolerance = 0.02 * float(expected.abs().max()) if is_rounded else 1e-9
    return torch.allclose(result.cpu().double(), expected.double(), rtol=1e-9, atol=tolerance)


def describe() -> list[str]:
    """Return the route of CUDA tensors, and then a line for each operator that has been used."""
    lines = {
        f"{name} on {device}: {f'through the CPU ({verdict.splitlines()[0]})' if verdict else 'CUDA kernel'}": None
        for (name, device, *_), verdict in list(_verdicts.items())
    }
    if reason := why_off():
        return [f"through the CPU ({reason})"]
    try:
        remark = "" if torch.cuda.is_available() else " (but PyTorch finds no GPU)"
        return [f"CUDA kernels, compiled at first use by NVRTC {nvrtc.compiler().version}{remark}", *lines]
    except (AttributeError, OSError, RuntimeError) as error:
        return [f"through the CPU ({error})", *lines]
