"""Find the compiled operators of mmcv that a model can call and fastgeom does not supply, without running it.

A run on a CPU misses those that a layer calls only for CUDA tensors, so this reads the layers' bytecode instead.
"""

import dis
import importlib
import inspect
import re
import sys
from types import CodeType, FunctionType, ModuleType

import mmcv

from helpers.client_inspection import sections
from helpers.client_models import build

PACKAGES = ("mmcv", "mmdet", "mmrotate", "mmdet3d")


class MissingOperatorError(Exception):
    def __init__(self, names):
        super().__init__(f"needs mmcv's compiled {', '.join(names)}")


def named_by(settings):
    """Resolve a config's type strings. RoI layers and kinds of NMS are in no registry: clients look in mmcv.ops."""
    registries = importlib.import_module(f"{settings.default_scope}.registry")
    for section in sections(settings.model):
        if isinstance(name := section.get("type"), str):
            yield registries.MODELS.get(name) or registries.TASK_UTILS.get(name) or getattr(mmcv.ops, name, None)


def globals_used(code, namespace):
    """Yield each global that some code loads, and the attributes that it takes from modules and classes."""
    value = None
    for step in dis.get_instructions(code):
        if step.opname == "LOAD_GLOBAL":
            value = namespace.get(step.argval)
        elif step.opname in ("LOAD_ATTR", "LOAD_METHOD") and isinstance(value, ModuleType | type):
            value = getattr(value, step.argval, None)
        elif step.opname != "EXTENDED_ARG":
            value = None
        yield value
        if isinstance(step.argval, CodeType):
            yield from globals_used(step.argval, namespace)


def callees(item):
    """A class leads to its methods, and a function to the functions that it uses.

    A function does not lead to the classes that it mentions, as many are optional or only meant for `isinstance`.
    """
    if isinstance(item, type):
        found = [getattr(one, "__func__", one) for base in item.__mro__ for one in vars(base).values()]
    elif inspect.ismethod(item):  # the `apply` of an autograd Function, which fastgeom has not rebound
        return [item.__self__] if item.__name__ == "apply" else [item.__func__]
    elif isinstance(item, FunctionType) and hasattr(item, "__wrapped__"):
        found = [item.__wrapped__]
    elif isinstance(item, FunctionType) and item.__module__.partition(".")[0] in PACKAGES:
        found = globals_used(item.__code__, item.__globals__)
    else:
        return []
    return [one for one in found if isinstance(one, FunctionType) or inspect.ismethod(one)]


def missing_operators(items):
    """Return the names of the operators that these classes and functions can reach, and that only raise."""
    raising = sys.modules["mmcv._ext"].no_such_operator.__code__  # fastgeom's placeholders all share this code
    seen, pending = set(), set(items)
    while pending:
        seen |= pending
        pending = {callee for item in pending for callee in callees(item)} - seen
    names = {item.__name__ for item in seen if getattr(item, "__code__", None) is raising}
    return sorted({re.sub(r"_(forward|backward).*", "", name) for name in names})


def checked_build(settings):
    """Build a model, unless its config or its layers need a missing operator."""
    items = list(named_by(settings))  # these include samplers, and layers that building replaces
    try:
        model = build(settings)
        items += map(type, model.modules())
    finally:
        if names := missing_operators(items):
            raise MissingOperatorError(names)
    return model
