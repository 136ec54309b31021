"""The benchmarks' checks of what they time must be able to fail."""

import numpy as np
import pytest

import fastgeom

checks = pytest.importorskip("benchmarks.checks", reason="the benchmarks are only in a checkout")
workloads = pytest.importorskip("benchmarks.workloads")


def test_a_peer_that_finds_no_overlap_has_another_answer():
    iou = fastgeom.box_iou_rotated(*workloads.scene(1000))
    assert checks.same_overlaps(iou + 1e-6 * (iou > 0), iou)
    assert not checks.same_overlaps(np.zeros_like(iou), iou)
    assert not checks.same_overlaps(iou + 0.01, iou)


def test_wrong_matrices_fail():
    first, second = workloads.scene(1000)
    iou = fastgeom.box_iou_rotated(first, second)
    checks.check_matrix(iou, first, second)
    for wrong in (np.zeros_like(iou), iou * (iou > 0.05), iou * 0.99):
        with pytest.raises(AssertionError):
            checks.check_matrix(wrong, first, second)


def test_wrong_nms_fails():
    boxes, scores = workloads.detections(2000)
    kept = fastgeom.nms_rotated(boxes, scores, 0.3)
    checks.check_nms(kept, boxes, scores, 0.3)
    for wrong in (kept[:0], kept[:-1], kept[::-1], np.argsort(-scores), fastgeom.nms_rotated(boxes, scores, 0.1)):
        with pytest.raises(AssertionError):
            checks.check_nms(wrong, boxes, scores, 0.3)
