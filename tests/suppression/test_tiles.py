"""merge_tiles, on made-up scenes, on a simulated detector over real labels, and on real detections."""

from functools import partial

import numpy as np
import pytest

import fastgeom
from helpers import oracles, scenes, tiled_detector
from helpers.comparing import assert_identical

KINDS = ["rotated", "quadri", "xyxy"]
TILES = tiled_detector.windows(1600, 1600, 500, 100)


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
@pytest.mark.parametrize("threshold", [0.3, {"a": 0.1, "b": 0.6}])
def test_one_tile_is_plain_nms(rng, kind, threshold):
    boxes, scores = scenes.detections(rng, kind, 900, span=200), rng.integers(50, size=900)
    labels, images = rng.choice(["a", "b"], 900), rng.integers(2, size=900) * 10**12
    kept = fastgeom.box_nms(
        boxes,
        scores,
        threshold if threshold == 0.3 else {(i, k): v for k, v in threshold.items() for i in (0, 10**12)},
        labels=(images, labels),
        kind=kind,
    )
    result = fastgeom.merge_tiles(boxes, scores, [0, 0, 200, 200], threshold, kind=kind, labels=labels, images=images)
    np.testing.assert_equal(result, (boxes[kept], scores[kept], kept))


def test_classes_and_images_stay_apart_and_each_image_has_its_own_edges():
    parts, tiles = [[60, 10, 100, 20], [0, 10, 70, 20]], [[0, 0, 100, 100], [80, 0, 180, 100]]
    merge = partial(fastgeom.merge_tiles, parts, [2, 1], tiles, 0.5, kind="xyxy")
    assert [len(merge(**options)[2]) for options in ({}, {"labels": [0, 1]}, {"images": ["a", "b"]})] == [1, 2, 2]
    inside = [[60, 10, 96, 20], [4, 10, 70, 20]]
    assert [len(fastgeom.merge_tiles(inside, [2, 1], tiles, 0.5, kind="xyxy", margin=m)[2]) for m in (3, 5)] == [2, 1]


def test_a_small_object_on_a_large_one_keeps_its_own_score():
    boxes, tiles = [[10, 10, 96, 90], [88, 40, 99, 45], [50, 50, 60, 60]], [[0, 0, 100, 100]] * 2 + [[80, 0, 180, 100]]
    assert fastgeom.merge_tiles(boxes, [0.1, 0.9, 0.5], tiles, kind="xyxy")[2].tolist() == [1, 2, 0]


def test_a_lone_fragment_never_suppresses_a_whole_box():
    boxes, tiles = [[90, 50, 20, 10, 0], [45, 50, 70, 10, 0]], [[0, 0, 100, 100], [80, 0, 180, 100]]
    assert [fastgeom.merge_tiles(boxes, [0.9, 0.8], tiles, limit)[2].tolist() for limit in (0.1, 0.2)] == [[1], [0, 1]]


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


def maps_with_nms_and_merged(quads, scores, tiles, images, labels, truth, rows=slice(None)):
    """Give (voc12, coco) for each."""
    moved = quads + np.tile(tiles[:, :2], 4)
    kept = fastgeom.box_nms(moved, scores, 0.1, labels=(images, labels), kind="quadri")
    merged = fastgeom.merge_tiles(quads, scores, tiles, kind="quadri", labels=labels, images=images)
    true = {
        "truth_images": truth["image"][rows],
        "truth_labels": truth["labels"][rows],
        "ignore": truth["difficult"][rows],
    }
    score = partial(fastgeom.metrics.evaluate, truth=truth["quads"][rows], kind="quadri", **true)
    return np.array(
        [
            [score(boxes, new, images=images[i], labels=labels[i], protocol=one).mean_ap for one in ("voc12", "coco")]
            for boxes, new, i in [(moved[kept], scores[kept], kept), merged]
        ]
    )


@pytest.mark.parametrize("size", [1024, 640, 512])
def test_it_beats_nms_with_a_simulated_detector(rng, shared, size):
    truth = shared("dota_gt.npz")
    *found, source = tiled_detector.on_labels(rng, truth, size)
    plain, merged = maps_with_nms_and_merged(*found, truth["image"][source], truth["labels"][source], truth)
    assert np.all(merged > plain)


def test_it_beats_nms_on_real_detections(shared):
    found, truth = shared("dota_premerge.npz"), shared("dota_gt.npz")
    image_of, class_of = (
        np.array([truth[key].tolist().index(name) if name in truth[key] else -1 for name in found[key]])
        for key in ("image_names", "class_names")
    )
    rows = image_of[found["image"]] >= 0
    starts, images = found["patch"][rows, 1:].astype(float), image_of[found["image"][rows]]
    tiled = found["quads"][rows] - np.tile(starts, 4), found["scores"][rows], np.hstack([starts, starts + 600])
    is_seen = np.isin(truth["image"], images) & np.isin(truth["labels"], class_of)  # the detector lacks one class
    truth["difficult"][:] = 0
    plain, merged = maps_with_nms_and_merged(*tiled, images, class_of[found["labels"][rows]], truth, is_seen)
    assert plain[0].round(3) == 0.468
    assert merged[0] >= plain[0] + 0.025
    assert merged[1] > plain[1]
