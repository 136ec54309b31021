"""box_nms, against a plain greedy loop."""

import numpy as np
import pandas as pd
import pytest

import fastgeom
from fastgeom._inputs.kinds import spec_of
from fastgeom._shapes.reader import read_set
from fastgeom._suppression.crowded import is_crowded
from helpers import oracles, scenes
from helpers.kinds import IOU, NMS

pytestmark = pytest.mark.usefixtures("isa")

SAME = np.ones((4, 5))


def check(kind, boxes, scores, overlaps, threshold, labels=None, **options):
    expected_kept, expected_owner = oracles.greedy_nms(overlaps, scores, threshold, labels)
    kept, owner = NMS[kind](boxes, scores, threshold, labels, return_owner=True, **options)
    assert kept.dtype == owner.dtype == np.int64
    np.testing.assert_array_equal(kept, expected_kept)
    np.testing.assert_array_equal(owner, expected_owner)


def test_dota_keeps_the_published_rows(shared):
    data = shared("dota_premerge.npz")
    labels = data["image"].astype(int) * 100 + data["labels"]
    kept = fastgeom.nms_quadri(data["quads"], data["scores"], 0.1, labels)
    np.testing.assert_array_equal(np.sort(kept), np.flatnonzero(data["kept_published"]))


@pytest.mark.parametrize("mode", ["iou", "ios"])
@pytest.mark.parametrize("kind", NMS)
def test_agrees_with_a_loop_over_shapely(rng, kind, mode):
    boxes, scores = scenes.detections(rng, kind, 160), rng.integers(-9, 9, 160) / 4
    overlaps = oracles.shapely_overlap(boxes, boxes, mode)
    for threshold in (0, 0.3, 0.8, 1):
        for labels in (None, rng.integers(-1, 2, 160)):
            check(kind, boxes, scores, overlaps, threshold, labels, mode=mode)


def test_every_small_count(rng):
    for count in [*range(70), 127, 128, 129, 511, 512, 513]:
        boxes = scenes.detections(rng, "rotated", count, span=100)
        check("rotated", boxes, rng.random(count), fastgeom.box_iou_rotated(boxes, boxes), 0.2)


@pytest.mark.parametrize("kind", NMS)
def test_threads(rng, kind):
    boxes, scores = scenes.detections(rng, kind, 7000, span=1500).astype(np.float32), rng.random(7000, np.float32)
    overlaps = IOU[kind](boxes, boxes, out=np.empty((7000, 7000)))
    for threads, labels in [(1, None), (2, None), (5, rng.integers(0, 3, 7000))]:
        check(kind, boxes, scores, overlaps, 0.4, labels, threads=threads)


@pytest.mark.parametrize(("kind", "mode"), [("xyxy", "iou"), ("rotated", "giou"), ("3d", "iou"), ("quadri", "ios")])
def test_a_pile_with_ties_among_scattered_boxes(rng, kind, mode):
    """At 0.2 the pile is gone after one round of the route for crowded boxes. At 0.9 it takes several."""
    make = getattr(scenes, {"3d": "boxes_3d"}.get(kind, kind))
    boxes = rng.permutation(np.vstack([make(rng, 2700, 5, (30, 60)), make(rng, 300, 3000)])).astype(np.float32)
    scores = rng.integers(500, size=3000)
    assert is_crowded(read_set("boxes", boxes, spec_of("nms", kind, True, "bottom", False), None))
    overlaps = fastgeom.box_iou(boxes, boxes, kind=kind, mode=mode, out=np.empty((3000, 3000)))
    for threshold in (0.2, 0.9):
        expected = oracles.greedy_nms(overlaps, scores, threshold)[0]
        for max_keep in (None, 0, 400):
            kept = fastgeom.box_nms(boxes, scores, threshold, kind=kind, mode=mode, max_keep=max_keep)
            assert kept.dtype == np.int64
            np.testing.assert_array_equal(kept, expected[:max_keep])


def test_awkward_layouts(rng):
    for boxes in scenes.awkward_boxes(rng, 1500):
        for threshold in (0, 0.3, 0.9):
            check("rotated", boxes, rng.normal(size=len(boxes)), fastgeom.box_iou_rotated(boxes, boxes), threshold)


def test_large_piles(rng):
    groups, scores = rng.integers(0, 3, 150_000), rng.random(150_000)
    boxes = np.array([5, 5, 9, 4, 1]) + groups[:, None] * [50, 0, 0, 0, 0] + rng.normal(0, 0.01, (150_000, 5))
    kept, owner = fastgeom.nms_rotated(boxes, scores, 0.5, return_owner=True)
    best = np.array([np.argmax(scores * (groups == group)) for group in range(3)])
    np.testing.assert_array_equal(owner, best[groups])
    assert set(kept) == set(best)
    np.testing.assert_array_equal(fastgeom.nms_rotated(boxes, scores, 1), np.argsort(-scores))


def test_a_pile_of_flat_3d_boxes_is_kept_without_comparing_them():
    assert len(fastgeom.nms_3d(np.tile([0, 0, 0, 4, 2, 0, 0], (300_000, 1)), np.ones(300_000), 0.5)) == 300_000


def test_a_long_chain_of_rising_scores():
    """Each box waits on the next, across all regions and threads."""
    boxes = np.linspace([0, 0, 3, 2, 0], [49_999, 0, 3, 2, 0], 50_000)
    for threads in (1, 4):
        kept = fastgeom.nms_rotated(boxes, boxes[:, 0], 0.4, threads=threads)
        np.testing.assert_array_equal(kept, np.arange(49_999, 0, -2))


def test_a_pile_that_mostly_survives(rng):
    """Long enough for the tasks to pause and go on."""
    boxes, scores = scenes.quadri(rng, 3000, span=1), rng.random(3000)
    check("quadri", boxes, scores, fastgeom.box_iou_quadri(boxes, boxes), 0.7)


def test_a_value_on_the_threshold_does_not_suppress():
    for angle in np.linspace(0, 3, 50):
        boxes = [[3, 7, 6, 4, angle], [3, 7, 6, 2, angle]]
        assert fastgeom.nms_rotated(boxes, [2, 1], 0.5).tolist() == [0, 1]
        assert fastgeom.nms_rotated(boxes, [2, 1], 0.499999).tolist() == [0]
    assert fastgeom.nms_rotated([[0, 0, 2, 2, 0], [2, 0, 2, 2, 0]], [2, 1], 0).tolist() == [0, 1]


def test_options_reach_the_kernel(rng):
    boxes, scores = scenes.detections(rng, "3d", 200, span=100), rng.random(200)
    flat = scenes.footprints(boxes)
    check("3d", scenes.centred(boxes), scores, fastgeom.box_iou_3d(boxes, boxes), 0.3, z_origin="center")
    check("3d", boxes, scores, fastgeom.box_iou_rotated(flat, flat), 0.3, bev=True)
    check("rotated", flat * [1, 1, 1, 1, -1], scores, fastgeom.box_iou_rotated(flat, flat), 0.3, clockwise=False)


@pytest.mark.parametrize("max_keep", [0, 1, 17, 60, 10**30])
def test_max_keep_cuts_the_whole_result(rng, max_keep):
    arguments = scenes.detections(rng, "rotated", 900), rng.random(900), 0.3, rng.integers(0, 3, 900)
    all_kept, all_owners = fastgeom.nms_rotated(*arguments, return_owner=True)
    kept, owner = fastgeom.nms_rotated(*arguments, max_keep=max_keep, return_owner=True)
    np.testing.assert_array_equal(kept, all_kept[:max_keep])
    np.testing.assert_array_equal(owner, np.where(np.isin(all_owners, kept), all_owners, -1))


@pytest.mark.parametrize("count", [20, 6000])
@pytest.mark.parametrize("threshold", [0, 0.5, 1])
def test_stopping_early_with_ties_and_piles(rng, count, threshold):
    boxes, scores = scenes.detections(rng, "rotated", count, span=150), rng.integers(0, 4, count)
    boxes[scores == 3] = [50, 50, 20, 10, 1]  # the best keep only one, so the first tries fall short
    all_kept, all_owners = fastgeom.nms_rotated(boxes, scores, threshold, return_owner=True)
    for max_keep in (1, 2, 30, 300):
        kept, owner = fastgeom.nms_rotated(boxes, scores, threshold, max_keep=max_keep, return_owner=True)
        np.testing.assert_array_equal(kept, all_kept[:max_keep])
        np.testing.assert_array_equal(owner, np.where(np.isin(all_owners, kept), all_owners, -1))


def test_max_keep_stops_early():
    """All these needles cross, so deciding every one would take hours."""
    needles = np.linspace([0, 0, 9, 1e-9, 0], [0, 0, 9, 1e-9, 3], 10**6)
    assert fastgeom.nms_rotated(needles, np.ones(10**6), 0.5, max_keep=5).tolist() == [0, 1, 2, 3, 4]


@pytest.mark.parametrize("kind", NMS)
def test_a_few_boxes_with_labels(rng, kind):
    for count in range(1, 36):
        boxes, labels = scenes.detections(rng, kind, count, span=40), rng.integers(0, 2, count)
        check(kind, boxes, rng.integers(0, 9, count), IOU[kind](boxes, boxes, "ios"), 0.4, labels, mode="ios")


def test_large_integer_labels_beside_a_small_one_stay_apart():
    assert fastgeom.nms_rotated(SAME[:3], [3, 2, 1], 0.5, [2**63 + 1, 2**63 + 2, -1]).tolist() == [0, 1, 2]
    assert fastgeom.nms_rotated(SAME[:3], [3, 2, 1], 0.5, [2**63 + 1, 2**63 + 2, 0]).tolist() == [0, 1, 2]


@pytest.mark.parametrize("threshold", [0.7, np.float32(0.7), np.float16(0.7), np.array(0.7, np.float32)])
def test_a_short_float_threshold_means_its_decimal(threshold):
    assert len(fastgeom.nms_rotated([[0, 0, 10, 2, 0], [0, 0, 7, 2, 0]], [2, 1], threshold)) == 2
    assert len(fastgeom.nms_rotated([[0, 0, 10, 2, 0], [0, 0, 7.00001, 2, 0]], [2, 1], threshold)) == 1


def test_stacked_boxes(rng):
    for boxes in scenes.stacked_boxes(rng, 1500):
        check("3d", boxes, rng.random(len(boxes)), fastgeom.box_iou_3d(boxes, boxes), 0.1)


@pytest.mark.parametrize(
    ("scores", "order"),
    [
        ([1, 1 + 1e-15, 1 - 1e-15, 1], [1, 0, 3, 2]),
        ([-0.0, 0.0, -0.0, 5e-324], [3, 0, 1, 2]),
        ([-np.inf, np.inf, -1, -2], [1, 2, 3, 0]),
        (np.array([0, 2, 1, -(2**63)]) + np.array([2**62] * 3 + [0]), [1, 2, 0, 3]),
        ([2**63 + 1, 2**63 + 2, -1, 0], [1, 0, 3, 2]),
        (np.array([np.int64(2**62), np.int64(2**62 + 1), 0, 0.5], object), [1, 0, 3, 2]),
        (np.array([5, -7, 6, 0], ">i8"), [2, 0, 3, 1]),
        (np.float32([-0.0, 1e-45, 0.0, -1e-45]), [1, 0, 2, 3]),
        (np.array([2**64 - 2, 2**64 - 1, 0, 1], np.uint64), [1, 0, 3, 2]),
        (1 + np.finfo(np.longdouble).eps * np.arange(4).astype(np.longdouble), [3, 2, 1, 0]),
        (np.array([1, 9, 3, 9, 2, 9, 3, 9], ">f2")[::2], [1, 3, 2, 0]),
    ],
)
def test_scores_are_compared_at_their_own_precision(scores, order):
    assert fastgeom.nms_rotated(np.zeros((4, 5)), scores, 0.5).tolist() == order


def test_a_long_ranking_is_stable(rng):
    scores = np.r_[rng.normal(size=100_000).round(2), 1 + rng.integers(0, 999, 100_000) * 1e-16]
    kept = fastgeom.nms_rotated(np.zeros((200_000, 5)), scores, 0.5)
    np.testing.assert_array_equal(kept, np.argsort(-scores, kind="stable"))


@pytest.mark.parametrize(
    "labels",
    [
        [-(2**63), 2**63 - 1] * 2,
        [2**62, 2**62 + 1] * 2,
        [2**70, 2**70 + 1] * 2,
        [2**63 + 1, 2**63 + 2, 2**63 + 1, np.uint64(2**63 + 2)],
        ([5, 5, 5, 5], ["car", "van"] * 2),
        (np.array([-(2**63), 2**63 - 1] * 2), np.array([2**62, -(2**62)] * 2), [1] * 4),
        np.array([[0, 1], [1, 0]] * 2),
        [("a.png", 1), ("a.png", 2)] * 2,
        pd.DataFrame({"image": [2**60, 2**60 + 1] * 2, "class": [1.0] * 4}),
        np.ma.masked_array([1, 2] * 2, False),
        np.array([2**64 - 1, 2**64 - 2] * 2, np.uint64),
        [0.0, 1e30, -0.0, 1e30],
        np.array([3, 4, 3, 4], np.float16),
        [True, False] * 2,
        ["car", "cart"] * 2,
        [b"a", b""] * 2,
        pd.Series(["car", "van"] * 2, dtype="category"),
    ],
)
def test_labels_of_any_type(labels):
    assert fastgeom.nms_rotated(SAME, [4, 3, 2, 1], 0.5, labels, return_owner=True)[1].tolist() == [0, 1, 0, 1]


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"boxes": np.ones((1, 4, 5))}, ValueError, r"boxes must have shape \(n, 5\), got a batch of \(1,\); stack"),
        ({"boxes": np.ones(5)}, ValueError, r"got one box; pass \[boxes\]"),
        ({"scores": [1, 2]}, ValueError, r"scores must have shape \(4,\), one for each box, got \(2,\)"),
        ({"scores": [1, 2, np.nan, 3]}, ValueError, "scores must not be NaN, but row 2 is"),
        ({"scores": list("abcd")}, TypeError, "scores must hold real numbers"),
        ({"iou_threshold": 1.5}, ValueError, r"iou_threshold must lie in \[0, 1\], got 1.5"),
        ({"iou_threshold": np.nan}, ValueError, "iou_threshold must lie in"),
        ({"iou_threshold": "0.5"}, TypeError, "iou_threshold must hold real numbers"),
        ({"iou_threshold": [0.5, 0.5]}, TypeError, "iou_threshold must be one number"),
        ({"iou_threshold": None}, TypeError, "iou_threshold must be one number, got None"),
        ({"labels": [[1] * 4] * 2}, ValueError, r"labels must have shape \(4,\).*or be a tuple.*got \(2, 4\)"),
        ({"labels": ((1, 2, 3, 4),) * 4}, ValueError, "could be 4 parts or 4 rows"),
        ({"labels": [np.ones(4)] * 4}, ValueError, "could be 4 parts or 4 rows"),
        ({"labels": ([0] * 4, [0, 1])}, ValueError, r"labels must have shape \(4,\).*got \(2,\)"),
        ({"return_owner": pd.NA}, ValueError, "return_owner must have no missing values"),
        ({"labels": [1, "1", 2, 3]}, TypeError, "got a mixture"),
        ({"labels": pd.array([1, None, 2, 3], dtype="string")}, ValueError, "labels must have no missing values"),
        ({"scores": [1, pd.NA, 2, 3]}, ValueError, "scores must have no missing values, got pandas' <NA>"),
        ({"scores": np.ma.masked_equal([1, 2, 3, 9], 9)}, ValueError, "scores has masked values"),
        ({"threads": 0}, ValueError, "threads must be at least 1"),
        ({"labels": [1, 2, 2.5, 3]}, ValueError, "labels must hold integers, .* got 2.5"),
        ({"labels": [1, 2, np.nan, 3]}, ValueError, "got nan"),
        ({"labels": [1, 2, np.inf, 3]}, ValueError, "got inf"),
        ({"labels": ["a", None, "b", "c"]}, TypeError, "got None"),
        ({"mode": "iof"}, ValueError, "mode must be one of 'iou', 'ios', 'giou', got 'iof'"),
        ({"max_keep": -1}, ValueError, "max_keep must be at least 0"),
    ],
)
def test_bad_arguments(arguments, error, message):
    with pytest.raises(error, match=message):
        fastgeom.nms_rotated(**{"boxes": SAME, "scores": [1, 2, 3, 4], "iou_threshold": 0.5, **arguments})


@pytest.mark.parametrize("kind", NMS)
@pytest.mark.parametrize("count", [31, 33, 128, 129, 511, 512, 513])
def test_both_sides_of_where_the_index_takes_over(rng, kind, count):
    boxes, scores = scenes.detections(rng, kind, count, span=100), rng.integers(99, size=count)
    labels, overlaps = 2**62 + rng.integers(3, size=count), IOU[kind](boxes, boxes)
    check(kind, boxes, scores, overlaps, 0.3)
    check(kind, boxes, scores, overlaps, 0.3, labels)
    all_kept, all_owners = NMS[kind](boxes, scores, 0.3, return_owner=True)
    kept, owner = NMS[kind](boxes, scores, 0.3, return_owner=True, max_keep=3)
    np.testing.assert_equal((kept, owner), (all_kept[:3], np.where(np.isin(all_owners, kept), all_owners, -1)))
