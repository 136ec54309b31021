"""One hash of the results of every kernel, to compare the bits that two builds give."""

import hashlib

import numpy as np

import fastgeom
from helpers import scenes
from helpers.kinds import GIOU, IOU, NMS


def results(rng):
    for kind in IOU:
        boxes, scores = scenes.detections(rng, kind, 1003), rng.random(1003)
        for rows in (boxes, boxes.astype(np.float32)):
            for mode in ("iou", "iof", "ios", "intersection"):
                yield IOU[kind](rows, rows[:-2], mode, out=np.empty((1003, 1001)))
                yield IOU[kind](rows, rows[:5], mode)
                yield IOU[kind](rows[1:], rows[:-1], mode, True)
            yield GIOU[kind](rows, rows) if kind in GIOU else 0
            if kind != "cuboid":
                yield from fastgeom.box_iou_grad(rows[1:], rows[:-1], kind=kind, mode="giou" if kind in GIOU else "iou")
            yield from NMS[kind](rows, scores, 0.3, return_owner=True)
            yield from fastgeom.overlapping_pairs(rows, kind=kind)
    outlines = rng.uniform(0, 50, (99, 21, 2))
    yield fastgeom.points_in_boxes_all(outlines[0], outlines, kind="polygon")
    yield fastgeom.min_area_rect(rng.random((1001, 9, 2)))
    points = rng.uniform(0, [100, 100, 5], (9001, 3))
    for cloud in (points, points.astype(np.float32), points.astype(np.float16)):
        yield from fastgeom.voxelize(cloud, 0.7)
        yield fastgeom.farthest_points(cloud, 999)
        yield from fastgeom.nearest_points(cloud, cloud[::9] + 1, 6)
        yield from fastgeom.points_in_balls(cloud, cloud[::9], 4)
        for kind in IOU:
            yield from fastgeom.points_in_boxes_indices(cloud, scenes.RANDOM[kind](rng, 77), kind=kind)


def of_results():
    digest = hashlib.sha256()
    for result in results(np.random.default_rng(0)):
        digest.update(np.asarray(result).tobytes())
    return digest.hexdigest()
