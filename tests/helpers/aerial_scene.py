"""One small image of two rotated objects, as mmrotate's models take it."""

import cv2
import numpy as np
import torch
from mmdet.structures import DetDataSample
from mmengine.structures import InstanceData
from mmrotate.structures import QuadriBoxes

from helpers import scenes
from helpers.client_inspection import sections
from helpers.client_models import settings_of

SIZE = 128
OBJECTS = np.array([[40, 44, 56, 22, 0.5], [88, 86, 44, 26, -0.9]], np.float32)


def image():
    pixels = np.full((SIZE, SIZE, 3), 40, np.uint8)
    for quad, colour in zip(scenes.corners(OBJECTS.astype(float)), [(250, 80, 80), (80, 250, 80)], strict=True):
        cv2.fillConvexPoly(pixels, quad.reshape(4, 2).round().astype(np.int32), colour)
    return pixels


def fitted(client, config):
    settings = settings_of(client, config)
    for section in sections(settings.model):
        if "crop_size" in section:
            section["crop_size"] = (SIZE, SIZE)
        if section.get("type") == "SASAssigner":  # it takes nine places from the coarsest level too
            settings.model.data_preprocessor.pad_size_divisor = 3 * SIZE
    return settings


def narrowed(settings):
    """Put a thin ResNet and pyramid, which train quickly, under the config's own heads."""
    model, channels = settings.model, [32, 64, 128, 256]
    model.backbone = {"type": "mmdet.ResNet", "depth": 50, "base_channels": 8, "norm_eval": False}
    model.neck.update(type="mmdet.FPN", in_channels=channels)
    for section in sections([model.get("roi_head"), model.neck]):
        if "fc_out_channels" in section:
            section["fc_out_channels"] = 256
    return settings


def batch(settings, is_training=True):
    """The boxes have the type that the config's pipeline gives."""
    boxes = QuadriBoxes(np.float32(scenes.corners(OBJECTS.astype(float))))
    for step in sections(settings.train_dataloader):
        if step.get("type") == "ConvertBoxType":
            boxes = boxes.convert_to(step["box_type_mapping"]["gt_bboxes"])
        elif step.get("type") == "ConvertMask2BoxType":
            boxes = boxes.convert_to(step["box_type"])
    classes = min(one["num_classes"] for one in sections(settings.model) if "num_classes" in one)
    sample = DetDataSample(metainfo={"img_shape": (SIZE, SIZE), "ori_shape": (SIZE, SIZE), "scale_factor": (1, 1)})
    sample.gt_instances = InstanceData(bboxes=boxes, labels=torch.arange(2) % classes)
    return {"inputs": [torch.from_numpy(image()).permute(2, 0, 1)], "data_samples": [sample]}
