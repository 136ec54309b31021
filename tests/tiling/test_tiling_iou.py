import numpy as np
import pytest

from fastgeom.tiling import plan_iou


@pytest.mark.parametrize(
    ("n", "m", "aligned", "cores", "expected"),
    [
        (10, 3, False, 4, (10, 10, 3, 0, 3, ((0, 3), (3, 6), (6, 9), (9, 10)))),
        (3, 10, False, 2, (10, 10, 3, 1, 5, ((0, 5), (5, 10)))),
        (5, 5, False, 4, (5, 5, 5, 1, 2, ((0, 2), (2, 4), (4, 5), (5, 5)))),
        (2, 2, True, 3, (2, 2, 2, 0, 1, ((0, 1), (1, 2), (2, 2)))),
        (0, 0, False, 2, (0, 0, 0, 1, 0, ((0, 0), (0, 0)))),
        (2**40, 1, False, 1, (2**40, 2**40, 1, 0, 2**40, ((0, 2**40),))),
    ],
)
def test_worked_plans(n, m, aligned, cores, expected):
    plan = plan_iou(n, m, aligned=aligned, cores=cores)
    fields = ["task_num", "outer_loop_count", "inner_loop_count", "outer", "task_num_per_core", "ranges"]
    assert tuple(getattr(plan, field) for field in fields) == expected


def test_ranges_cover_the_tasks_in_order(rng):
    for n, m, cores in rng.integers(1, 70, (200, 3)):
        ranges = plan_iou(n, m, cores=cores).ranges
        assert len(ranges) == cores
        np.testing.assert_array_equal(np.concatenate([np.arange(*one) for one in ranges]), np.arange(max(n, m)))


def test_keys():
    keys = [
        plan_iou(4, 4, kind=kind, mode=mode, aligned=aligned, cores=1).key
        for kind in ("rotated", "quadri")
        for aligned in (True, False)
        for mode in ("iou", "iof")
    ]
    assert keys == list(range(8))
    assert plan_iou(4, 4, mode="ios", cores=1).key is None
    assert plan_iou(4, 4, kind="3d", cores=1).key is None


def test_a_plan_is_immutable():
    with pytest.raises(AttributeError):
        plan_iou(1, 1, cores=1).outer = 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"n": -1}, "n must be at least 0"),
        ({"cores": 0}, "cores must be at least 1"),
        ({"cores": 10**12}, "cores must be at most"),
        ({"kind": "circle"}, "kind must be one of"),
        ({"mode": "dice"}, "mode must be one of"),
        ({"aligned": True}, "needs n == m, got 2 and 3"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        plan_iou(**{"n": 2, "m": 3, "cores": 1, **arguments})
