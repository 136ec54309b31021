"""Build a config of mmrotate 0.x with random weights, and run it on one small image of two rotated objects."""

import logging

import cv2
import numpy as np
import torch
from mmcv import Config
from mmrotate.core import poly2obb
from mmrotate.models import build_detector

from helpers import oracles, scenes
from helpers.client_inspection import our_calls, sections

SIZE = 128
OBJECTS = np.array([[40, 44, 56, 22, 0.5], [88, 86, 44, 26, -0.9]])
CORNERS = scenes.corners(OBJECTS)
METAS = [{"img_shape": (SIZE, SIZE, 3), "pad_shape": (SIZE, SIZE, 3), "scale_factor": np.ones(4, np.float32)}]


def image():
    pixels = np.full((SIZE, SIZE, 3), 40, np.uint8)
    for quad, colour in zip(CORNERS, [(250, 80, 80), (80, 250, 80)], strict=True):
        cv2.fillConvexPoly(pixels, quad.reshape(4, 2).round().astype(np.int32), colour)
    return pixels


def settings_of(config):
    """Read a config so that it downloads no weights, takes few RoIs, and drops no detection for its score."""
    settings = Config.fromfile(config)
    settings.model.backbone.pop("pretrained", None)
    settings.model.backbone.pop("init_cfg", None)
    changes = {"score_thr": 0, "num": 32, "max_per_img": 200, "img_scale": (SIZE, SIZE)}
    for section in sections([settings.model, settings.data]):
        section.update({key: value for key, value in changes.items() if key in section})
    return settings


def build(settings):
    logging.disable(logging.WARNING)  # or it lists every weight
    torch.manual_seed(0)
    model = build_detector(settings.model)
    model.init_weights()
    return model.train()


def inputs():
    return torch.from_numpy(image()).permute(2, 0, 1)[None] / 64 - 1


def backward(model, settings):
    boxes = poly2obb(torch.tensor(CORNERS).float(), settings.angle_version)
    batch = {"img": inputs(), "img_metas": METAS, "gt_bboxes": [boxes], "gt_labels": [torch.arange(2)]}
    model.zero_grad()
    loss = model.train_step(batch, None)["loss"]
    loss.backward()
    assert loss.isfinite()
    assert torch.nn.utils.clip_grad_norm_(model.parameters(), 10).isfinite()


def predict(model):
    """Return an array of boxes and scores for each class."""
    for layer in model.modules():  # running statistics are far off for random weights or one small sample
        if hasattr(layer, "running_mean"):
            layer.running_mean = layer.running_var = None
    model.eval()
    with torch.no_grad():
        return [rows.astype(float) for rows in model([inputs()], [METAS], return_loss=False)[0]]


def check_a_step_and_a_prediction(config, operators):
    settings = settings_of(config)
    model = build(settings)
    with our_calls() as called:
        backward(model, settings)
        torch.optim.SGD(model.parameters(), 1e-4).step()
        found = predict(model)
    assert {"nms_rotated", *operators.split()} <= called
    assert any(one.grad.any() for one in model.backbone.parameters() if one.grad is not None)
    threshold = settings.model.test_cfg.get("rcnn", settings.model.test_cfg).nms.iou_thr
    overlaps = [oracles.shapely_overlap(rows[:, :5], rows[:, :5]) for rows in found if len(rows)]
    assert 0 < max(np.triu(one, 1).max() for one in overlaps) <= threshold + 1e-4  # classes are offset in float32
