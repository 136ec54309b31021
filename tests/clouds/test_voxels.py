import pickle
import tracemalloc

import numpy as np
import pytest

import fastgeom
from helpers import cloud_oracles as oracles
from helpers.comparing import assert_identical


def members(voxels):
    return list(zip(map(tuple, voxels.cells.tolist()), oracles.lists_of(voxels.offsets, voxels.indices), strict=True))


@pytest.mark.parametrize("layout", oracles.LAYOUTS)
@pytest.mark.parametrize(
    ("size", "bounds", "max_points", "max_voxels"),
    [
        (1, None, None, None),
        (1e-6, None, 2, 300),
        ((0.3, 0.2, 4), (-6, -4, -2, 6, 4, 2), 3, 200),
        (1e-5, (-20, -20, -20, 20, 20, 20), None, None),
    ],
)
def test_against_a_loop(isa, rng, layout, size, bounds, max_points, max_voxels):
    points = oracles.clouds(rng, 700)[layout]
    voxels = fastgeom.voxelize(points, size, bounds, max_points=max_points, max_voxels=max_voxels)
    assert members(voxels) == list(oracles.voxels(points, size, bounds, max_points, max_voxels).items())


@pytest.mark.parametrize("threads", [1, 3])
def test_a_real_scan_is_divided_in_its_own_precision(shared, threads):
    points, settings = shared("kitti_000008.npz")["points"], ((0.05, 0.05, 0.1), (0, -40, -3, 70.4, 40, 1))
    voxels = fastgeom.voxelize(np.float32(points), *settings, max_points=5, threads=threads)
    assert members(voxels) == list(oracles.voxels(np.float32(points), *settings, 5).items())
    assert members(voxels) != members(fastgeom.voxelize(np.float64(points), *settings, max_points=5))


def test_reported_cases(isa, shared):
    cases = [case for case in shared("clouds.json") if case["job"] == "voxelise"]
    assert len(cases) == 6
    for case in cases:
        given, right = case["inputs"], case["right"]
        limits = {name: given.get(name) for name in ("max_points", "max_voxels")}
        for dtype in (np.float32, np.float64):
            voxels = fastgeom.voxelize(np.array(given["points"], dtype), given["voxel_size"], given["range"], **limits)
            assert members(voxels) == list(zip(map(tuple, right["cells_xyz"]), right["members"], strict=True))


def test_the_ends_of_the_grid(isa):
    last = np.nextafter(np.float32(76.8), np.float32(0))
    points = np.float32([[last, 0, 0], [76.8, 0, 0], [-76.8, 0, 0]])
    assert fastgeom.voxelize(points, 0.32, [-76.8, 0, 0, 76.8, 1, 1]).cells[:, 0].tolist() == [479, 0]
    assert fastgeom.voxelize([[9.5, 0, 0], [10, 0, 0]], 3, [0, 0, 0, 10, 1, 1]).cells.tolist() == [[3, 0, 0]]
    cells = [sign * (2**19 + step) for sign in (1, -1) for step in range(-2, 3)]
    assert fastgeom.voxelize([[0, one + 0.5, 0] for one in cells * 2], 1).cells[:, 1].tolist() == cells


def test_a_mean_does_not_drift():
    x = np.tile(np.float32(206494 + 0.05 * np.arange(20)), 20)
    points = np.column_stack([x, 0 * x, 0 * x])
    mean = fastgeom.voxelize(points, 1).mean(points)
    assert_identical(mean, np.float32([[206494.475, 0, 0]]))


@pytest.mark.parametrize("max_points", [None, 2, 70])
@pytest.mark.parametrize(("dtype", "shape"), [("f4", (4,)), ("f4", (3,)), ("f2", ()), (">i8", (2, 3)), ("f8", (0,))])
def test_pad_and_mean(rng, max_points, dtype, shape):
    voxels = fastgeom.voxelize(rng.normal(size=(40_000, 3)), 0.2, max_points=max_points)
    values, lists = rng.uniform(1, 99, (80_000, *shape)).astype(dtype)[::2], oracles.lists_of(*voxels[1:])
    padded = np.zeros((len(lists), max_points or max(map(len, lists)), *shape), dtype)
    for voxel, rows in enumerate(lists):
        padded[voxel, : len(rows)] = values[rows]
    assert_identical(voxels.pad(values, threads=2), padded)
    means = (padded.sum(1, float).T / np.diff(voxels.offsets)).T
    np.testing.assert_allclose(voxels.mean(np.asfortranarray(values), threads=2), means, rtol=1e-7)


def test_the_mean_of_records_is_records():
    fields = [("intensity", "u1"), ("x", "f4"), ("y", "f4"), ("z", "f4"), ("colour", "u2", 3)]
    points = np.array([(255, 0, 0, 0, (1, 2, 3)), (7, 5, 5, 5, 0), (254, 0.5, 0, 0, (3, 3, 3))], fields)
    expected = [(254.5, 0.25, 0, 0, (2, 2.5, 3)), (7, 5, 5, 5, 0)]
    dtype = [("intensity", "f8"), *fields[1:4], ("colour", "f8", 3)]
    assert_identical(fastgeom.voxelize(points, 1).mean(points), np.array(expected, dtype))


@pytest.mark.parametrize("dtype", [object, "U3"])
def test_records_with_a_field_that_has_no_mean(dtype):
    points = np.array([(0, 1, 2, "car"), (3, 4, 5, "van")], [("x", "f4"), ("y", "f4"), ("z", "f4"), ("name", dtype)])
    voxels = fastgeom.voxelize(points, 1)
    assert voxels.cells.tolist() == [[0, 1, 2], [3, 4, 5]]
    with pytest.raises(TypeError, match=r"values\['name'\] must hold real numbers"):
        voxels.mean(points)


def test_it_unpacks_and_pickles_with_its_width():
    voxels = fastgeom.voxelize(np.eye(3), 1, max_points=7)
    assert len(voxels) == 3
    assert b"_clouds" not in pickle.dumps(voxels)
    assert pickle.loads(pickle.dumps(voxels)).pad(np.eye(3)).shape == (3, 7, 3)
    nothing = fastgeom.voxelize([], 1, max_points=7)
    assert (nothing.cells.shape, nothing.pad(np.ones((0, 4))).shape, nothing.mean([]).shape) == (
        (0, 3),
        (0, 7, 4),
        (0,),
    )


def test_memory_does_not_depend_on_the_grid(rng):
    points = rng.uniform(0, 1e6, (10_000, 3))
    tracemalloc.start()
    count = len(fastgeom.voxelize(points, 1e-3, [0, 0, 0, 1e6, 1e6, 1e6], max_voxels=10**12).cells)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == len(points)
    assert 40 * count < peak < 100 * count


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: fastgeom.voxelize(np.eye(3), 0), ValueError, "voxel_size must be one positive number"),
        (lambda: fastgeom.voxelize(np.eye(3, dtype="f4"), 1e-60), ValueError, "finite in float32"),
        (lambda: fastgeom.voxelize(np.eye(3), (1, 1)), ValueError, "or three"),
        (lambda: fastgeom.voxelize(np.eye(3), 1, [0, 9, 0, 9, 0, 9]), ValueError, "each minimum below its maximum"),
        (lambda: fastgeom.voxelize(np.eye(3), 1, [0, 0, 9, 9]), ValueError, "x_min, y_min, z_min, x_max, y_max, z_max"),
        (lambda: fastgeom.voxelize([np.eye(3)], 1), ValueError, r"shape \(p, 3 or more\), got"),
        (lambda: fastgeom.voxelize(np.eye(3), 1, max_points=-1), ValueError, "max_points must be at least 1"),
        (lambda: fastgeom.voxelize([[0, 0, 0], [1e30, 0, 0]], 1), ValueError, "row 1 .* pass bounds"),
        (lambda: fastgeom.voxelize(np.eye(3), 1).pad([1, 2]), ValueError, "a row for each point"),
        (lambda: fastgeom.voxelize(np.eye(3), 1).mean(3), ValueError, "a row for each point"),
        (lambda: fastgeom.Voxels(None, [0, 9], [0]).mean([1.0]), ValueError, "a row for each point"),
        (lambda: fastgeom.voxelize(np.eye(3), 1, max_points=2**50).pad(np.eye(3)), MemoryError, "max_points"),
    ],
)
def test_errors(call, error, words):
    with pytest.raises(error, match=words):
        call()


def test_the_width_survives_a_new_tuple():
    points = np.eye(3)[[0, 1, 0]]
    voxels = fastgeom.voxelize(points, 1, max_points=5)
    for same in (
        voxels._replace(cells=voxels.cells[:, ::-1]),
        type(voxels)(*voxels),
        pickle.loads(pickle.dumps(voxels)),
    ):
        assert isinstance(same, fastgeom.Voxels)
        assert same._replace().pad(points).shape == (2, 5, 3)
    assert fastgeom.voxelize(points, 1).pad(points).shape == (2, 2, 3)


def test_the_width_survives_a_data_loader_of_tensors():
    data, points = pytest.importorskip("torch.utils.data"), np.eye(3)[[0, 1, 0]]
    voxels = fastgeom.voxelize(points, 1, max_points=5)
    for batch_size in (None, 1):
        (loaded,) = data.DataLoader([voxels], batch_size)
        np.testing.assert_array_equal(pickle.loads(pickle.dumps(loaded)).pad(points), voxels.pad(points))
        np.testing.assert_array_equal(loaded.mean(points), voxels.mean(points))
    with pytest.raises(ValueError, match="pad each cloud before batching"):
        next(iter(data.DataLoader([voxels] * 2, 2))).pad(points)
