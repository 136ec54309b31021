"""The published MMDetection3D, on mmcv-lite."""

from functools import partial
from pathlib import Path

import mmdet3d
import numpy as np
import pytest
import torch
from mmdet3d.evaluation import kitti_eval
from mmdet3d.evaluation.functional.kitti_utils.eval import d3_box_overlap
from mmdet3d.models.layers import box3d_multiclass_nms
from mmdet3d.models.losses import RotatedIoU3DLoss
from mmdet3d.registry import MODELS
from mmdet3d.structures import (
    CameraInstance3DBoxes,
    DepthInstance3DBoxes,
    Det3DDataSample,
    LiDARInstance3DBoxes,
    xywhr2xyxyr,
)
from mmdet3d.utils import register_all_modules
from mmengine import Config, ConfigDict

import fastgeom
from helpers import client_models, lidar_scene, oracles, scenes
from helpers.client_inspection import our_calls


def solids(rng, count, span=100):
    return scenes.boxes_3d(rng, count, span).astype(np.float32).astype(float)


@pytest.mark.parametrize("structure", [LiDARInstance3DBoxes, DepthInstance3DBoxes])
def test_box_structures(rng, structure):
    rows, points = solids(rng, 30), torch.tensor(scenes.cloud(rng, 2000)).float()
    boxes = structure(rows)
    for mode in ("iou", "iof"):
        expected = oracles.shapely_overlap(rows, rows[:9], mode)
        np.testing.assert_allclose(structure.overlaps(boxes, boxes[:9], mode), expected, atol=1e-5)
    inside = oracles.scipy_inside(points.double().numpy(), rows)
    assert inside.any()
    np.testing.assert_array_equal(boxes.points_in_boxes_all(points), inside)
    np.testing.assert_array_equal(boxes.points_in_boxes_part(points), np.where(inside.any(1), inside.argmax(1), -1))
    assert boxes[:0].points_in_boxes_part(points).eq(-1).all()


@pytest.mark.parametrize("is_rotated", [True, False])
def test_multi_class_nms(rng, is_rotated):
    rows, scores = solids(rng, 80), torch.tensor(rng.random((80, 3))).float()  # the last class is the background
    boxes, config = LiDARInstance3DBoxes(rows), ConfigDict(use_rotate_nms=is_rotated, nms_thr=0.2)
    kept, _, labels = box3d_multiclass_nms(boxes.tensor, xywhr2xyxyr(boxes.bev), scores, 0.1, 500, config)
    flat = scenes.footprints(rows) * [1, 1, 1, 1, is_rotated]
    overlaps = oracles.shapely_overlap(flat, flat, "iou")
    for label in range(2):
        expected = []
        for row in scores[:, label].argsort(descending=True).tolist():
            if scores[row, label] > 0.1 and np.all(overlaps[row, expected] <= 0.2):
                expected.append(row)
        np.testing.assert_array_equal(kept[labels == label], rows[expected])


def test_the_rotated_iou_loss_trains(rng):
    target = solids(rng, 20)
    start = target + rng.normal(0, [1, 1, 0.1, 1, 1, 0.1, 0.1], target.shape)
    boxes, loss = torch.tensor(start, requires_grad=True), RotatedIoU3DLoss(reduction="none")
    truth = torch.tensor(scenes.centred(target))
    expected = 1 - oracles.shapely_overlap(start, target, "iou").diagonal()
    np.testing.assert_allclose(loss(torch.tensor(scenes.centred(start)), truth), expected, atol=1e-9)
    optimiser = torch.optim.Adam([boxes], 0.1)
    for _ in range(300):
        optimiser.zero_grad()
        loss(boxes, torch.tensor(target)).sum().backward()
        optimiser.step()
        optimiser.param_groups[0]["lr"] *= 0.98
    assert loss(boxes, torch.tensor(target)).median() < 0.01


def test_the_kitti_evaluator_turns_boxes_as_the_structures_do(rng):
    camera = fastgeom.box_convert(solids(rng, 30), "lidar", "camera")
    expected = CameraInstance3DBoxes.overlaps(CameraInstance3DBoxes(camera), CameraInstance3DBoxes(camera))
    np.testing.assert_allclose(d3_box_overlap(camera, camera), expected, atol=1e-5)


def test_kitti_labels_score_100_against_themselves(rng):
    labels = [scenes.kitti_labels(rng) for _ in range(20)]
    scores = kitti_eval(labels, labels, ["Car", "Pedestrian"], ["bbox", "bev", "3d"])[1]
    assert {"KITTI/Car_3D_AP40_moderate_strict", "KITTI/Pedestrian_BEV_AP11_hard_loose"} <= set(scores)
    np.testing.assert_allclose(list(scores.values()), 100)


def test_imvoxelnet_predicts():
    register_all_modules()
    torch.manual_seed(0)
    path = Path(mmdet3d.__file__).parent / ".mim/configs/imvoxelnet/imvoxelnet_2xb4_sunrgbd-3d-10class.py"
    model = MODELS.build(Config.fromfile(path).model).eval()
    camera = np.float32([[100, 0, 64, 0], [0, 100, 64, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
    sample = Det3DDataSample(
        metainfo={"box_type_3d": DepthInstance3DBoxes, "depth2img": camera, "img_shape": (128, 128)}
    )
    with torch.no_grad():
        (result,) = model.test_step({"inputs": {"img": [torch.rand(3, 128, 128) * 255]}, "data_samples": [sample]})
    found = result.pred_instances_3d
    flat, labels = found.bboxes_3d.bev.double().numpy(), found.labels_3d.numpy()
    assert len(flat) > 1
    overlaps = oracles.shapely_overlap(flat, flat) * (labels[:, None] == labels)
    assert np.triu(overlaps, 1).max() <= model.bbox_head.test_cfg.iou_thr + 1e-6


def test_pointpillars_learns_a_sweep():
    settings = lidar_scene.small_pointpillars(mmdet3d)
    model, batch = client_models.build(settings), partial(lidar_scene.batch, settings, count=2048)
    client_models.learn(model, batch, 60, 3e-3)
    found = client_models.predict(model, batch()).pred_instances_3d
    best = found.bboxes_3d.tensor[found.scores_3d.argsort(descending=True)[:3]].double().numpy()
    assert np.all(oracles.shapely_overlap(lidar_scene.CARS.astype(float), best).max(axis=1) > 0.5)


@pytest.mark.parametrize(
    ("config", "operators"),
    [
        ("centerpoint/centerpoint_pillar02_second_secfpn_8xb4-cyclic-20e_nus-3d.py", "voxelization"),
        ("votenet/votenet_8xb16_sunrgbd-3d.py", "furthest_point_sample ball_query grouping_operation three_nn"),
    ],
)
def test_a_training_step(config, operators):
    settings = lidar_scene.fitted(mmdet3d, config)
    with our_calls() as called:
        _, gradients = client_models.train_once(client_models.build(settings), lidar_scene.batch(settings))
    assert set(operators.split()) <= called
    assert next(iter(gradients.values())).any()  # of the first layer
