"""Small images of two objects, with boxes, masks and semantic labels, as MMDetection's models take them."""

import numpy as np
import torch
from mmdet.structures import DetDataSample
from mmdet.structures.bbox import HorizontalBoxes
from mmdet.structures.mask import BitmapMasks
from mmengine.structures import InstanceData, PixelData

from helpers.client_inspection import sections
from helpers.client_models import settings_of

SIZE, DETECTIONS = 128, 8
BOXES = np.array([[10, 14, 74, 62], [66, 58, 118, 120]])
#: These apply batch normalization to maps of 1 x 1, which takes two images.
NEED_TWO_IMAGES = ("HourglassNet", "MobileNetV2", "ResNeSt", "RetinaSepBNHead")


def fitted(client, config):
    settings = settings_of(client, config)
    model = settings.get("model", {})
    if teacher := model.get("teacher_config"):  # a path in mmdet's repository
        model.teacher_config = {"model": settings_of(client, teacher.removeprefix("configs/")).model}
    for section in sections(model):
        shrink(section)
        if section.get("eps") == 0:  # NAS-FCOS; PyTorch refuses that with the batch statistics that `predict` uses
            section["eps"] = 1e-5
        if "clip_border" in section:  # QueryInst cannot paste a mask that random weights put outside the image
            section["clip_border"] = True
    return settings


def shrink(section):
    """Cut repeated blocks, padding and detections. Every stage of a backbone stays, with its kinds of layer."""
    if section.get("depth") in (101, 152, 200):  # the ResNet family
        section["depth"] = 50
    if section.get("type") == "SwinTransformer":
        section["depths"] = [2] * len(section["depths"])
    if section.get("type") in ("PyramidVisionTransformer", "PyramidVisionTransformerV2"):
        section["num_layers"] = [1] * 4
    if section.get("type") == "HourglassNet":
        section["stage_blocks"] = [1] * len(section["stage_blocks"])
    if "num_branches" in section:  # a stage of HRNet
        section.update(num_modules=1, num_blocks=[1] * section["num_branches"])
    if section.get("type") == "BatchFixedSizePad":
        section["size"] = (SIZE, SIZE)
    if section.get("type") == "BatchResize":
        section["scale"] = (SIZE, SIZE)
    if "max_per_img" in section.get("rcnn", ()):  # the mask head runs on each
        section["rcnn"]["max_per_img"] = DETECTIONS
    if "num_queries" in section:  # DINO's 900 outnumber the places in its feature maps
        section["num_queries"] = 100
    if "num_proposals" in section:  # QueryInst needs as many as detections
        section["num_proposals"] = DETECTIONS


def side_of(settings):
    """SSD's strides and anchors suit only one size."""
    return next((one["input_size"] for one in sections(settings.model) if "input_size" in one), SIZE)


def example(settings, seed=0):
    """Return an image and its labels."""
    side, model = side_of(settings), settings.model
    boxes, masks = BOXES * side // SIZE, np.zeros((2, side, side), np.uint8)
    pixels = np.random.default_rng(seed).integers(80, 140, (3, side, side), np.uint8)
    for channel, (left, top, right, bottom) in enumerate(boxes):
        masks[channel, top:bottom, left:right] = 1
        pixels[channel, top:bottom, left:right] = 250

    counts = [one[key] for one in sections(model) for key in ("num_classes", "num_things_classes") if one.get(key)]
    things = min(counts, default=1)
    labels, boxes = torch.arange(2) % things, torch.tensor(boxes).float()
    semantic = torch.full((1, side, side), things)  # the first class of stuff
    for label, mask in zip(labels, masks, strict=True):
        semantic[0, mask > 0] = label

    sample = DetDataSample(metainfo={"img_shape": (side, side), "ori_shape": (side, side), "scale_factor": (1, 1)})
    sample.set_metainfo({"border": np.float32([0, side, 0, side]), "homography_matrix": np.eye(3, dtype="f4")})
    sample.gt_instances = InstanceData(bboxes=HorizontalBoxes(boxes), labels=labels)
    steps = sections(settings.train_dataloader)
    if any(step.get("with_mask", step.get("type") == "LoadPanopticAnnotations") for step in steps):
        sample.gt_instances.masks = BitmapMasks(masks, side, side)
    sample.ignored_instances = sample.gt_instances[:0]
    sample.gt_sem_seg = PixelData(sem_seg=semantic)
    if model.type == "FastRCNN":
        sample.proposals = InstanceData(bboxes=torch.cat([boxes + 2, boxes / 2]), scores=torch.ones(4))
    return torch.from_numpy(pixels), sample


def batch(settings, is_training=True):
    if is_training and settings.model.type == "SoftTeacher":
        branches = {name: example(settings) for name in ("sup", "unsup_teacher", "unsup_student")}
        return {
            "inputs": {name: [image] for name, (image, _) in branches.items()},
            "data_samples": {name: [sample] for name, (_, sample) in branches.items()},
        }
    count = 2 if any(one.get("type") in NEED_TWO_IMAGES for one in sections(settings.model)) else 1
    images, samples = zip(*(example(settings, seed) for seed in range(count)), strict=True)
    return {"inputs": list(images), "data_samples": list(samples)}
