"""Score a detector: on a whole data set in one call, or one image at a time."""

from fastgeom.metrics._evaluate import evaluate
from fastgeom.metrics._evaluator import Evaluator
from fastgeom.metrics._hmean import HMean, hmean
from fastgeom.metrics._report import Curve, Report

__all__ = ["Curve", "Evaluator", "HMean", "Report", "evaluate", "hmean"]
