"""Whole detectors through the CUDA kernels, in the emulator: the loss and every gradient must be the CPU's."""

import copy
from functools import partial
from unittest import mock

import mmcv.ops.multi_scale_deform_attn as attention
import mmdet
import mmdet3d
import mmrotate
import pytest
import torch

from helpers import aerial_scene, client_models, image_scene, lidar_scene
from helpers.emulated_cuda import emulated_cuda


def loss_and_gradients(model, batch):
    model = copy.deepcopy(model).train()
    torch.manual_seed(0)  # for the samplers, and dropout
    total, losses = model.parse_losses(model._run_forward(model.data_preprocessor(batch(), True), mode="loss"))
    total.backward()
    return losses, {name: one.grad for name, one in model.named_parameters() if one.grad is not None}


def assert_alike(results, expected):
    """Gradients are compared by their norm: where a ReLU's input is near 0, rounding changes a few entries."""
    torch.testing.assert_close(results[0], expected[0], rtol=1e-4, atol=1e-6)
    assert results[1].keys() == expected[1].keys()
    noise = 1e-5 * max(one.norm() for one in expected[1].values())
    assert noise > 0
    for name, right in expected[1].items():
        assert (results[1][name] - right).norm() <= 2e-3 * right.norm() + noise, name


def compare(model, batch, kernels):
    expected = loss_and_gradients(model, batch)
    with emulated_cuda() as launches:
        assert_alike(loss_and_gradients(model, batch), expected)
    assert set(kernels.split()) <= {launch.kernel for launch in launches}
    return expected[0]


@pytest.mark.parametrize(
    ("config", "kernels"),
    [
        ("oriented_rcnn/oriented-rcnn-le90_r50_fpn_1x_dota.py", "pool_bins spread_bins measure_pairs settle"),
        ("s2anet/s2anet-le135_r50_fpn_1x_dota.py", "sample_points spread_points measure_pairs"),
    ],
)
def test_a_rotated_detector(config, kernels):
    settings = aerial_scene.narrowed(aerial_scene.fitted(mmrotate, config))
    compare(client_models.build(settings), partial(aerial_scene.batch, settings), kernels)


def test_pointpillars():
    settings = lidar_scene.small_pointpillars(mmdet3d)
    compare(client_models.build(settings), partial(lidar_scene.batch, settings, count=2048), "fill_voxels")


def test_pointrcnn():
    settings = lidar_scene.fitted(mmdet3d, "point_rcnn/point-rcnn_8xb2_kitti-3d-3class.py")
    parts = settings.model
    parts.backbone.num_points, parts.roi_head.bbox_head.num_points = (128, 64, 32, 16), (16, 8, -1)
    parts.roi_head.bbox_roi_extractor.roi_layer.num_sampled_points = 32
    kernels = "sample_farthest fill_balls find_nearest fill_boxes find_boxes settle"
    compare(client_models.build(settings, 8), partial(lidar_scene.batch, settings, count=512), kernels)


def test_deformable_detr_takes_mmcvs_cuda_branch(monkeypatch):
    """The expected values come from mmcv's own tensor code."""
    settings = image_scene.fitted(mmdet, "deformable_detr/deformable-detr_r50_16xb2-50e_coco.py")
    settings.model.backbone.update(base_channels=8, norm_eval=False)
    settings.model.neck.in_channels = [64, 128, 256]
    settings.model.encoder.num_layers = settings.model.decoder.num_layers = 1
    model, batch, name = (
        client_models.build(settings),
        partial(image_scene.batch, settings),
        "multi_scale_deformable_attn_pytorch",
    )
    for layer in model.modules():
        if isinstance(layer, attention.MultiScaleDeformableAttention):  # they start on pixels' centres, at a kink
            torch.nn.init.normal_(layer.sampling_offsets.weight, std=0.05)
    on_a_cpu = loss_and_gradients(model, batch)
    monkeypatch.setattr(attention, name, getattr(attention, name).__wrapped__)
    expected = loss_and_gradients(model, batch)
    assert_alike(on_a_cpu, expected)

    def as_on_a_gpu(*arguments, forward=attention.MultiScaleDeformableAttention.forward, **options):
        with mock.patch.object(torch.Tensor, "is_cuda", True, create=True):
            return forward(*arguments, **options)

    monkeypatch.delattr(attention, name)
    monkeypatch.setattr(attention, "IS_CUDA_AVAILABLE", True)
    monkeypatch.setattr(attention.MultiScaleDeformableAttention, "forward", as_on_a_gpu)
    with emulated_cuda() as launches:
        assert_alike(loss_and_gradients(model, batch), expected)
    assert [launch.kernel for launch in launches] == ["sample_points"] * 2 + ["spread_points"] * 2
