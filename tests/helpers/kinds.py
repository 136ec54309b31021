"""box_iou and box_nms for each kind of shape, with their commonest options by position."""

from functools import partial

import fastgeom
from helpers.scenes import RANDOM


def _iou(kind, first, second, mode="iou", aligned=False, **options):
    return fastgeom.box_iou(first, second, kind=kind, mode=mode, aligned=aligned, **options)


def _giou(kind, first, second, aligned=False, **options):
    return _iou(kind, first, second, "giou", aligned, **options)


def _nms(kind, boxes, scores, threshold, labels=None, **options):
    return fastgeom.box_nms(boxes, scores, threshold, labels=labels, kind=kind, **options)


IOU = {kind: partial(_iou, kind) for kind in RANDOM}
NMS = {kind: partial(_nms, kind) for kind in RANDOM}
GIOU = {kind: partial(_giou, kind) for kind in ("rotated", "xyxy", "3d")}
