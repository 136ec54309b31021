"""Score a detector on a whole data set, in one call on flat arrays."""

from fastgeom.metrics._evaluate import evaluate
from fastgeom.metrics._hmean import HMean, hmean
from fastgeom.metrics._report import Curve, Report

__all__ = ["Curve", "HMean", "Report", "evaluate", "hmean"]
