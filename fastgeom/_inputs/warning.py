"""Warnings about input that is valid, but is probably not what was meant."""

import inspect
import warnings


def warn(message: str) -> None:
    """Point at the user's own line, however many of our functions and PyTorch's lie between."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").partition(".")[0] in ("fastgeom", "torch"):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)
