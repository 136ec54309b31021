"""The spatial index loses no pair: among long slanted shapes, and however its sorts are shared among threads."""

import numpy as np
import pytest

import fastgeom
from helpers import oracles, scenes
from helpers.comparing import assert_identical

pytestmark = pytest.mark.usefixtures("isa")


def fields(rng, count, origin):
    """Two fields of long boxes that cross, each box touching or overlapping the next; and some small boxes."""
    angles = rng.choice([0.5, -1], count) + rng.normal(0, 1e-3, count) * rng.integers(2, size=count)
    centres = (rng.uniform(-99, 99, count) + 1j * rng.integers(count, size=count) / 2) * np.exp(1j * angles)
    boxes = np.column_stack([centres.real + origin, centres.imag + origin, np.full(count, 500), np.ones(count), angles])
    boxes[::3] = boxes[::3, [0, 1, 3, 2, 4]] + [0, 0, 0, 0, np.pi / 2]
    boxes[::17, 2:4] = rng.uniform(-1, 5, (len(boxes[::17]), 2))
    return boxes


def as_kind(rng, boxes, kind):
    if kind in ("quadri", "polygon"):
        return scenes.corners(boxes)
    if kind == "rotated":
        return boxes
    solids = np.insert(boxes, [2, 4], [0, 2], axis=1)
    tilts = rng.normal(0, 1e-3, (len(boxes), 10)) * (np.arange(10) > 5)
    return solids if kind == "3d" else fastgeom.box_convert(solids, "3d", "cuboid") + tilts


@pytest.mark.parametrize("origin", [0, 1e7])
@pytest.mark.parametrize("kind", ["rotated", "anticlockwise", "quadri", "polygon", "3d", "cuboid"])
def test_long_slanted_shapes(rng, kind, origin):
    options = {"clockwise": False} if kind == "anticlockwise" else {"kind": kind}
    rows, small = (
        fields(rng, 300, origin),
        np.add(scenes.rotated(rng, 200, span=150, sizes=(1, 3)), [origin, origin, 0, 0, 0]),
    )
    rows, small = (as_kind(rng, one, kind) if "kind" in options else one * [1, 1, 1, 1, -1] for one in (rows, small))
    for first, second in [(rows, rows), (rows, small), (small, rows)]:
        matrix, pairs = (f(first, second, **options) for f in (fastgeom.box_iou, fastgeom.overlapping_pairs))
        assert 0 < len(pairs.row) < 0.6 * matrix.size
        np.testing.assert_equal(tuple(pairs), (*np.nonzero(matrix), matrix[matrix > 0]))
    rows, scores = np.tile(rows, (2, 1)), rng.random(600)  # too many for the small path
    expected = oracles.greedy_nms(fastgeom.box_iou(rows, rows, **options), scores, 0.2)
    np.testing.assert_equal(
        fastgeom.box_nms(rows, scores, 0.2, return_owner=True, **options), tuple(map(np.array, expected))
    )


@pytest.mark.parametrize("origin", [0, 2.0**51])
@pytest.mark.parametrize("kind", ["rotated", "xyxy", "3d", "cuboid"])
def test_a_threshold_narrows_the_search_without_losing_a_pair(rng, kind, origin):
    """The worst case is a box that holds only one end of another. At the far origin, bounds round to halves."""
    lengths = rng.integers(1, 40, 600)
    centres = 30 * rng.integers(2, size=600) + lengths / 2 * rng.choice([-1, 1], 600)
    boxes = np.column_stack([centres + origin, 0 * centres + origin, lengths, 0 * lengths + 2, 0 * lengths])
    boxes[::2] = boxes[::2, [1, 0, 3, 2, 4]]
    boxes[::7, 4] = rng.normal(0, 0.05, len(boxes[::7]))
    rows = (
        fastgeom.box_convert(boxes * [1, 1, 1, 1, 0], "rotated", kind) if kind == "xyxy" else as_kind(rng, boxes, kind)
    )
    matrix, scores = fastgeom.box_iou(rows, rows, kind=kind), rng.random(600)
    for threshold in (0.051, 0.301, 0.499, 0.701, 0.951):
        pairs = fastgeom.overlapping_pairs(rows, rows, threshold, kind=kind)
        np.testing.assert_equal(pairs[:2], np.nonzero(matrix > threshold))
        np.testing.assert_equal(
            fastgeom.box_nms(rows, scores, threshold, kind=kind, return_owner=True),
            tuple(map(np.array, oracles.greedy_nms(matrix, scores, threshold))),
        )


def test_a_high_threshold_keeps_the_pairs_of_diamonds(rng):
    """A square on its corner has the least of its area near its bounds. These are slid along the axes and scaled."""
    sides = rng.uniform(7, 10, (800, 1))
    boxes = np.hstack(
        [rng.normal(0, 1, (800, 2)) * rng.integers(2, size=(800, 2)), sides, sides, 0 * sides + np.pi / 4]
    )
    matrix = fastgeom.box_iou(boxes, boxes)
    for threshold in (0.52, 0.6, 0.8, 0.95, 0.999):
        np.testing.assert_equal(fastgeom.overlapping_pairs(boxes, boxes, threshold)[:2], np.nonzero(matrix > threshold))


def test_a_threshold_keeps_the_pairs_that_meet_only_at_an_edge():
    """Neither a triangle nor the smaller of two boxes has to reach far into the other's bounds."""
    triangle, its_base = [0, 0, 10, 5, 0, 10, 0, 10], [0, 0, 3, 1.5, 3, 8.5, 0, 10]
    assert fastgeom.overlapping_pairs([triangle], [its_base], 0.5, kind="quadri").value == pytest.approx([0.51])
    assert fastgeom.overlapping_pairs([[0, 0, 9, 9]], [[0, 0, 1, 1]], 0.5, kind="xyxy", mode="ios").value.item() == 1


@pytest.mark.parametrize("angles", [[0.5], [0.5, 2]])
def test_slanted_rows_take_linear_time(angles):
    """By their bounds alone, these take many minutes."""
    places, turns = 1j * np.arange(300_000), np.resize(angles, 300_000)
    centres = places * np.exp(1j * turns) + 1e8 * turns
    rows = np.column_stack([centres.real, centres.imag, 0 * turns + 1e6, 0 * turns + 0.8, turns])
    rows[0] = -1e10, 0, 1e9, 1e9, 0  # it outweighs them all
    assert len(fastgeom.box_nms(rows, turns, 0.1)) == len(rows)


def test_outliers_at_every_scale_fit_a_small_stack(python):
    program = """
        import threading, numpy as np, fastgeom
        boxes = np.column_stack([np.arange(9000) * 2, np.ones((9000, 4))])
        boxes[:90, 0] = 10.0 ** np.arange(5, 95)
        threading.stack_size(1 << 19)
        threading.Thread(target=lambda: print(len(fastgeom.box_nms(boxes, np.ones(9000), 0.5, threads=2)))).start()
    """
    assert python(program) == "9000"


LABELS = {
    "none": lambda rng, count: None,
    "a few": lambda rng, count: rng.integers(-2, 1, count),
    "sorted": lambda rng, count: np.arange(count) // 9000,
    "skewed": lambda rng, count: (rng.pareto(0.3, count) % 2**62).astype(np.int64) * rng.choice([-1, 1], count),
}


@pytest.mark.parametrize("labels", LABELS)
@pytest.mark.parametrize("layout", ["even", "outliers", "stacked"])
def test_any_number_of_threads_finds_each_box_and_ranks_it(rng, labels, layout):
    """Each box of a lattice comes twice, so the right answer is known."""
    sites = rng.permutation(np.indices((4, 4, 1250) if layout == "stacked" else (125, 160, 1)).reshape(3, -1).T) * 2.0
    if layout == "outliers":
        sites[:9, 0] += 10.0 ** np.arange(5, 14)
    boxes = np.tile(np.column_stack([sites, np.ones((20_000, 3)), rng.random(20_000)]), (2, 1))
    scores, codes = np.exp(rng.normal(0, 9, 40_000)).round(2), LABELS[labels](rng, 20_000)
    winners = np.arange(20_000) + 20_000 * (scores[20_000:] > scores[:20_000])
    for threads in (1, 2, 5):
        kept, owner = fastgeom.box_nms(
            boxes,
            scores,
            0.5,
            kind="3d",
            labels=codes if codes is None else np.tile(codes, 2),
            return_owner=True,
            threads=threads,
        )
        assert_identical(owner, np.tile(winners, 2))
        assert_identical(kept, winners[np.lexsort([winners, -scores[winners]])])
