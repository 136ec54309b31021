"""Crowds, ranges of area, a threshold for each class, and the cap on detections."""

import pickle
from collections import defaultdict
from functools import partial

import numpy as np
import pytest

from fastgeom import box_convert
from fastgeom.metrics import Evaluator, evaluate
from helpers import scenes, scoring_oracles
from helpers.comparing import assert_identical, peak_memory
from helpers.scoring_scenes import data_set, score

SIZES = {"small": (0, 32**2), "medium": (32**2, 96**2), "large": (96**2, 1e10)}


@pytest.mark.parametrize("seed", range(4))
def test_the_twelve_figures_of_pycocotools(seed):
    """Odd seeds have whole coordinates, so that areas and overlaps lie on the limits. Scores tie."""
    rng = np.random.default_rng(seed)
    starts, sizes = (
        rng.uniform(0, 200, (300, 2)),
        np.exp(rng.uniform(2.5, 5.3, (300, 1))) * rng.uniform(1, 1.5, (300, 2)),
    )
    truth, source = np.hstack([starts, starts + sizes]), rng.integers(300, size=2000)
    boxes = truth[source] + rng.normal(0, 0.08, (2000, 4)) * np.tile(sizes[source], 2)
    truth, boxes = (8 * (one / 8).round() if seed % 2 else one for one in (truth, boxes))
    truth_images, truth_labels = rng.integers(5, size=300), rng.integers(3, size=300)
    source, boxes = (one[np.argsort(truth_images[source], kind="stable")] for one in (source, boxes))
    data = {
        "boxes": boxes,
        "scores": rng.integers(99, size=2000) / 99,
        "truth": truth,
        "images": truth_images[source],
        "labels": truth_labels[source],
        "truth_images": truth_images,
        "truth_labels": truth_labels,
        "crowd": rng.random(300) < 0.1,
        "truth_areas": (truth[:, 2:] - truth[:, :2]).prod(axis=1) * rng.choice([0.6, 1], 300),
    }
    coco = partial(evaluate, **data, kind="xyxy", protocol="coco", area_ranges=SIZES)
    one, ten, report = (coco(max_detections=most) for most in (1, 10, 100))
    by_size = report.by_area.values()
    figures = [report.mean_ap, *np.nanmean(report.ap[:, [0, 5]], axis=0), *(part.mean_ap for part in by_size)]
    figures += [np.nanmean(part.recall) for part in (one, ten, report, *by_size)]
    np.testing.assert_allclose(figures, scoring_oracles.unmodified_coco(**data), rtol=0, atol=1e-12)
    assert min(figures) > 0


@pytest.mark.parametrize("kind", [*scenes.RANDOM, "integers"])
def test_crowds_and_areas_of_every_kind(rng, kind):
    data = data_set(rng, kind)
    crowd, limits = (
        rng.random(len(data.truth)) < 0.15,
        np.quantile(scoring_oracles.areas(data.truth), [0.3, 0.8]).round(),
    )
    report = score(data, kind, protocol="coco", crowd=crowd, area_ranges={"middling": limits}, max_detections=9)
    for part, area_range in [(report, (0, 1e10)), (report.by_area["middling"], limits)]:
        ap, recall, matches = scoring_oracles.coco(data, np.linspace(0.5, 0.95, 10).round(2), 9, crowd, area_range)
        np.testing.assert_array_equal(part.match, matches)
        np.testing.assert_allclose([part.ap, part.recall], [ap, recall], rtol=1e-12)


@pytest.mark.parametrize("protocol", ["voc07", "voc12", "coco"])
def test_a_crowd_takes_only_what_would_be_wrong(protocol):
    truth, boxes = [[0, 0, 99, 99], [0, 0, 9, 9]], [[50, 50, 59, 59], [70, 70, 79, 79], [0, 0, 9, 8.9], [0, 0, 9, 9]]
    report = evaluate(boxes, [4, 3, 2, 1], truth, kind="xyxy", protocol=protocol, crowd=[1, 0])
    assert (report.mean_ap, report.match[:, 0].tolist()) == (pytest.approx(1), [0, 0, 1, 0])


def test_each_range_has_a_line_of_the_table():
    truth, boxes = [[0, 0, 9, 9], [0, 0, 99, 99]], [[200, 0, 299, 99], [0, 0, 9, 9], [0, 0, 99, 99]]
    report = evaluate(boxes, [3, 2, 1], truth, kind="xyxy", protocol="voc12", area_ranges=SIZES)
    assert str(pickle.loads(pickle.dumps(report))).splitlines()[-5:] == [
        "-----------------------------------------",
        "all          2           3   1.000  0.667",
        "small        1           1   1.000  1.000",
        "medium       0           0       -      -",
        "large        1           2   1.000  0.500",
    ]
    assert report._repr_html_().count("<th>small</th>") == 1
    assert report.by_area["large"].curve().precision.tolist() == [0, 0.5]


@pytest.mark.parametrize("protocol", ["voc07", "coco"])
def test_a_threshold_for_each_class(rng, protocol):
    data, own = data_set(rng, "rotated"), [0.5, 0.9, 0.3, 0.5, 0.5]
    report = score(
        data, "rotated", protocol=protocol, thresholds=defaultdict(lambda: 0.5, {1: 0.9, 2: np.float32(0.3)})
    )
    each = score(data, "rotated", protocol=protocol, thresholds=own)
    assert_identical(report.ap[:, 0], each.ap.diagonal())
    assert_identical(report.match[:, 0], each.match[np.arange(len(data.labels)), data.labels])
    np.testing.assert_equal(report.curve(2, 0.3), each.curve(2, 0.3))
    assert report.thresholds[:, 0].tolist() == own
    assert [line.split()[3] for line in str(report).splitlines()[0:5:2]] == ["IoU", "0.5", "0.3"]
    assert "each class" in report.plot(ax=pytest.importorskip("matplotlib.figure").Figure().subplots()).get_title()


def test_the_cap_bounds_the_work(rng):
    boxes, truth = (rng.uniform([0, 0, 50, 50, 0], [9, 9, 60, 60, 1], (count, 5)) for count in (15_000, 1500))
    assert peak_memory(evaluate, boxes, rng.random(15_000), truth, protocol="coco", max_detections=100) < 20e6


def test_cocos_cap_is_the_protocols_default():
    boxes = np.arange(150)[:, None] * [9, 0, 9, 0] + [0, 0, 5, 5]
    evaluator = Evaluator(protocol="coco", kind="xyxy")
    evaluator.update(boxes, np.ones(150), boxes)
    score = partial(evaluate, boxes, np.ones(150), boxes, kind="xyxy")
    assert score(protocol="coco").mean_ap == evaluator.compute().mean_ap == pytest.approx(67 / 101)
    assert score(protocol="coco", max_detections=150).mean_ap == score(protocol="voc12").mean_ap == pytest.approx(1)


@pytest.mark.parametrize("names", [np.arange(7), np.array(list("abcdefg"))])
def test_equal_scores_go_by_image_as_in_pycocotools(rng, names):
    data = data_set(rng, "rotated")
    order = rng.permutation(len(data.boxes))
    data = data._replace(**{name: getattr(data, name)[order] for name in ("boxes", "scores", "images", "labels")})
    report = score(
        data._replace(images=names[data.images], truth_images=names[data.truth_images]), "rotated", protocol="coco"
    )
    np.testing.assert_allclose(report.ap, scoring_oracles.coco(data, np.linspace(0.5, 0.95, 10).round(2), 100)[0])


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("kind", ["xyxy", "quadri", "rotated", "polygon"])
@pytest.mark.parametrize("place", [100.3, 100.7, 255.1, 500.9, 1000.1])
def test_an_area_within_rounding_of_a_ranges_end_is_on_it(dtype, kind, place):
    def small_and_medium(height):
        xywh = np.array([[place, place, 32, height], [0, 0, 9, 9], [20, 20, 50, 50]], dtype)
        boxes = box_convert(xywh, "xywh", kind.replace("polygon", "quadri"))
        ranges = {"small": (0, 32**2), "medium": (32**2, 96**2)}
        report = evaluate(boxes, [3, 2, 1], boxes[1:], kind=kind, protocol="coco", area_ranges=ranges)
        return [part.mean_ap for part in report.by_area.values()]

    assert [small_and_medium(height) for height in (31.99, 32, 32.01)] == [[0.5, 1], [0.5, 0.5], [1, 0.5]]


@pytest.mark.parametrize("box", [[838, 3414.4, 32.3, 31.7], [14576.29, 10732.23, 28.0684, 36.4805]])
def test_an_area_just_short_of_a_range_is_outside(box):
    boxes = box_convert(np.float32([box, [20, 20, 50, 50]]), "xywh", "xyxy")
    report = evaluate(boxes, [2, 1], boxes[1:], kind="xyxy", protocol="coco", area_ranges={"medium": (32**2, 96**2)})
    assert report.by_area["medium"].mean_ap == 1
