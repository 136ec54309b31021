"""overlapping_pairs and best_overlap, against the matrix, bit for bit."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse

import fastgeom
from helpers import scenes
from helpers.comparing import assert_identical
from helpers.kinds import IOU

pytestmark = pytest.mark.usefixtures("isa")


def check(kind, first, second, threshold=0.0, mode="iou", labels=(None, None), threads=None, **options):
    other = first if second is None else second
    exact = IOU[kind](first, other, mode, out=np.empty((len(first), len(other))), **options)
    if labels[0] is not None:
        exact *= np.equal.outer(labels[0], labels[0 if second is None else 1])
    if second is None:
        exact = exact * ~np.eye(len(first), dtype=bool) if mode == "iof" else np.triu(exact, 1)
    matrix = exact.astype(np.result_type(first, other))
    rows, columns = np.nonzero(exact > threshold * (1 + 1e-9))
    options.update(kind=kind, mode=mode, labels1=labels[0], labels2=labels[1], threads=threads)
    found = fastgeom.overlapping_pairs(first, second, threshold, **options)
    for result, expected in zip(found, (rows, columns, matrix[rows, columns]), strict=True):
        assert_identical(result, expected)
    if second is not None:
        index, value = fastgeom.best_overlap(first, second, **options)
        assert_identical(value, matrix.max(axis=1, initial=0))
        assert_identical(index + 1, np.pad(matrix, [(0, 0), (1, 0)]).argmax(axis=1))
    return len(rows)


@pytest.mark.parametrize("mode", ["iou", "iof", "ios", "intersection"])
@pytest.mark.parametrize("kind", IOU)
def test_equals_the_matrix(rng, kind, mode):
    boxes, labels = scenes.detections(rng, kind, 900), rng.integers(-2, 2, 900)
    for dtype, threshold, threads in [(float, 0, 1), (np.float32, 0, 2), (np.float32, 0.4, 3)]:
        first, second = np.split(boxes.astype(dtype), [500])
        assert check(kind, first, second, threshold, mode, threads=threads) > 100
        assert check(kind, first, None, threshold, mode, threads=threads) > 100
        assert check(kind, first, second, threshold, mode, np.split(labels, [500]), threads=threads) > 20
        assert check(kind, first, None, threshold, mode, (labels[:500], None), threads=threads) > 20


def test_small_and_lopsided_sets(rng):
    for n, m in [*np.ndindex(11, 11), (64, 65), (3, 5000), (5000, 3), (4097, 513)]:
        first, second = scenes.rotated(rng, n), scenes.rotated(rng, m).astype(np.float32)
        check("rotated", first, second)
        check("rotated", first[:600], None)


def test_awkward_layouts(rng):
    for boxes in scenes.awkward_boxes(rng, 1200):
        assert check("rotated", boxes, boxes[::-1]) > 1200
        check("rotated", boxes, None, 0.1)


def test_a_pile_long_enough_to_pause_the_tasks(rng):
    check("quadri", scenes.quadri(rng, 1500, span=1), scenes.quadri(rng, 3000, span=1), 0.5)


def test_a_search_that_visits_many_nodes_goes_on_where_it_stopped():
    crosses = np.tile([[0, 0, 100, 0.1, 0], [0, 0, 0.1, 100, 0]], (40_000, 1))
    crosses[[5, 41_000, -1]] = [0, 0, 50, 50, 0]
    assert check("rotated", np.array([[20, 20, 1, 1, 0]] * 3, float), crosses) == 9


def test_stacked_boxes(rng):
    for boxes in scenes.stacked_boxes(rng, 1500):
        assert check("3d", boxes, boxes[::-3]) > 200
        check("3d", boxes[:1] * [1, 1, 1, 9, 9, 9, 1], boxes, z_origin="center")
        check("3d", boxes, None, bev=True, threshold=0.5)


def test_a_tall_column_is_not_quadratic(rng):
    """With no z in the index, this is 5e11 pairs and takes hours."""
    cubes = rng.permutation(scenes.column(10**6))
    assert len(fastgeom.overlapping_pairs(cubes, kind="3d").row) == 0


def test_labels_of_several_parts(rng):
    boxes, image, kind = scenes.rotated(rng, 400), rng.integers(0, 3, 400), rng.choice(["car", "van"], 400)
    joint = image * 2 + (kind == "car")
    expected = fastgeom.overlapping_pairs(boxes[:150], boxes[150:], labels1=joint[:150], labels2=joint[150:])
    rows = list(zip(image[150:].tolist(), kind[150:].tolist(), strict=True))
    found = fastgeom.overlapping_pairs(boxes[:150], boxes[150:], labels1=(image[:150], kind[:150]), labels2=rows)
    assert_identical(found, expected)
    with pytest.raises(ValueError, match="labels1 and labels2 must have the same number of parts, got 2 and 1"):
        fastgeom.best_overlap(boxes, boxes, labels1=(image, kind), labels2=image)


def test_the_max_pairs_error_holds_no_working_memory():
    boxes = np.ones((300_000, 5))
    tracemalloc.start()
    with pytest.raises(ValueError, match="max_pairs") as caught:
        fastgeom.overlapping_pairs(boxes, max_pairs=4 * 10**6)
    held, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert caught.tb is not None
    assert peak > 16 * 4 * 10**6  # so the native buffers of the pairs are seen
    assert held < peak / 100


def test_3d_options(rng):
    boxes = scenes.detections(rng, "3d", 300)
    check("3d", boxes[:100], boxes, z_origin="center")
    check("3d", boxes[:100], boxes, bev=True)


def test_values_on_the_threshold_and_large_areas():
    boxes = np.array([[3, 7, 6, 4, 1], [3, 7, 6, 2, 1]], float)
    assert [check("rotated", boxes, None, threshold) for threshold in (0.5, 0.499999)] == [0, 1]
    assert [check("rotated", boxes, None, threshold, "intersection") for threshold in (12, 11.9)] == [0, 1]


def test_the_result_is_ready_for_scipy(rng):
    boxes = scenes.rotated(rng, 50)
    pairs = fastgeom.overlapping_pairs(boxes, boxes)
    matrix = scipy.sparse.coo_matrix((pairs.value, (pairs.row, pairs.col)), (50, 50))
    np.testing.assert_array_equal(matrix.toarray(), fastgeom.box_iou_rotated(boxes, boxes))


@pytest.mark.parametrize(
    ("labels1", "labels2"),
    [
        (["van", "car"], ["car", "lorry"]),
        ([1, 2], [2.0, 3.0]),
        ([-1, 5], np.array([5, 2**64 - 1], np.uint64)),
        ([2**53 + 1, 7], [7.0, 2.0**53]),
    ],
)
def test_labels_are_matched_by_value(labels1, labels2):
    index, _ = fastgeom.best_overlap(np.ones((2, 5)), np.ones((2, 5)), labels1=labels1, labels2=labels2)
    assert index.tolist() == [-1, 0]


def test_max_pairs():
    assert len(fastgeom.overlapping_pairs(np.ones((100, 5)), max_pairs=4950).row) == 4950
    for count in (100, 300_000):  # the second has 4.5e10 pairs
        with pytest.raises(ValueError, match="more than max_pairs=4,949 pairs overlap"):
            fastgeom.overlapping_pairs(np.ones((count, 5)), max_pairs=4949)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"kind": "2d"}, ValueError, "kind must be one of"),
        ({"kind": "quadri"}, ValueError, r"boxes1 must have shape \(n, 8\)"),
        ({"threshold": -0.1}, ValueError, "threshold must lie in"),
        ({"boxes2": np.ones((2, 7))}, ValueError, "which matches the kind '3d'"),
        ({"boxes2": 0.5}, TypeError, "pass it as threshold=0.5"),
        ({"threshold": 50}, ValueError, "threshold must lie in"),
        ({"labels1": [1, 2]}, ValueError, "must be given for each set"),
        ({"labels2": [1, 2]}, ValueError, "must be given for each set"),
        ({"boxes2": None, "labels1": [1, 2], "labels2": [1, 2]}, ValueError, "must be given for each set"),
        ({"labels1": [1, 2], "labels2": ["1", "2"]}, TypeError, "must be all numbers, all str or all bytes"),
    ],
)
def test_bad_arguments(arguments, error, message):
    with pytest.raises(error, match=message):
        fastgeom.overlapping_pairs(**{"boxes1": np.ones((2, 5)), "boxes2": np.ones((2, 5)), **arguments})


def test_anticlockwise_boxes(rng):
    boxes = scenes.rotated(rng, 200)
    mirrored = boxes * [1, 1, 1, 1, -1]
    for function in (fastgeom.overlapping_pairs, fastgeom.best_overlap):
        np.testing.assert_equal(
            function(boxes[:90], boxes[90:], clockwise=False), function(mirrored[:90], mirrored[90:])
        )


def test_labels_that_differ_only_in_case_are_refused():
    with pytest.raises(ValueError, match="labels1 has 'Car' where labels2 has 'car'"):
        fastgeom.best_overlap(np.ones((1, 5)), np.ones((1, 5)), labels1=["Car"], labels2=["car"])
