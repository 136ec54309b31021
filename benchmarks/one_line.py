"""The lines of docs/formats.rst that replace a call of supervision, boxmot or AB3DMOT, beside those packages.

Install boxmot, and put the checkouts of AB3DMOT and of its toolbox on PYTHONPATH. AB3DMOT runs with Numba off, as
current Numba refuses its rotation matrix; its clipping is plain Python anyway.
"""

from functools import partial

import numpy as np

import fastgeom
from benchmarks import peers, workloads
from benchmarks.timing import race, speedups


def compare(workload, peer, ours, theirs, key=np.asarray):
    times = race({"fastgeom": ours, peer: theirs}, rounds=4)
    np.testing.assert_allclose(key(times["fastgeom"].result), key(times[peer].result), atol=1e-5)
    return speedups(workload, times["fastgeom"], times, peer)


def supervision():
    if (sv := peers.module("supervision")) is None:
        return
    boxes, scores = workloads.detections(1000)
    corners, classes = fastgeom.box_convert(boxes, "rotated", "quadri").reshape(-1, 4, 2), np.arange(1000) % 3
    ends = fastgeom.box_convert(boxes, "rotated", "xyxy")
    found = sv.Detections(ends, confidence=scores, class_id=classes, data={"xyxyxyxy": corners})

    def ours():
        return found[fastgeom.box_nms(found["xyxyxyxy"], found.confidence, 0.5, labels=found.class_id, kind="quadri")]

    theirs = partial(found.with_nms, 0.5)
    yield from compare("Oriented NMS of 1,000", "supervision", ours, theirs, lambda kept: np.sort(kept.confidence))


def boxmot():
    if peers.module("boxmot") is None:
        return
    from boxmot.trackers.common.association.iou import AssociationFunction

    detections = workloads.detections(1000)[0]
    tracks, detections = detections[:200], detections[200:400]
    theirs = partial(AssociationFunction.iou_batch_obb, detections, tracks)
    yield from compare(
        "Oriented IoU of 200 x 200 detections",
        "boxmot",
        lambda: fastgeom.box_iou(detections[:, :5], tracks[:, :5]),
        theirs,
    )


def ab3dmot():
    """Its checkout must be on PYTHONPATH."""
    if (
        peers.module("AB3DMOT_libs", "AB3DMOT") is None
        or (data := workloads.real_data("kitti_tracking_0001.npz")) is None
    ):
        return
    peers.module("numba").config.DISABLE_JIT = True  # today's Numba refuses the one function that it compiles here
    from AB3DMOT_libs.box import Box3D
    from AB3DMOT_libs.matching import compute_affinity

    busiest = np.bincount(data["det_frame"]).argmax()
    frames = (data["det_boxes"][data["det_frame"] == frame] for frame in (busiest, busiest - 1))
    dets, trks = (
        [Box3D.array2bbox_raw(row) for row in fastgeom.box_convert(one, "3d", "kitti_camera")] for one in frames
    )

    def rows(boxes):
        return fastgeom.box_convert([[b.h, b.w, b.l, b.x, b.y, b.z, b.ry] for b in boxes], "kitti_camera", "3d")

    def ours():
        return fastgeom.box_iou(rows(dets), rows(trks), kind="3d", mode="giou")

    workload = f"3D GIoU of {len(dets)} x {len(trks)} KITTI cars"
    yield from compare(workload, "AB3DMOT", ours, partial(compute_affinity, dets, trks, "giou_3d"))


BENCHMARKS = [supervision, boxmot, ab3dmot]
