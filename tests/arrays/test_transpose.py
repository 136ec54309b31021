"""transpose and confusion_transpose, against NumPy."""

import ml_dtypes
import numpy as np
import pytest

import fastgeom
from fastgeom import _transpose
from fastgeom.tiling import Strategy
from helpers.comparing import assert_identical, peak_memory

pytestmark = pytest.mark.usefixtures("isa")

DTYPES = ["u1", "f2", "f4", "f8", "?", ">i4", "c16", "M8[s]", "S3", "V5", "U3", "V20", "V37", ml_dtypes.bfloat16]
DTYPES += [np.dtype([("a", "u1"), ("b", "f4")], align=True)]


def random_array(rng, shape, dtype):
    dtype = np.dtype(dtype)
    return np.frombuffer(rng.bytes(int(np.prod(shape)) * dtype.itemsize + 1), dtype, offset=1).reshape(shape)


def random_view(rng, x):
    x = x[(..., *(slice(None, None, rng.choice([1, 1, 1, 1, 2, -1])) for _ in x.shape))]
    if x.ndim and rng.random() < 0.2:
        x = x[..., 1:] if rng.random() < 0.5 else np.broadcast_to(x[:1], x.shape)
    return x.transpose(rng.permutation(x.ndim))


def check(x, axes, offset=0, **options):
    """Transpose into the middle of a buffer, whose ends must stay as they are."""
    expected = x.view(f"V{x.itemsize}").transpose(axes)  # as bytes, with a record's padding
    memory = np.full(x.nbytes + 256, 0xAB, np.uint8)
    start = -memory.ctypes.data % 64 + 64 + offset
    out = np.ndarray(expected.shape, x.dtype, memory, start)
    assert fastgeom.transpose(x, axes, out=out, **options) is out
    is_equal = memory.tobytes() == b"\xab" * start + expected.tobytes() + b"\xab" * (256 - start)
    assert is_equal, (x.shape, x.strides, x.dtype, axes)


def random_shape(rng, size):
    rank = rng.integers(1, 8)
    return np.maximum(size ** rng.dirichlet(np.full(rank, 0.8)), 1).round().astype(int)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_small_arrays(rng, dtype):
    for _ in range(120):
        x = random_array(rng, random_shape(rng, 10 ** rng.uniform(0, 4.3)), dtype)
        x = random_view(rng, x) if rng.random() < 0.5 else x
        check(x, rng.permutation(x.ndim) - x.ndim * rng.integers(0, 2), rng.integers(64))


@pytest.mark.parametrize("dtype", ["u1", "f2", "f4", "f8", "S3", "c16", "V3000"])
def test_planned_arrays(rng, dtype):
    for _ in range(14):
        x = random_array(rng, random_shape(rng, rng.choice([1e6, 6e6]) / np.dtype(dtype).itemsize), dtype)
        x = random_view(rng, x) if rng.random() < 0.4 else x
        check(x, rng.permutation(x.ndim), rng.choice([0, 16, 1]), threads=rng.integers(1, 5))


@pytest.mark.parametrize("dtype", ["u1", "u2", "S3", "u4", "u8"])
def test_every_short_side(rng, dtype):
    for short in range(1, 36):
        for long in (short, 31, 64, 67, 1100):
            x = random_array(rng, (long, short), dtype)
            check(x, (1, 0))
            check(x.reshape(short, long), (1, 0))


@pytest.mark.parametrize("dtype", ["u1", "u2"])
def test_rows_a_power_of_two_apart(rng, dtype):
    for rows, columns in [(31, 1024), (32, 128), (64, 256), (65, 257), (200, 1000), (4099, 1024)]:
        check(random_array(rng, (rows, 1024), dtype)[:, :columns], (1, 0), rng.integers(64))


@pytest.mark.parametrize("dtype", ["u1", "u2", "u4", "u8"])
def test_large_planes_at_any_address(rng, dtype):
    for planes, offset in [(2, 0), (3, 16), (3, 1), (4, 8), (8, 56), (11, 3)]:
        length = 64 * (4_100_000 // (64 * planes * np.dtype(dtype).itemsize))
        x = random_array(rng, (length, planes), dtype)
        check(x, (1, 0), offset)
        check(x.reshape(planes, length)[:, 5:], (1, 0), offset)


STRATEGIES = [
    (Strategy.TENSOR_MOVE, "copy_run", (1100, 1, 1001), (1, 0, 2)),
    (Strategy.SMALL_SHAPE, "transpose_in_cache", (700, 901), (1, 0)),
    (Strategy.N_LAST_TRANSPOSE, "move_rows", (150, 201, 37), (1, 0, 2)),
    (Strategy.N_LAST_TRANSPOSE, "move_rows", (3, 5, 70_001), (1, 0, 2)),
    (Strategy.CUT_ONCE, "stream_planes", (400_001, 3), (1, 0)),
    (Strategy.CUT_TWICE, "stream_squares", (1031, 1100), (1, 0)),
    (Strategy.BIG_DIM, "stream_merged_axes", (11, 10, 11, 10, 11, 10), (5, 4, 3, 2, 1, 0)),
]


@pytest.fixture
def run_plan_with(monkeypatch):
    """Replace fields of each plan on its way to the driver. Return the list of (plan, routine) that then ran."""
    run_plan = _transpose.run_plan

    def patch(**fields):
        runs = []

        def changed(x, out, plan, *others):
            plan = plan._replace(**fields)
            runs.append((plan, run_plan(x, out, plan, *others)))

        monkeypatch.setattr(_transpose, "run_plan", changed)
        return runs

    return patch


@pytest.mark.parametrize(("strategy", "routine", "shape", "axes"), STRATEGIES)
def test_each_strategy_reaches_its_routine(rng, run_plan_with, strategy, routine, shape, axes):
    runs = run_plan_with()
    check(random_array(rng, shape, "u4"), axes, 4, threads=3)
    assert [(plan.strategy, name) for plan, name in runs] == [(strategy, routine)]

    runs = run_plan_with(ranges=((0, 1),))
    out = fastgeom.transpose(np.ones(shape, "u4"), axes, out=np.zeros([shape[axis] for axis in axes], "u4"))
    assert out.sum() == np.prod(runs[0][0].tile)


def test_the_strategy_alone_picks_the_routine(rng, run_plan_with):
    x = random_array(rng, (1031, 1100), "u4")
    for strategy, routine, _, _ in STRATEGIES:
        runs = run_plan_with(strategy=strategy)
        check(x, (1, 0))
        assert runs[0][1] == routine
    run_plan_with(strategy=None)
    with pytest.raises(ValueError, match="strategy must be a Strategy, got None"):
        fastgeom.transpose(x)


def test_the_result_is_new_and_contiguous():
    for x in (np.array(7.5), np.ones((0, 3)), np.arange(5), np.arange(6).reshape(2, 3).T, np.ones((1,) * 32)):
        result = fastgeom.transpose(x)
        assert_identical(result, x.T)
        assert result.flags.c_contiguous
        assert result.flags.owndata


def test_many_short_axes(rng):
    check(random_array(rng, (2,) * 22, "u1"), rng.permutation(22))


def test_views_are_not_copied_first():
    x, out = np.ones((60, 90, 40, 60), order="F")[::2], np.empty((30, 60, 3600))
    assert (
        peak_memory(lambda: fastgeom.transpose(x, (0, 3, 1, 2), out=out.reshape(30, 60, 90, 40), threads=2))
        < x.nbytes / 10
    )
    assert (
        peak_memory(lambda: fastgeom.confusion_transpose(x, (0, 2, 1), (30, -1, 60), False, out=out, threads=2))
        < x.nbytes / 10
    )


def test_confusion_transpose(rng):
    shapes = [(2, 3, 4, 6), (2, 4, 18), (2, 12, 6), (144,), (3, 1, 48), (9, 16), (6, 2, 2, 6, 1)]
    for _ in range(300):
        old, new = (shapes[i] for i in rng.integers(len(shapes), size=2))
        x = np.arange(144).reshape(old).copy(order=rng.choice(["C", "F"]))
        inferred = (*new[:-1], -1) if rng.random() < 0.5 else new
        perm = rng.permutation(len(old))
        result = fastgeom.confusion_transpose(x, perm, inferred, True)
        assert_identical(result, x.transpose(perm).reshape(new))
        perm = rng.permutation(len(new))
        result = fastgeom.confusion_transpose(x, perm, inferred, False)
        assert_identical(result, x.reshape(new).transpose(perm))
    assert fastgeom.confusion_transpose(np.ones((0, 4)), (1, 0), (2, -1), False).shape == (0, 2)


@pytest.mark.parametrize(
    ("perm", "shape", "first", "error", "message"),
    [
        ((0, 0), (6,), True, ValueError, r"perm must be a permutation of the 2 axes, got \(0, 0\)"),
        ((0, 2), (6,), True, ValueError, "perm must be a permutation"),
        ((1, 0), (6,), False, ValueError, "perm must be a permutation of the 1 axes"),
        ((1.0, 0), (6,), True, TypeError, "perm must be a sequence of integers"),
        ((1, 0), (4, 2), True, ValueError, r"shape must hold the 6 elements of x, got \(4, 2\)"),
        ((1, 0), (4, -1), False, ValueError, "shape must hold the 6 elements"),
        ((1, 0), (-1, -1), False, ValueError, "but for one -1"),
        ((1, 0), (-2, -3), True, ValueError, "none negative"),
    ],
)
def test_bad_permutations_and_shapes(perm, shape, first, error, message):
    with pytest.raises(error, match=message):
        fastgeom.confusion_transpose(np.ones((2, 3)), perm, shape, first)


def test_bad_arrays():
    x = np.ones((3, 3))
    with_references = [object, [("a", object)], *(["T"] if np.__version__ >= "2" else [])]
    for dtype in with_references:
        with pytest.raises(TypeError, match="a dtype without Python objects"):
            fastgeom.transpose(np.empty(3, dtype))
    with pytest.raises(ValueError, match="out must not share memory with x"):
        fastgeom.transpose(x, out=x)
    with pytest.raises(TypeError, match="out must have dtype float64, got int64"):
        fastgeom.transpose(x, out=np.ones((3, 3), np.int64))
    with pytest.raises(ValueError, match="threads must be at least 1"):
        fastgeom.transpose(x, threads=0)


@pytest.mark.slow
def test_more_than_2_to_the_31_elements(rng):
    x = np.add.outer(*(rng.integers(0, 256, length, np.uint8) for length in (46_500, 46_401)))
    result = fastgeom.transpose(x)
    for rows in (slice(0, 70), slice(-70, None), slice(None, None, 997)):
        np.testing.assert_array_equal(result[rows], x[:, rows].T)
        np.testing.assert_array_equal(result[:, rows], x[rows].T)
