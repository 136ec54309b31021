"""fastgeom.metrics, against plain loops over shapely, pycocotools, and the published kits' figures."""

import pickle

import numpy as np
import pandas as pd
import pytest

from fastgeom.metrics import Evaluator, evaluate, hmean
from helpers import scenes, scoring_oracles
from helpers.comparing import assert_identical
from helpers.scoring_scenes import data_set, score

BOX, FAR = [0, 0, 4, 2, 0], [50, 50, 4, 2, 1]


@pytest.mark.parametrize("kind", [*scenes.RANDOM, "integers"])
@pytest.mark.parametrize("most", [None, 5])
def test_voc(rng, kind, most):
    data, thresholds = data_set(rng, kind), [0.75, 0.5]
    voc07, voc12 = (
        score(data, kind, protocol=p, thresholds=thresholds, max_detections=most) for p in ("voc07", "voc12")
    )
    assert voc07.classes.tolist() == [0, 1, 2, 3, 4]
    for column, threshold in enumerate(thresholds):
        matches = {}
        for label in range(5):
            found, recall, precision, scores = scoring_oracles.voc(data, label, threshold, most)
            matches |= found
            np.testing.assert_equal(tuple(voc07.curve(label, threshold)), (recall, precision, scores))
            expected = scoring_oracles.voc07_ap(recall, precision), scoring_oracles.voc12_ap(recall, precision)
            results = voc07.ap[label, column], voc12.ap[label, column], voc12.recall[label, column]
            np.testing.assert_allclose(results, np.nan if label > 2 else [*expected, recall.max(initial=0)])
        assert voc07.match[:, column].tolist() == [matches.get(row, -1) for row in range(len(data.boxes))]
    assert 0 < voc07.mean_ap == pytest.approx(voc07.ap[:3].mean())


@pytest.mark.parametrize("kind", [*scenes.RANDOM, "integers"])
@pytest.mark.parametrize("most", [None, 5])
def test_coco(rng, kind, most):
    data = data_set(rng, kind)
    report = score(data, kind, protocol="coco", max_detections=most)
    ap, recall, matches = scoring_oracles.coco(data, np.linspace(0.5, 0.95, 10).round(2), most or 100)
    np.testing.assert_array_equal(report.match, matches)
    np.testing.assert_allclose([report.ap, report.recall], [ap, recall], rtol=1e-12)
    assert 0 < report.mean_ap == pytest.approx(np.nanmean(ap))


@pytest.mark.parametrize("kind", [*scenes.RANDOM, "integers"])
@pytest.mark.parametrize("threshold", [0.25, 0.5, 0.75])
def test_hmean(rng, kind, threshold):
    data = data_set(rng, kind)
    data = data._replace(ignore=rng.random(len(data.truth)) < 0.05)
    options = {"images": data.images, "truth_images": data.truth_images, "ignore": data.ignore, "threshold": threshold}
    result = hmean(data.boxes, data.truth, kind=kind.replace("integers", "rotated"), **options)
    assert result == pytest.approx(scoring_oracles.icdar(data, threshold))


def named(data, key, names):
    return data[names][data[key]]


def test_dota(shared):
    found, truth = shared("dota_det.npz"), shared("dota_gt.npz")
    rows = np.isin(named(truth, "image", "image_names"), found["image_names"])
    options = {
        "kind": "quadri",
        "images": named(found, "image", "image_names"),
        "labels": named(found, "labels", "class_names"),
        "truth_images": named(truth, "image", "image_names")[rows],
        "truth_labels": named(truth, "labels", "class_names")[rows],
        "ignore": truth["difficult"][rows],
    }
    for protocol, expected in [("voc07", 0.5701), ("voc12", 0.5692)]:
        report = evaluate(found["quads"], found["scores"], truth["quads"][rows], protocol=protocol, **options)
        assert round(report.mean_ap, 4) == expected


def test_icdar(shared):
    found, truth = shared("icdar2015_det.npz"), shared("icdar2015_gt.npz")
    images = {"images": named(found, "image", "image_names"), "truth_images": named(truth, "image", "image_names")}
    result = hmean(found["quads"], truth["quads"], **images, ignore=named(truth, "labels", "class_names") == "dontcare")
    assert round(result.hmean, 4) == 0.8227


@pytest.mark.parametrize("protocol", ["voc07", "coco"])
def test_many_images_score_as_their_parts_on_any_number_of_threads(rng, protocol):
    one = data_set(rng, "rotated")
    many = scoring_oracles.DataSet(*(np.concatenate([field] * 40) for field in one))
    many.images[:] += 7 * np.repeat(np.arange(40), len(one.boxes))
    many.truth_images[:] += 7 * np.repeat(np.arange(40), len(one.truth))
    expected = score(one, "rotated", protocol=protocol, max_detections=7)
    for threads in (1, 3):
        report = score(many, "rotated", protocol=protocol, max_detections=7, threads=threads)
        assert_identical(
            np.where(report.match < 0, -1, report.match % len(one.truth)), np.tile(expected.match, (40, 1))
        )
        assert_identical(report.recall, expected.recall)


def test_labels_as_people_hold_them(rng):
    data = data_set(rng, "rotated")
    expected, words = score(data, "rotated"), np.array(["e", "d", "c", "b", "a"])
    for convert, classes in [
        (lambda labels: words[labels], words[::-1]),
        (lambda labels: pd.Series(words[labels], dtype="category"), words[::-1]),
        (lambda labels: (-labels).astype(np.float32), np.arange(-4, 1)),
        (
            lambda labels: [2**64 - 10**15 * label for label in labels.tolist()],
            2**64 - 10**15 * np.arange(4, -1, -1, dtype=object),
        ),
    ]:
        renamed = data._replace(labels=convert(data.labels), truth_labels=convert(data.truth_labels))
        renamed = renamed._replace(images=data.images * 10**12, truth_images=(data.truth_images * 10**12).tolist())
        report = score(renamed._replace(ignore=2 * data.ignore.astype(np.int8)), "rotated")
        assert report.classes.tolist() == classes.tolist()
        assert_identical(report.ap[::-1], expected.ap)


def test_options_of_3d_boxes():
    low, high = [0, 0, 0, 4, 2, 2, 0], [0, 0, 1, 4, 2, 3, 0]  # IoU 1/4 from the bottom, and 3/7 from the centre
    for options, expected in [({}, [0, 0]), ({"z_origin": "center"}, [1, 0]), ({"bev": True}, [1, 1])]:
        assert evaluate([low], [1], [high], kind="3d", thresholds=[0.4, 0.9], **options).ap.tolist() == [expected]


@pytest.mark.parametrize("protocol", ["voc07", "voc12", "coco"])
def test_nothing_on_one_side(protocol):
    missed = evaluate([], [], [BOX], protocol=protocol, labels=[], truth_labels=["car"], truth_images=["a"])
    assert (missed.mean_ap, missed.recall.max(), len(missed.match), len(missed.curve("car").score)) == (0, 0, 0, 0)
    for report in (evaluate([BOX], [1], [], protocol=protocol), evaluate([], [], [], labels=[], truth_labels=[])):
        assert np.isnan(report.mean_ap)
        assert str(report).splitlines()[-1].split()[-1] == "-"
    assert hmean([BOX], [], kind="rotated") == hmean([], [BOX], kind="rotated") == (0, 0, 0)


def test_the_table_and_the_plot():
    names = ["<b>ship</b>", "_$x^$"]
    report = evaluate([BOX, FAR], [0.9, 0.8], [BOX, BOX], protocol="coco", labels=names, truth_labels=names)
    assert str(pickle.loads(pickle.dumps(report))).splitlines() == [
        "class        truths  detections  recall   AP50   AP75  AP50-95",
        "--------------------------------------------------------------",
        "<b>ship</b>       1           1   1.000  1.000  1.000    1.000",
        "_$x^$             1           1   0.000  0.000  0.000    0.000",
        "--------------------------------------------------------------",
        "all               2           2   0.500  0.500  0.500    0.500",
    ]
    assert "<td>&lt;b&gt;ship&lt;/b&gt;</td><td>1</td>" in report._repr_html_()
    axes = report.plot(np.float32(0.85), pytest.importorskip("matplotlib.figure").Figure().subplots())
    axes.figure.draw_without_rendering()
    assert [line.get_xydata().tolist() for line in axes.lines] == [[[1, 1]], [[0, 0]]]
    with pytest.raises(ValueError, match="label must be one of the report's classes"):
        report.curve()
    with pytest.raises(ValueError, match="threshold must be one of the report's"):
        report.curve(names[0], 0.51)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": [1]}, "labels is given, so truth_labels must be too"),
        ({"truth_images": [1]}, "truth_images is given, so images must be too"),
        ({"labels": ["1"], "truth_labels": [1]}, "labels and truth_labels must be all numbers, all str"),
        ({"labels": [[1, 2]], "truth_labels": [[1, 2]]}, "one class for each box"),
        ({"ignore": [0, 1]}, r"ignore must have shape \(1,\), one for each box of truth"),
        ({"ignore": [np.nan]}, "ignore must not be NaN"),
        ({"thresholds": [50]}, r"thresholds must lie in \[0, 1\]"),
        ({"thresholds": 0, "protocol": "coco"}, r"thresholds must lie in \(0, 1\]"),
        ({"thresholds": []}, "thresholds must be one number or a list"),
        ({"thresholds": {0: 0.5}}, "so labels must be given"),
        ({"thresholds": {"car": 0.5}, "labels": ["van"], "truth_labels": ["van"]}, "has none for 'van'"),
        ({"thresholds": {"car": 50}}, r"thresholds\['car'\] must lie in"),
        ({"crowd": [0, 1]}, r"crowd must have shape \(1,\)"),
        ({"area_ranges": [(0, 9)]}, "area_ranges must map names to ranges"),
        ({"area_ranges": {"small": (9, 0)}}, r"area_ranges\['small'\] must be a \(min, max\) pair"),
        ({"truth_areas": [np.nan]}, "truth_areas must not be negative or NaN, but row 0"),
        ({"protocol": "dota"}, "protocol must be one of"),
        ({"max_detections": -1}, "max_detections must be at least 0"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        evaluate([BOX], [1], [BOX], **options)


@pytest.mark.parametrize(("image", "truth_image"), [("P1.png", "P1"), ("images/P1", "P1"), (0, 139)])
def test_sides_with_no_image_in_common_are_refused(image, truth_image):
    images = {"images": [image], "truth_images": [truth_image]}
    for call in (lambda: evaluate([BOX], [1], [BOX], **images), lambda: hmean([BOX], [BOX], kind="rotated", **images)):
        with pytest.raises(ValueError, match=f"{image!r} .*{truth_image!r}"):
            call()


@pytest.mark.parametrize("kind", ["xyxy", "polygon"])
def test_a_row_of_zeros_with_a_score_is_a_false_detection(kind):
    boxes = [[0, 0, 0, 0], [5, 5, 25, 15]] if kind == "xyxy" else [[0] * 6, [5, 5, 25, 15, 5, 15]]
    assert [evaluate(boxes, [first, 0.5], boxes[1:], kind=kind).mean_ap for first in (0.9, 0)] == pytest.approx(
        [0.5, 1]
    )


@pytest.mark.parametrize(
    ("kind", "row"),
    [
        ("xyxy", [100, 5, 32, 32]),
        ("xyxy", [5, 100, 32, 32]),
        ("rotated", [0, 0, -4, -2, 0]),
        ("3d", [0, 0, 0, 4, 2, -1, 0]),
        ("cuboid", [0, 0, 0, 4, -2, 1, 1, 0, 0, 0]),
    ],
)
def test_a_true_size_may_be_zero_but_not_negative(kind, row):
    flat = np.where(np.arange(len(row)) < 2, 7, 7 * (kind == "xyxy"))
    assert evaluate([row], [1], [flat], kind=kind).mean_ap == 0
    for call in (
        lambda truth: evaluate([], [], truth, kind=kind),
        lambda truth: hmean([], truth, kind=kind),
        lambda truth: Evaluator(kind=kind).update([], [], truth),
    ):
        with pytest.raises(ValueError, match="truth must have no negative size, but row 1"):
            call([flat, row])


def test_a_few_thresholds_each_get_a_column():
    report = evaluate([[1] * 5], [1], [[1] * 5], thresholds=[0.7, 0.25])
    assert str(report).splitlines()[0].split()[-3:] == ["AP70", "AP25", "AP25-70"]
    with pytest.raises(TypeError, match="threshold must be one number"):
        report.curve(0, [0.7, 0.25])


@pytest.mark.parametrize("kind", scenes.RANDOM)
@pytest.mark.parametrize("protocol", ["voc12", "coco"])
def test_rows_of_zeros_are_padding(rng, kind, protocol):
    data = data_set(rng, kind)
    places, truth_places = rng.integers(len(data.boxes), size=30), rng.integers(len(data.truth), size=20)
    padded = scoring_oracles.DataSet(
        np.insert(data.boxes, places, 0, 0),
        np.insert(data.scores, places, [0, -1] * 15),
        np.insert(data.truth, truth_places, -0.0, 0),
        *(np.insert(one, places, value) for one, value in [(data.images, 1), (data.labels, [1, -1] * 15)]),
        *(np.insert(one, truth_places, value) for one, value in zip(data[5:], [1, [1, -1] * 10, False], strict=True)),
    )
    report, expected = (score(one, kind, protocol=protocol, max_detections=5) for one in (padded, data))
    assert str(report) == str(expected)
    np.testing.assert_equal(report.curve(1), expected.curve(1))
    is_real, truth_rows = padded.boxes.any(axis=1), np.flatnonzero(padded.truth.any(axis=1))
    assert_identical(report.match[is_real], np.where(expected.match < 0, -1, truth_rows[expected.match]))
    assert np.all(report.match[~is_real] == -1)
    results = [
        hmean(one.boxes, one.truth, kind=kind, images=one.images, truth_images=one.truth_images, ignore=one.ignore)
        for one in (padded, data)
    ]
    assert results[0] == results[1]


def test_a_shape_with_no_area_is_not_padding():
    assert evaluate([BOX], [0.9], [BOX, [0] * 5], protocol="voc12").mean_ap == 1
    assert evaluate([BOX], [0.9], [BOX, [1, 0, 0, 0, 0]], protocol="voc12").mean_ap == 0.5
    assert hmean([BOX, [0] * 5], [BOX, [1, 0, 0, 0, 0]], kind="rotated")[:2] == (1, 0.5)
    assert np.isnan(evaluate([[0] * 5], [0], [[0] * 5], images=[1], truth_images=[2]).mean_ap)


@pytest.mark.parametrize(
    ("labels", "truth_labels", "message"),
    [
        (["bus", "van"], ["car", "car"], "no value in common, .* 'bus' and 'car'"),
        (["Ship", "van"], ["ship", "van"], "labels has 'Ship' where truth_labels has 'ship'"),
        (["Ship", "ship"], ["ship", "ship"], "labels has 'Ship' where truth_labels has 'ship'"),
        (["ship", "ship"], ["SHIP", "ship"], "truth_labels has 'SHIP' where labels has 'ship'"),
        (["small vehicle", "van"], ["small-vehicle", "van"], "'small vehicle' where .* 'small-vehicle'"),
        (["SmallVehicle", "van"], ["small_vehicle", "van"], "'SmallVehicle' where .* 'small_vehicle'"),
        ([b"car ", b"van"], [b"car", b"van"], "labels has b'car ' where truth_labels has b'car'"),
    ],
)
def test_classes_that_cannot_match_are_refused(labels, truth_labels, message):
    with pytest.raises(ValueError, match=message):
        evaluate([BOX, FAR], [1, 1], [BOX, FAR], labels=labels, truth_labels=truth_labels)


@pytest.mark.parametrize(("one", "other"), [("a", "A"), ("1_11", "11_1"), ("-1", "1"), ("vehicle.car", "vehicle.bus")])
def test_names_that_really_differ_are_scored(one, other):
    assert evaluate(
        [BOX, FAR], [1, 1], [BOX, FAR], labels=[one, "x"], truth_labels=[other, "x"]
    ).mean_ap == pytest.approx(0.5)
    assert evaluate([BOX], [1], [BOX], labels=[1], truth_labels=[0]).mean_ap == 0


def test_a_curve_for_each_of_many_classes():
    """With a pass over the classes for each, this takes many minutes."""
    count = 200_000
    labels, boxes = np.arange(count), np.ones((count, 5))
    report = evaluate(boxes, labels, boxes, labels=labels, truth_labels=labels)
    assert [report.curve(label).score.item() for label in report.classes[::4]] == labels[::4].tolist()
    for wrong in ("car", [0], None):
        with pytest.raises(ValueError, match=r"classes, \[0, 1, 2, 3, 4, 5, ...\], got"):
            report.curve(wrong)
    report.classes = report.classes.astype(str)
    assert report.curve("7").score.item() == 7


def test_a_recall_of_exactly_three_tenths_misses_that_level():
    """The kits make their levels with np.arange, whose fourth is a little over 0.3."""
    truth = np.add(BOX, np.arange(10)[:, None] * [9, 0, 0, 0, 0])
    assert [evaluate(truth[:n], np.ones(n), truth).mean_ap for n in (2, 3, 4)] == pytest.approx(
        [3 / 11, 3 / 11, 5 / 11]
    )
