"""The zoo's search for missing operators. Each test takes one away, as fastgeom supplies most."""

import importlib
import sys

import mmcv.ops
import mmdet
import pytest
import zoo
from mmengine import Config
from zoo_operators import MissingOperatorError, checked_build, missing_operators, named_by

from helpers import image_scene


def placeholder(name):
    """Return the function that stands for an operator that fastgeom lacks."""
    return sys.modules["mmcv._ext"].__getattr__(name)


def take_away(monkeypatch, module, name):
    monkeypatch.setattr(importlib.import_module(module), name, placeholder(name.lstrip("_")))


def settings_with(**model):
    return Config({"default_scope": "mmdet", "model": model})


@pytest.mark.parametrize(
    ("layer", "module", "function", "operator"),
    [
        ("MMSyncBN", "mmcv._ext", "sync_bn_backward_data", "sync_bn"),
        ("DeformRoIPoolPack", "mmcv.ops.deform_roi_pool", "deform_roi_pool", "deform_roi_pool"),
        ("carafe", "mmcv.ops.carafe", "carafe", "carafe"),
        ("DCNv2", "mmcv.ops.modulated_deform_conv", "modulated_deform_conv2d", "modulated_deform_conv2d"),
        ("ScoreHLRSampler", "mmdet.models.task_modules.samplers.score_hlr_sampler", "nms_match", "nms_match"),
        ("mmdet.FocalLoss", "mmdet.models.losses.focal_loss", "_sigmoid_focal_loss", "sigmoid_focal_loss"),
    ],
)
def test_a_type_string_leads_to_its_operator(monkeypatch, layer, module, function, operator):
    settings = settings_with(parts=[{"type": layer}])
    assert missing_operators(named_by(settings)) == []
    take_away(monkeypatch, module, function)
    assert missing_operators(named_by(settings)) == [operator]


def test_a_layer_that_only_the_built_model_has_and_only_cuda_would_stop(monkeypatch):
    settings = settings_with(type="MSDeformAttnPixelDecoder", encoder={"num_layers": 1})
    settings.model.encoder.layer_cfg = {"self_attn_cfg": {"num_levels": 3}}
    checked_build(settings)
    function = mmcv.ops.multi_scale_deform_attn.MultiScaleDeformableAttnFunction
    monkeypatch.setattr(function, "apply", placeholder("ms_deform_attn_forward"))
    assert missing_operators(named_by(settings)) == []
    with pytest.raises(MissingOperatorError, match=r"compiled ms_deform_attn$"):
        checked_build(settings)


def test_a_class_that_is_only_mentioned_does_not_count(monkeypatch):
    take_away(monkeypatch, "mmcv.ops.carafe", "carafe")
    assert missing_operators(named_by(settings_with(type="FCNMaskHead"))) == []  # CARAFE is one of its options


def test_the_table_names_the_operator(monkeypatch, tmp_path):
    config = "centernet/centernet_r18-dcnv2_8xb16-crop512-140e_coco.py"
    assert zoo.outcome(mmdet, image_scene, config, is_verbose=True) == (None, None)
    take_away(monkeypatch, "mmcv.ops.modulated_deform_conv", "modulated_deform_conv2d")
    outcomes = {config: zoo.outcome(mmdet, image_scene, config, is_verbose=False)}
    zoo.write_table(tmp_path / "table.csv", outcomes, keeps_others=False)
    assert "centernet,1,0,0,needs mmcv's compiled modulated_deform_conv2d\n" in (tmp_path / "table.csv").read_text()
