"""The shapes of box_iou's calls and results, and that every form of call gives the same bits."""

import numpy as np
import pytest

import fastgeom
from fastgeom._overlap import dense
from helpers import scenes
from helpers.comparing import assert_identical, peak_memory
from helpers.kinds import IOU


def pair_by_pair(function, first, second):
    rows, columns = np.indices((len(first), len(second)))
    return function(first[rows], second[columns], "iof", True, threads=1)


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize("kind", IOU)
class TestSameBits:
    def test_lengths_around_the_vector_width(self, rng, kind):
        first, second = scenes.RANDOM[kind](rng, 18), scenes.RANDOM[kind](rng, 18)
        expected = pair_by_pair(IOU[kind], first, second)
        for n, m in np.ndindex(19, 19):
            padded = np.full(n * m + 8, -1.0)
            IOU[kind](first[:n], second[:m], "iof", out=padded[: n * m].reshape(n, m))
            np.testing.assert_array_equal(padded, np.r_[expected[:n, :m].ravel(), [-1] * 8])

    @pytest.mark.parametrize(("n", "m"), [(130, 130), (70, 1100), (1100, 70), (3, 9001), (9001, 3), (1, 20000)])
    def test_threads_and_partitions(self, rng, kind, n, m):
        first, second = scenes.RANDOM[kind](rng, n, span=200), scenes.RANDOM[kind](rng, m, span=200)
        expected = pair_by_pair(IOU[kind], first, second)
        for threads, dtype in [(1, float), (2, np.float32), (3, float), (7, np.float32), (None, float)]:
            out = np.full((n, m), np.nan, dtype)
            assert IOU[kind](first, second, "iof", out=out, threads=threads) is out
            np.testing.assert_array_equal(out, expected.astype(dtype))

    @pytest.mark.parametrize(
        ("leading1", "leading2"),
        [
            ((3, 4), (3, 4)),
            ((2, 1, 5), (3, 5)),
            ((7,), (2, 7)),
            ((900, 4), (900, 4)),
            ((2, 3, 150), (3, 150)),
        ],
    )
    def test_batches_broadcast(self, rng, kind, leading1, leading2):
        first, second = (
            scenes.RANDOM[kind](rng, np.prod(leading), span=40).reshape(*leading, -1)
            for leading in (leading1, leading2)
        )
        matrices, pairs = (
            IOU[kind](first, second, threads=3),
            IOU[kind](first, second, "iou", True, threads=3),
        )
        first, second = np.broadcast_arrays(first, second)
        assert matrices.shape == first.shape[:-1] + second.shape[-2:-1]
        for frame in np.ndindex(first.shape[:-2]):
            np.testing.assert_array_equal(matrices[frame], IOU[kind](first[frame], second[frame]))
        np.testing.assert_array_equal(pairs, np.diagonal(matrices, axis1=-2, axis2=-1))

    def test_a_single_row_loses_its_axis(self, rng, kind):
        rows = scenes.RANDOM[kind](rng, 9000, span=40)
        for aligned in (False, True):
            assert_identical(IOU[kind](rows[0], rows, "iof", aligned), IOU[kind](rows[:1], rows, "iof")[0])
            assert_identical(IOU[kind](rows, rows[0], "iof", aligned), IOU[kind](rows, rows[:1], "iof")[:, 0])
            batch = IOU[kind](rows.reshape(30, 300, -1), rows[0], "iof", aligned)
            assert_identical(batch, IOU[kind](rows, rows[0], "iof").reshape(30, 300))
            assert isinstance(IOU[kind](rows[0], rows[1], "iof", aligned), np.float64)


def test_a_result_on_fresh_pages_equals_one_in_used_memory(rng):
    first, second = scenes.rotated(rng, 3000, span=2000), scenes.rotated(rng, 3000, span=2000)
    expected = fastgeom.box_iou_rotated(first, second, out=np.ones((3000, 3000)))
    np.testing.assert_array_equal(fastgeom.box_iou_rotated(first, second), expected)


@pytest.mark.parametrize(
    ("shape1", "shape2", "aligned", "expected"),
    [
        ((0,), (3, 5), False, (0, 3)),
        ((3, 5), (0, 5), False, (3, 0)),
        ((0,), (0,), True, (0,)),
        ((5,), (0,), True, (0,)),
        ((0,), (2, 3, 5), False, (2, 0, 3)),
        ((0, 4, 5), (3, 5), False, (0, 4, 3)),
        ((2, 0, 5), (2, 0, 5), True, (2, 0)),
    ],
)
def test_empty_sets(shape1, shape2, aligned, expected):
    assert fastgeom.box_iou_rotated(np.ones(shape1), np.ones(shape2), aligned=aligned).shape == expected


def test_the_last_axis_tells_corners_from_rows(rng):
    quads = scenes.quadri(rng, 4, span=10)
    expected = fastgeom.box_iou_quadri(quads, quads)
    np.testing.assert_array_equal(fastgeom.box_iou_quadri(quads.reshape(4, 4, 2), quads), expected)
    np.testing.assert_array_equal(fastgeom.box_iou_quadri(quads[1].reshape(4, 2), quads), expected[1])


@pytest.fixture
def run_plan_with(monkeypatch):
    """Replace fields of each plan on its way to the driver. Return the list of the plans that then ran."""
    schedule_iou = dense.schedule_iou

    def patch(**fields):
        plans = []

        def changed(*arguments):
            schedule = schedule_iou(*arguments)
            plans.append(schedule.plan._replace(**fields))
            return schedule._replace(plan=plans[-1])

        monkeypatch.setattr(dense, "schedule_iou", changed)
        return plans

    return patch


@pytest.mark.parametrize("aligned", [False, True])
@pytest.mark.parametrize("mode", ["iou", "iof", "ios"])
@pytest.mark.parametrize("kind", IOU)
def test_a_call_runs_the_plan_that_plan_iou_gives(rng, run_plan_with, kind, mode, aligned):
    plans, rows = run_plan_with(), scenes.RANDOM[kind](rng, 40_000)
    others = rows if aligned else rows[:50]
    IOU[kind](rows, others, mode, aligned, threads=2)
    cores = len(plans[0].ranges)
    assert plans == [fastgeom.tiling.plan_iou(40_000, len(others), kind=kind, mode=mode, aligned=aligned, cores=cores)]


def test_the_driver_obeys_the_ranges(run_plan_with):
    run_plan_with(ranges=((10, 20),))
    out = fastgeom.box_iou_rotated(np.ones((200, 5)), np.ones((100, 5)), out=np.zeros((200, 100)))
    assert np.flatnonzero(out.all(axis=1)).tolist() == list(range(10, 20))
    assert out.sum() == 1000


def test_the_driver_obeys_the_key(rng, run_plan_with):
    boxes = scenes.rotated(rng, 200)
    expected = fastgeom.box_iou_rotated(boxes, boxes, "iof")
    run_plan_with(key=3)
    assert_identical(fastgeom.box_iou_rotated(boxes, boxes, "iou"), expected)
    for key in (0, 6):  # aligned, and quadrilaterals
        run_plan_with(key=key)
        with pytest.raises(ValueError, match=f"a plan with key {key} is for another kind of call"):
            fastgeom.box_iou_rotated(boxes, boxes)


def test_clean_input_is_not_copied(rng):
    boxes, out = scenes.rotated(rng, 200_000).astype(np.float32), np.empty((200_000, 3), np.float32)
    assert peak_memory(fastgeom.box_iou_rotated, boxes, boxes[:3], out=out) < boxes.nbytes / 10


@pytest.mark.slow
def test_more_than_2_to_the_31_results(rng):
    boxes = scenes.rotated(rng, 46_500, span=20_000).astype(np.float32)
    result = fastgeom.box_iou_rotated(boxes, boxes)
    assert result.size > 2**31
    assert np.all(result.diagonal() == 1)
    np.testing.assert_array_equal(result[-50:], fastgeom.box_iou_rotated(boxes[-50:], boxes))
