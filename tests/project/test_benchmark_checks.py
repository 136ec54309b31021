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


def test_a_run_without_a_peer_keeps_its_rows(tmp_path, monkeypatch):
    report, path = pytest.importorskip("benchmarks.report"), tmp_path / "table.csv"

    def rows(time, *peers):
        return [[job, time, peer, time, "1x"] for job in ("IoU", "NMS") for peer in peers]

    def failing():
        yield rows("3", "mmcv")[0]
        raise AssertionError

    def times():
        return "".join(line.split(",")[1] for line in path.read_text(encoding="utf-8").splitlines())

    report.write_table(path, rows("1", "mmcv", "shapely"))
    monkeypatch.setattr(report.peers, "versions", {"mmcv": None, "shapely": "2"})
    report.write_table(path, rows("2", "shapely"))
    assert times() == "1212"
    monkeypatch.setattr(report.peers, "versions", {})
    monkeypatch.setattr(workloads, "missing_data", set())
    with pytest.raises(AssertionError):
        report.write_table(path, failing())
    assert times() == "3212"
    report.write_table(path, rows("4", "shapely"))  # a whole run drops the rows that no benchmark has any more
    assert times() == "44"
