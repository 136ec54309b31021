"""Detection metrics: VOC and COCO mAP, ICDAR's H-mean, and the KITTI, nuScenes and Waymo scores."""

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
