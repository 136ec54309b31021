"""merge_tiles, on made-up scenes, on a simulated detector over real labels, and on real detections."""

from functools import partial

import numpy as np
import pytest

import fastgeom
from helpers import oracles, scenes, tiled_detector
from helpers.comparing import assert_identical

KINDS = ["rotated", "quadri", "xyxy"]
TILES = tiled_detector.windows(1600, 1600, 500, 100)
FOUR_TILES = tiled_detector.windows(1100, 1100, 600, 100)


def merged_quads(rng, objects, kind):
    quads, scores, tiles, _ = tiled_detector.detect(rng, scenes.corners(np.array(objects, float)), TILES, noise=0)
    boxes, new_scores, index = fastgeom.merge_tiles(
        fastgeom.box_convert(quads, "quadri", kind), scores, tiles, kind=kind
    )
    assert new_scores[0] == scores.max()
    assert np.all(new_scores >= scores[index])
    assert np.all(np.diff(new_scores) <= 0)
    return fastgeom.box_convert(boxes, kind, "quadri")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "objects",
    [
        pytest.param([[650, 200, 1000, 30, 0]], id="three tiles"),
        pytest.param([[200, 800, 30, 1500, 0]], id="four in a column"),
        pytest.param([[450, 450, 300, 300, 0]], id="four at a corner"),
        pytest.param([[480, 200, 80, 30, 0]], id="whole in one"),
        pytest.param([[400, 200, 200, 30, 0], [600, 200, 200, 30, 0]], id="end to end at an edge"),
        pytest.param([[350, 200, 200, 30, 0], [550, 200, 200, 30, 0]], id="end to end within the overlap"),
        pytest.param([[450, 200, 400, 30, 0], [450, 230, 400, 30, 0]], id="side by side across a seam"),
        pytest.param([[650, 200, 1000, 90, 0], [450, 200, 20, 20, 0]], id="a small one on a long one"),
    ],
)
def test_each_object_comes_back_whole(rng, kind, objects):
    overlaps = oracles.shapely_overlap(scenes.corners(np.array(objects, float)), merged_quads(rng, objects, kind))
    assert overlaps.shape == (len(objects), len(objects))
    np.testing.assert_allclose(overlaps.max(axis=1), 1)


@pytest.mark.parametrize("clockwise", [True, False])
def test_a_slanted_object(rng, clockwise):
    runway, mirror = np.array([[800, 700, 1500, 40, 0.6]]), [1, 1, 1, 1, 1 if clockwise else -1]
    quads, scores, tiles, _ = tiled_detector.detect(rng, scenes.corners(runway), TILES, noise=0)
    boxes = fastgeom.merge_tiles(
        fastgeom.box_convert(quads, "quadri", "rotated") * mirror, scores, tiles, clockwise=clockwise
    )[0]
    assert len(quads) > 4
    assert oracles.shapely_overlap(runway, boxes * mirror).item() > 0.9


@pytest.mark.parametrize("kind", KINDS)
def test_the_detections_of_one_tile_are_all_objects(rng, kind):
    boxes, scores = scenes.detections(rng, kind, 900, span=200), rng.integers(50, size=900)
    order = np.argsort(-scores, kind="stable")
    np.testing.assert_equal(
        fastgeom.merge_tiles(boxes, scores, [0, 0, 200, 200], kind=kind), (boxes[order], scores[order], order)
    )


def test_each_label_may_have_its_own_threshold():
    boxes, tiles = [[50, 10, 70, 20], [20, 10, 40, 20]] * 2, [[0, 0, 100, 100], [40, 0, 140, 100]] * 2
    index = fastgeom.merge_tiles(boxes, [4, 3, 2, 1], tiles, {"a": 0.3, "b": 0.34}, kind="xyxy", labels=list("aabb"))[2]
    assert index.tolist() == [0, 2, 3]


def test_overlapping_objects_are_each_joined_with_their_own_fragment():
    objects, tiles = (
        np.array([[200, 100, 460, 160], [220, 130, 480, 190]]),
        np.repeat([[0, 0, 400, 400], [300, 0, 700, 400]], 2, 0),
    )
    fragments = (
        np.clip(np.tile(objects, (2, 1)), tiles[:, [0, 1, 0, 1]], tiles[:, [2, 3, 2, 3]]) - tiles[:, [0, 1, 0, 1]]
    )
    assert fastgeom.merge_tiles(fragments, [4, 1, 2, 3], tiles, kind="xyxy")[0].tolist() == objects.tolist()


def test_a_corner_never_stands_for_a_box_that_was_seen_whole():
    box = np.array([[551, 611, 50, 33, 0.8]])
    quads, tiles, _ = tiled_detector.perfectly(scenes.corners(box), FOUR_TILES, "quadri")
    merged, scores, _ = fastgeom.merge_tiles(
        fastgeom.box_convert(quads, "quadri", "rotated"), [0.3, 0.8, 0.7, 0.7], tiles
    )
    assert (oracles.shapely_overlap(box, merged).tolist(), scores.tolist()) == ([[pytest.approx(1)]], [0.8])


@pytest.mark.parametrize("kind", KINDS)
def test_rows_of_ships_where_four_tiles_meet(rng, kind):
    rows = [np.array([[564, 491, 280, 30, 0.1], [560, 530, 280, 30, 0.1]])]
    for x, y, length, width, angle in rng.uniform([480, 480, 150, 20, -3], [620, 620, 400, 40, 3], (100, 5)):
        centres = x + 1j * y + (np.arange(6) - 2.5) * (width + 10) * 1j * np.exp(1j * angle)
        rows.append(np.array([[centre.real, centre.imag, length, width, angle] for centre in centres]))
    for ships in map(scenes.corners, rows):
        boxes, tiles, _ = tiled_detector.perfectly(ships, FOUR_TILES, kind)
        scores, true = rng.random(len(boxes)), fastgeom.box_convert(ships, "quadri", kind)
        merged = fastgeom.merge_tiles(boxes, scores, tiles, kind=kind)[0]
        iou = oracles.shapely_overlap(true, merged).max(axis=1)
        if kind != "xyxy":
            assert (len(merged), iou.min() > 0.95) == (len(ships), True)
        elif iou.min() <= 0.5:  # the axis-aligned boxes of slanted ships lie on each other, and may be joined wrongly
            moved = boxes + np.tile(tiles[:, :2], 2)
            kept = moved[fastgeom.box_nms(moved, scores, 0.1, kind=kind)]
            assert oracles.shapely_overlap(true[iou <= 0.5], kept).max() <= 0.5


def test_boxes_in_the_images_coordinates_are_refused(rng):
    with pytest.raises(ValueError, match=r"row 0, \[560.0, 10.0, 600.0, 20.0\], lies wholly outside its tile"):
        fastgeom.merge_tiles([[560, 10, 600, 20]], [1], [500, 0, 600, 100], kind="xyxy")
    quads, scores, tiles, _ = tiled_detector.detect(rng, scenes.corners(scenes.rotated(rng, 99, span=1600)), TILES)
    with pytest.raises(ValueError, match="subtract each tile's x1 and y1"):
        fastgeom.merge_tiles(quads + np.tile(tiles[:, :2], 4), scores, tiles, kind="quadri")


@pytest.mark.parametrize("boxes", [[[105, 10, 120, 20]], [[10, 10, 20, 20], [560, 10, 600, 20]]])
def test_a_stray_box_in_a_tiles_padding_is_no_error(boxes):
    assert len(fastgeom.merge_tiles(boxes, [1] * len(boxes), [500, 0, 600, 100], kind="xyxy")[0]) == len(boxes)


def test_classes_and_images_stay_apart_and_each_image_has_its_own_edges():
    parts, tiles = [[60, 10, 100, 20], [0, 10, 70, 20]], [[0, 0, 100, 100], [80, 0, 180, 100]]
    merge = partial(fastgeom.merge_tiles, parts, [2, 1], tiles, 0.5, kind="xyxy")
    assert [len(merge(**options)[2]) for options in ({}, {"labels": [0, 1]}, {"images": ["a", "b"]})] == [1, 2, 2]
    inside = [[60, 10, 96, 20], [4, 10, 70, 20]]
    assert [len(fastgeom.merge_tiles(inside, [2, 1], tiles, 0.5, kind="xyxy", margin=m)[2]) for m in (3, 5)] == [2, 1]


def test_a_small_object_on_a_large_one_keeps_its_own_score():
    boxes, tiles = [[10, 10, 96, 90], [88, 40, 99, 45], [50, 50, 60, 60]], [[0, 0, 100, 100]] * 2 + [[80, 0, 180, 100]]
    assert fastgeom.merge_tiles(boxes, [0.1, 0.9, 0.5], tiles, kind="xyxy")[2].tolist() == [1, 2, 0]


def test_a_fragment_does_not_make_one_object_of_two_whole_boxes():
    boxes = [[90, 10, 140, 60], [20, 50, 70, 100], [0, 52, 20, 58]]  # the last lies within both
    tiles = [[0, 0, 200, 200], [80, 0, 280, 200], [110, 0, 310, 200]]
    assert sorted(fastgeom.merge_tiles(boxes, [3, 2, 1], tiles, kind="xyxy")[2]) == [0, 1]


@pytest.mark.parametrize("kind", KINDS)
def test_padding_stays_padding(rng, kind):
    boxes = scenes.RANDOM[kind](rng, 2) * [[1], [0]]
    merged = fastgeom.merge_tiles(boxes, [1, 0], [[0, 0, 100, 100], [80, 70, 180, 170]], kind=kind)[0]
    assert_identical(merged, boxes)


def test_any_form_of_input_and_any_number_of_threads(rng):
    objects = scenes.corners(scenes.rotated(rng, 4000, span=1600, sizes=(5, 150)))
    quads, scores, tiles, source = tiled_detector.detect(rng, objects, TILES)
    merge, before = partial(fastgeom.merge_tiles, kind="quadri", labels=source % 9), quads.copy()
    expected = merge(quads, scores, tiles, threads=1)
    for result in [
        merge(quads, scores, tiles, threads=3),
        merge(quads.reshape(-1, 4, 2).tolist(), scores[:, None], np.asfortranarray(tiles, np.float32)),
    ]:
        for one, other in zip(result, expected, strict=True):
            assert_identical(one, other)
    assert_identical(quads, before)
    assert merge(np.float32(quads), scores, np.float32(tiles))[0].dtype == np.float32


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"tiles": [[0, 0, 9, 9]] * 2}, r"tiles must have shape \(1, 4\), one for each box"),
        ({"tiles": [[600, 0, 600, 600]]}, "with x1 < x2 and y1 < y2, but row 0"),
        ({"margin": -1}, "margin must be finite and not negative"),
        ({"kind": "3d"}, "kind must be 'rotated', 'xyxy' or 'quadri' for tiles"),
        ({"iou_threshold": 2}, "iou_threshold must lie in"),
        ({"images": [1, 2]}, "images must have shape"),
    ],
)
def test_bad_arguments(change, message):
    with pytest.raises(ValueError, match=message):
        fastgeom.merge_tiles(**{"boxes": [[1] * 5], "scores": [1], "tiles": [[0, 0, 9, 9]]} | change)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("size", [256, 512, 640])
def test_a_perfect_detector_stays_nearly_perfect(rng, shared, kind, size):
    truth = shared("dota_gt.npz")
    boxes, tiles, source = tiled_detector.on_labels(
        partial(tiled_detector.perfectly, kind=kind), truth, size, size // 5
    )
    groups, objects = np.column_stack([truth["image"], truth["labels"]]), np.unique(source)
    merged, _, index = fastgeom.merge_tiles(boxes, rng.random(len(boxes)), tiles, kind=kind, labels=groups[source])
    true = fastgeom.box_convert(truth["quads"][objects], "quadri", kind)
    found = np.count_nonzero(
        fastgeom.best_overlap(true, merged, kind=kind, labels1=groups[objects], labels2=groups[source[index]])[1] > 0.5
    )
    assert len(objects) - found < 0.005 * len(objects)
    assert len(merged) - found < 0.015 * len(objects)


def best_of_nms_and_merged(kind, quads, scores, tiles, images, labels, truth, protocol):
    """Return the mAP over the classes with ten true boxes or more."""
    boxes, moved, true = (
        fastgeom.box_convert(one, "quadri", kind) for one in (quads, quads + np.tile(tiles[:, :2], 4), truth["quads"])
    )
    options = {
        "kind": kind,
        "protocol": protocol,
        "max_detections": 10**6,
        "truth_images": truth["image"],
        "truth_labels": truth["labels"],
    }

    def mean_ap(boxes, scores, index):
        report = fastgeom.metrics.evaluate(boxes, scores, true, images=images[index], labels=labels[index], **options)
        return report.ap[np.isin(report.classes, np.flatnonzero(np.bincount(truth["labels"]) >= 10))].mean()

    kept = [fastgeom.box_nms(moved, scores, limit, labels=(images, labels), kind=kind) for limit in (0.1, 0.3, 0.5)]
    merged = fastgeom.merge_tiles(boxes, scores, tiles, kind=kind, labels=labels, images=images)
    return max(mean_ap(moved[rows], scores[rows], rows) for rows in kept), mean_ap(*merged)


@pytest.mark.parametrize("size", [1024, 640, 512])
@pytest.mark.parametrize("protocol", ["voc12", "coco"])
def test_it_beats_nms_with_a_noisy_detector(rng, shared, size, protocol):
    truth = shared("dota_gt.npz")
    *found, source = tiled_detector.on_labels(partial(tiled_detector.detect, rng), truth, size)
    plain, merged = best_of_nms_and_merged(
        "quadri", *found, truth["image"][source], truth["labels"][source], truth, protocol
    )
    assert merged > plain


@pytest.mark.parametrize(
    ("kind", "expected"), [("quadri", (0.637, 0.658)), ("rotated", (0.642, 0.658)), ("xyxy", (0.678, 0.702))]
)
def test_it_beats_nms_on_real_detections(shared, kind, expected):
    """docs/detections.rst gives these figures."""
    *found, truth = tiled_detector.real(shared("dota_premerge.npz"), shared("dota_gt.npz"))
    plain, merged = best_of_nms_and_merged(kind, *found, truth, "voc12")
    assert merged >= plain + 0.005
    assert (plain, merged) == pytest.approx(expected, abs=5e-4)
