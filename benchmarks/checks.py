"""Checks of the results that are timed. The answers come from shapely."""

import numpy as np
import shapely

from benchmarks import workloads


def polygons(boxes):
    if boxes.shape[1] == 4:
        return shapely.box(*boxes.T)
    quads = boxes if boxes.shape[1] == 8 else workloads.corners(boxes.astype(float))
    return shapely.polygons(quads.reshape(-1, 4, 2))


def iou_of(first, second):
    shared = shapely.area(shapely.intersection(first, second))
    return shared / (shapely.area(first) + shapely.area(second) - shared)


def shapely_pairs(first, second):
    """Return the rows, columns and IoU of the polygons that intersect."""
    rows, columns = shapely.STRtree(second).query(first, predicate="intersects")
    return rows, columns, iou_of(first[rows], second[columns])


def sample(count, size):
    """Give up to about that many indices, the first and the last among them."""
    return np.unique(np.r_[0, np.random.default_rng(0).integers(0, count, size), count - 1])


def near(shapes, box):
    """Return the indices of the rotated boxes whose circumscribed circles meet that of `box`."""
    reach = (np.hypot(shapes[:, 2], shapes[:, 3]) + np.hypot(box[2], box[3])) / 2
    return np.flatnonzero(np.hypot(shapes[:, 0] - box[0], shapes[:, 1] - box[1]) <= 1.001 * reach)


def same_overlaps(theirs, ours):
    """Whether a peer agrees on 99% of the pairs that either finds to overlap. Pairs that are apart prove nothing."""
    theirs = np.asarray(theirs).reshape(ours.shape)
    overlapping = (theirs > 1e-6) | (ours > 1e-6)
    return np.mean(abs(theirs[overlapping] - ours[overlapping]) < 1e-4) > 0.99


def check_matrix(result, first, second):
    """Compare whole rows, or a sample of long ones. The rows are picked without a look at the result."""
    rows, columns = sample(len(first), 20), sample(len(second), 20_000)
    expected = iou_of(polygons(first[rows])[:, None], polygons(second[columns]))
    assert expected.any()
    np.testing.assert_allclose(result[np.ix_(rows, columns)], expected, atol=1e-6)


def check_aligned(result, first, second):
    rows = sample(len(first), 2000)
    np.testing.assert_allclose(result[rows], iou_of(polygons(first[rows]), polygons(second[rows])), atol=1e-6)


def check_pairs(found, first, second):
    for row in sample(len(first), 20):
        columns = near(second, first[row])
        expected = iou_of(polygons(first[[row]]), polygons(second[columns]))
        np.testing.assert_array_equal(found.col[found.row == row], columns[expected > 0])
        np.testing.assert_allclose(found.value[found.row == row], expected[expected > 0], atol=1e-6)


def check_nms(kept, boxes, scores, threshold):
    """The kept rotated boxes fall in score, and a box is kept exactly when no better kept box overlaps it."""
    assert np.all(np.diff(scores[kept]) <= 0)
    winners, winning_scores = boxes[kept], scores[kept]
    for box in sample(len(boxes), 20_000 if len(boxes) <= 2000 else 200):
        others = near(winners, boxes[box])
        is_tied = winning_scores[others] == scores[box]
        better = others[(winning_scores[others] > scores[box]) | is_tied & (kept[others] < box)]
        assert (box in kept) == np.all(iou_of(polygons(boxes[[box]]), polygons(winners[better])) <= threshold)
