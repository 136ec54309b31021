"""Score a detector on a whole data set, in one call on flat arrays."""

from fastgeom.metrics._evaluate import evaluate
from fastgeom.metrics._hmean import hmean
from fastgeom.metrics._report import Report

__all__ = ["Report", "evaluate", "hmean"]
