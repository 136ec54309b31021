"""Score a detector: on a whole data set in one call, or one image at a time."""

from fastgeom.metrics._evaluate import evaluate
from fastgeom.metrics._evaluator import Evaluator
from fastgeom.metrics._hmean import HMean, hmean
from fastgeom.metrics._lidar.kitti import KittiReport, evaluate_kitti
from fastgeom.metrics._lidar.nuscenes import NuScenesReport, evaluate_nuscenes
from fastgeom.metrics._lidar.waymo import WaymoReport, evaluate_waymo
from fastgeom.metrics._report import Curve, Report

__all__ = [
    "Curve",
    "Evaluator",
    "HMean",
    "KittiReport",
    "NuScenesReport",
    "Report",
    "WaymoReport",
    "evaluate",
    "evaluate_kitti",
    "evaluate_nuscenes",
    "evaluate_waymo",
    "hmean",
]
