"""Our nuScenes and KITTI scores beside nuscenes-devkit's, and those of the KITTI evaluator that MMDetection3D has."""

import importlib

import numpy as np
import pytest

from fastgeom.metrics import evaluate_kitti, evaluate_nuscenes
from helpers import benchmark_scenes as scenes


@pytest.mark.parametrize("seed", range(6))
def test_nuscenes(seed):
    rng = np.random.default_rng(seed)
    data = scenes.nuscenes(rng, 12, 25, 40, names=scenes.NUSCENES[seed % 3 :], reach=[8, 40][seed % 2])
    data["labels"][data["labels"] == "bicycle"] = "truck"  # a class with no detection
    data["truth_velocities"][data["truth_labels"] == "trailer"] = np.nan
    if seed >= 3:  # ties in the scores and the distances, scores of 0, and distances on the thresholds
        data["scores"] = data["scores"].round(1)
        for key in ("boxes", "truth"):
            data[key][:, :2] = (2 * data[key][:, :2]).round() / 2
    report = evaluate_nuscenes(**data)
    assert 0.02 < report.mean_ap < 0.9
    scenes.assert_equals_devkit(report, scenes.devkit_call(data)())


@pytest.mark.parametrize("seed", range(4))
def test_kitti(seed):
    data = scenes.kitti(np.random.default_rng(seed), 200, 8, 14, reach=[4, 20][seed % 2])
    data["scores"] = data["scores"].round(2) - 0.2 if seed >= 2 else data["scores"]
    reports = scenes.kitti_reports(evaluate_kitti, data)
    assert all(0 < one < 0.95 for one in reports[0].as_dict().values())
    evaluator = importlib.import_module("mmdet3d.evaluation.functional.kitti_utils.eval")
    scenes.assert_equals_kitti(reports, scenes.kitti_curves(evaluator, scenes.kitti_annotations(data)))
