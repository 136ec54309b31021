"""Sparse convolution in MMDetection3D and in mmcv's own layers, with no spconv."""

import importlib
from functools import partial

import mmcv.ops
import mmdet3d
import numpy as np
import pytest
import torch

from helpers import client_models, lidar_scene, oracles

dense = torch.nn.functional


def test_second_learns_a_sweep():
    settings = lidar_scene.fitted(mmdet3d, "second/second_hv_secfpn_8xb6-80e_kitti-3d-car.py")
    parts = settings.model
    parts.data_preprocessor.voxel_layer.update(point_cloud_range=[0, -9.6, -3, 19.2, 9.6, 1], voxel_size=[0.1] * 3)
    parts.middle_encoder.sparse_shape = [41, 192, 192]
    parts.bbox_head.anchor_generator.ranges = [[0, -9.6, -1.78, 19.2, 9.6, -1.78]]
    parts.backbone.layer_nums = [1, 1]
    parts.train_cfg.assigner.update(pos_iou_thr=0.5, neg_iou_thr=0.35, min_pos_iou=0.2)  # for the coarser anchors
    model, batch = client_models.build(settings), partial(lidar_scene.batch, settings, count=1024)
    first = model.middle_encoder.conv_input[0]
    before = first.weight.detach().clone()
    client_models.learn(model, batch, 60, 3e-3)
    found = client_models.predict(model, batch()).pred_instances_3d
    best = found.bboxes_3d.tensor[found.scores_3d.argsort(descending=True)[:3]].double().numpy()
    assert np.all(oracles.shapely_overlap(lidar_scene.CARS.astype(float), best).max(axis=1) > 0.5)
    assert type(first).__module__ == "fastgeom.compat.spconv"
    assert (first.weight - before).abs().mean() > 1e-3


def scene(rng):
    indices = torch.tensor(rng.permutation(np.argwhere(rng.random((2, 6, 8, 10)) < 0.3))).int()
    return mmcv.ops.SparseConvTensor(torch.randn(len(indices), 3, requires_grad=True), indices, np.array([6, 8, 10]), 2)


def filters(layer):
    return layer.weight.permute(4, 3, 0, 1, 2)


def test_mmcvs_layers_keep_their_own_weights(rng):
    given = scene(rng)
    layers = (
        mmcv.ops.SubMConv3d(3, 4, (1, 3, 3)),
        mmcv.ops.SparseConv3d(4, 5, 2, 2, bias=False, indice_key="down"),
        mmcv.ops.SparseInverseConv3d(5, 2, 2, "down"),
        mmcv.ops.SparseMaxPool3d(2, 2),
    )
    result, is_active = mmcv.ops.SparseSequential(*layers)(given).dense(), given.dense()[:, :1] != 0
    expected = dense.conv3d(given.dense(), filters(layers[0]), layers[0].bias, padding="same") * is_active
    expected = dense.conv3d(expected, filters(layers[1]), stride=2)
    expected = dense.conv_transpose3d(expected, filters(layers[2]).transpose(0, 1), layers[2].bias, 2) * is_active
    expected, leaves = dense.max_pool3d(expected.relu(), 2), [given.features, *(one.weight for one in layers[:3])]
    torch.testing.assert_close(
        *[(one, *torch.autograd.grad(one.sum(), leaves)) for one in (result, expected)], rtol=1e-4, atol=1e-4
    )


@pytest.mark.parametrize("kernel", [(3, 1, 3), 3])
def test_in_mmcv_a_key_decides_the_kernel_as_cylinder3d_needs(rng, kernel):
    given, second = scene(rng), mmcv.ops.SubMConv3d(3, 4, kernel, bias=False, indice_key="a")
    mmcv.ops.SubMConv3d(3, 4, (1, 3, 3), indice_key="a")(given)
    weight = second.weight.flatten(0, 2)[:9].view(1, 3, 3, 3, 4).permute(4, 3, 0, 1, 2)
    expected = dense.conv3d(given.dense(), weight, padding="same") * (given.dense()[:, :1] != 0)
    torch.testing.assert_close(second(given).dense(), expected)


def test_bevfusions_compiled_modules_in_any_package(tmp_path, monkeypatch):
    for folder in ("bev_pool", "voxel"):
        (tmp_path / "my_project/bevfusion/ops" / folder).mkdir(parents=True)
    monkeypatch.syspath_prepend(tmp_path)
    assert callable(importlib.import_module("my_project.bevfusion.ops.bev_pool.bev_pool_ext").bev_pool_forward)
    layer = importlib.import_module("my_project.bevfusion.ops.voxel.voxel_layer")
    points, grid = torch.tensor([[2.5, 1.5, 0.5], [9, 9, 9]]), ([1, 1, 1], [0, 0, 0, 4, 4, 4])
    voxels, cells, counts = torch.zeros(2, 1, 3), torch.zeros(2, 3).int(), torch.zeros(2).int()
    assert layer.hard_voxelize(points, voxels, cells, counts, *grid, 1, 2, 3, True) == 1
    assert (voxels[0].tolist(), cells[0].tolist(), counts.tolist()) == ([[2.5, 1.5, 0.5]], [2, 1, 0], [1, 0])
    layer.dynamic_voxelize(points, cells, *grid, 3)
    assert cells.tolist() == [[2, 1, 0], [-1] * 3]
