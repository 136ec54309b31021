"""Detect rotated objects in a large image with SAHI's slices and models, and merge them with fastgeom."""

import numpy as np
from sahi.predict import get_prediction
from sahi.slicing import get_slice_bboxes

import fastgeom


def predict_in_tiles(image, model, size=600, overlap=0.2):
    """Return the corners, scores and class ids of the objects in an RGB array, from SAHI's model for rotated boxes."""
    found, tiles = [], []
    for x1, y1, x2, y2 in get_slice_bboxes(*image.shape[:2], size, size, False, overlap, overlap):
        objects = get_prediction(image[y1:y2, x1:x2], model).object_prediction_list
        found += objects
        tiles += [[x1, y1, x2, y2]] * len(objects)
    corners = [one.mask.segmentation[0] for one in found]
    scores, labels = [one.score.value for one in found], np.array([one.category.id for one in found], int)
    corners, scores, index = fastgeom.merge_tiles(corners, scores, tiles, kind="quadri", labels=labels)
    return corners, scores, labels[index]
