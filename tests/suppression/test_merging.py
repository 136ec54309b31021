"""merge_boxes and soft_nms, and NMS with a threshold for each label."""

from collections import defaultdict

import numpy as np
import pytest
import shapely

import fastgeom
from helpers import oracles, scenes
from helpers.comparing import assert_identical
from helpers.kinds import IOU, NMS

MERGEABLE = ["rotated", "quadri", "3d"]


def disguised(rng, kind, rows):
    """The same shapes, written in other ways."""
    if kind == "quadri":
        return np.array(
            [np.roll(row.reshape(4, 2)[:: rng.choice([1, -1])], rng.integers(4), 0).ravel() for row in rows]
        )
    turns, rows, width = rng.integers(-9, 9, len(rows)), rows.copy(), 2 if kind == "rotated" else 3
    rows[turns % 2 == 1, width : width + 2] = rows[turns % 2 == 1, width : width + 2][:, ::-1]
    rows[:, -1] += turns * np.pi / 2
    return rows


@pytest.mark.parametrize("kind", MERGEABLE)
@pytest.mark.parametrize("weighted", [False, True])
def test_the_mean_sees_through_the_form_of_a_member(rng, kind, weighted):
    objects = scenes.corners(scenes.rotated(rng, 900)) if kind == "quadri" else scenes.RANDOM[kind](rng, 900)
    owner = np.r_[:900, rng.integers(-1, 900, 4100)]
    plain = objects[owner] + rng.normal(0, 0.08, (5000, objects.shape[1]))
    boxes, weights = np.vstack([plain[:900], disguised(rng, kind, plain[900:])]), rng.random(5000) if weighted else None
    kept, shares = rng.permutation(900)[:700], np.ones(5000) if weights is None else weights
    expected = [np.average(plain[owner == one], 0, shares[owner == one]) for one in kept]
    result = fastgeom.merge_boxes(boxes, kept, owner, weights, kind=kind, threads=3)
    np.testing.assert_allclose(result, expected, rtol=0, atol=1e-12)
    assert_identical(fastgeom.merge_boxes(boxes, kept, owner, weights, kind=kind, threads=1), result)


@pytest.mark.parametrize("kind", MERGEABLE)
def test_the_enclosure_is_the_min_area_rectangle(rng, kind):
    boxes = scenes.RANDOM[kind](rng, 300, span=150)
    kept, owner = NMS[kind](boxes, rng.random(300), 0.02, return_owner=True)
    result = fastgeom.merge_boxes(boxes, kept, owner, kind=kind, method="enclose")
    for merged, winner in zip(result, kept, strict=True):
        members = boxes[owner == winner]
        least = oracles.min_rectangle_area(shapely.get_coordinates(oracles.polygons(members)))
        assert oracles.polygons(merged[None])[0].area == pytest.approx(least, rel=1e-11)
        np.testing.assert_allclose(oracles.shapely_overlap(members, [merged], "iof"), 1, atol=1e-9)
        if kind != "quadri":
            assert abs(merged[-1] - boxes[winner, -1]) <= np.pi / 4 + 1e-12
        if kind == "3d":
            bottom = members[:, 2].min()
            np.testing.assert_allclose(merged[[2, 5]], [bottom, members[:, [2, 5]].sum(axis=1).max() - bottom])
    if kind == "3d":
        centred = fastgeom.merge_boxes(
            scenes.centred(boxes), kept, owner, kind=kind, method="enclose", z_origin="center"
        )
        np.testing.assert_allclose(centred, scenes.centred(result), atol=1e-12)


def test_merging_at_the_edges():
    boxes = np.float32([[1e7, 0, 4, 2, 3.125], [1e7 + 2, 0, 4, 2, -3.125], [0, 0, -1, 2, 1e9]])
    merged = fastgeom.merge_boxes(boxes, [2, 0, 0], [0, 0, 2])
    assert_identical(merged, np.float32([boxes[2], [1e7 + 1, 0, 4, 2, np.pi], [1e7 + 1, 0, 4, 2, np.pi]]))
    assert_identical(fastgeom.merge_boxes(boxes, [0], [0, 0, 2], [0, 0, 1]), boxes[:1])
    assert_identical(fastgeom.merge_boxes(boxes, [0], [0, 0, 2], [1e308] * 3), merged[1:2])
    square, in_z_order = [0, 0, 2, 0, 2, 2, 0, 2], [0, 0, 4, 0, 0, 2, 4, 2]
    assert fastgeom.merge_boxes([square, in_z_order], [0], [0, 0], kind="quadri").tolist() == [[0, 0, 3, 0, 3, 2, 0, 2]]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([0], [0, 2]), "owner must be indices into the 2 boxes or -1, got 2"),
        (([-1], [0, 0]), "kept must be indices into the 2 boxes, got -1"),
        (([0, 0], [0]), r"owner must have shape \(2,\)"),
        (([1], [0, 0]), r"must be its own owner, but owner\[1\] is 0"),
        (([True, False], [0, 0]), "kept must be a list of indices"),
        (([0], [0, 0], [1, -1]), "weights must be finite and not negative, but row 1 is -1"),
        (([0], [0, 0], [np.nan, 1]), "row 0 is nan"),
    ],
)
def test_bad_merges(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fastgeom.merge_boxes(np.ones((2, 5)), *arguments)


def soft_nms_by_a_loop(overlaps, scores, method, least):
    scores, kept, new_scores = np.where(scores >= least, scores, -1.0), [], []
    while scores.max() >= 0:
        kept.append(best := scores.argmax())
        new_scores.append(scores[best])
        iou = overlaps[best]
        scores = scores * (np.exp(-(iou**2) / 0.4) if method == "gaussian" else np.where(iou > 0.3, 1 - iou, 1))
        scores[(scores < least) | (np.arange(len(scores)) == best)] = -1
    return kept, new_scores


@pytest.mark.parametrize("kind", scenes.RANDOM)
@pytest.mark.parametrize("method", ["gaussian", "linear"])
@pytest.mark.parametrize("classes", [0, 3])
def test_soft_nms(rng, isa, kind, method, classes):
    boxes, scores = scenes.detections(rng, kind, 150), rng.integers(0, 40, 150) / 40
    labels = rng.integers(classes, size=150) if classes else None
    overlaps = oracles.shapely_overlap(boxes, boxes) * (1 if labels is None else labels == labels[:, None])
    options = {"kind": kind, "method": method, "sigma": 0.4, "min_score": 0.05, "labels": labels}
    (kept, new_scores), expected = (
        fastgeom.soft_nms(boxes, scores, **options),
        soft_nms_by_a_loop(overlaps, scores, method, 0.05),
    )
    assert kept.tolist() == expected[0]
    np.testing.assert_allclose(new_scores, expected[1], rtol=1e-9)


def test_soft_nms_of_many_labels_and_of_long_lists(rng):
    boxes, scores = scenes.detections(rng, "rotated", 4200, span=60), rng.random(4200)
    labels = np.where(rng.random(4200) < 0.5, 0, rng.integers(50, size=4200))
    expected = soft_nms_by_a_loop(IOU["rotated"](boxes, boxes) * (labels == labels[:, None]), scores, "gaussian", 1e-3)
    for threads in (1, 3):
        kept, new_scores = fastgeom.soft_nms(boxes, scores, sigma=0.4, labels=labels, threads=threads)
        assert kept.tolist() == expected[0]
        np.testing.assert_allclose(new_scores, expected[1], rtol=1e-12)


def test_soft_nms_at_the_edges():
    same, stacked = np.ones((2, 5)), [[0, 0, 0, 2, 2, 1, 0], [0, 0, 1, 2, 2, 1, 0]]
    assert_identical(fastgeom.soft_nms(same, np.float32([0.7, 0.6]), min_score=0.7)[1], np.float32([0.7]))
    assert fastgeom.soft_nms(same, [np.inf, np.inf], method="linear")[0].tolist() == [0]
    assert fastgeom.soft_nms(same, [1, 2], method="linear", min_score=0)[1].tolist() == [2, 0]
    assert fastgeom.soft_nms(stacked, [1, 1], kind="3d")[1].tolist() == [1, 1]
    assert fastgeom.soft_nms(stacked, [1, 1], kind="3d", bev=True)[1] == pytest.approx([1, np.exp(-2)])
    for name, value in [
        ("sigma", 0),
        ("min_score", -1),
        ("min_score", np.nan),
        ("method", "hard"),
        ("iou_threshold", 2),
    ]:
        with pytest.raises(ValueError, match=f"{name} must"):
            fastgeom.soft_nms(same, [1, 2], **{name: value})


@pytest.mark.parametrize("kind", NMS)
@pytest.mark.parametrize(("count", "max_keep"), [(30, None), (3000, None), (3000, 40)])
def test_a_threshold_for_each_label(rng, kind, count, max_keep):
    boxes, scores = scenes.detections(rng, kind, count), rng.random(count)
    thresholds = {"car": 0.1, "van": np.float32(0.7), "cone": 1, "unused": 0}
    labels, owner = rng.choice(["car", "van", "cone"], count), np.empty(count, np.int64)
    for label in ("car", "van", "cone"):
        rows = np.flatnonzero(labels == label)
        owner[rows] = rows[NMS[kind](boxes[rows], scores[rows], thresholds[label], return_owner=True)[1]]
    kept = np.array(sorted(set(owner), key=lambda row: -scores[row])[:max_keep])
    result = NMS[kind](boxes, scores, thresholds, labels, max_keep=max_keep, return_owner=True)
    np.testing.assert_equal(result, (kept, np.where(np.isin(owner, kept), owner, -1)))


def test_the_keys_of_thresholds():
    boxes, scores = [[0, 0, 4, 2, 0], [1, 0, 4, 2, 0]] * 2, [4, 3, 2, 1]
    for thresholds, labels in [
        (defaultdict(lambda: 0.9, {0: 0.1}), np.float32([0, 0, 1, 1])),
        ({(0, "a"): 0.1, (0, "b"): 0.9}, ([0] * 4, list("aabb"))),
    ]:
        assert fastgeom.nms_rotated(boxes, scores, thresholds, labels).tolist() == [0, 2, 3]
    assert len(fastgeom.nms_rotated([], [], {}, [])) == 0
    for thresholds, labels, message in [
        ({0: 0.1}, None, "so labels must be given"),
        ({0: 0.1}, [0, 0, 1, 1], "has none for 1"),
        ({0: 5}, [0] * 4, r"iou_threshold\[0\] must lie in"),
    ]:
        with pytest.raises(ValueError, match=message):
            fastgeom.nms_rotated(boxes, scores, thresholds, labels)


def test_the_mean_takes_the_form_with_the_nearest_corners(rng):
    """Two long boxes that differ by over 45 degrees must not become a square."""
    merged = fastgeom.merge_boxes([[0, 0, 10, 2, 0], [0, 0, 10, 2, 0.9]], [0], [0, 0])
    np.testing.assert_allclose(merged, [[0, 0, 10, 2, 0.45]])
    for winner, member in scenes.rotated(rng, 200).reshape(100, 2, 5):
        forms = np.array([member[[0, 1, 3, 2, 4]] if k % 2 else member for k in range(-12, 13)])
        forms[:, 4] += np.arange(-12, 13) * np.pi / 2
        forms = forms[abs(forms[:, 4] - winner[4]) < np.pi]
        nearest = forms[np.square(scenes.corners(forms) - scenes.corners(winner[None])).sum(axis=1).argmin()]
        np.testing.assert_allclose(fastgeom.merge_boxes([winner, member], [0], [0, 0])[0], (winner + nearest) / 2)


def test_soft_nms_refuses_logits():
    with pytest.raises(ValueError, match=r"must not be negative in Soft-NMS, but row 1 is -0.5; .* sigmoid"):
        fastgeom.soft_nms([[0, 0, 1, 1, 0], [9, 9, 1, 1, 0]], [2, -0.5])
