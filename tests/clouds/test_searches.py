"""Farthest points, nearest points and balls."""

import numpy as np
import pytest
from scipy.spatial import cKDTree

import fastgeom
from helpers import cloud_oracles as oracles
from helpers.comparing import assert_identical

each_layout = pytest.mark.parametrize("layout", oracles.LAYOUTS)


@each_layout
@pytest.mark.parametrize("count", [1, 31, 33, 256, 257, 2500])
def test_farthest_points(isa, rng, layout, count):
    points = oracles.clouds(rng, count)[layout]
    wanted, start = min(np.isfinite(points).all(1).sum(), 300), count // 4 * 2
    expected = oracles.farthest(points, wanted, start)
    assert fastgeom.farthest_points(points, wanted, start=start, threads=2).tolist() == expected


@each_layout
@pytest.mark.parametrize(("count", "k"), [(1, 3), (40, 1), (40, 50), (700, 3), (700, 16), (2500, 4), (2500, 17)])
def test_nearest_points(isa, rng, layout, count, k):
    points, queries = oracles.clouds(rng, count)[layout], oracles.clouds(rng, 30)[layout]
    for radius in (None, 2.0):
        indices, distances = fastgeom.nearest_points(points, queries, k, radius=radius, threads=2)
        expected = oracles.nearest(points, queries, k, radius)
        assert_identical(indices, expected[0])
        assert_identical(distances, expected[1].astype(points.dtype))


@each_layout
@pytest.mark.parametrize("count", [1, 100, 2500, 40_000])
@pytest.mark.parametrize("most", [None, 0, 5, 100])
def test_balls(isa, rng, layout, count, most):
    points, centres = oracles.clouds(rng, count)[layout], oracles.clouds(rng, 12)[layout]
    for radius in (0.5, 3, np.inf):
        found = fastgeom.points_in_balls(points, centres, radius, max_points=most, threads=2)
        assert oracles.lists_of(*found) == oracles.balls(points, centres, radius, most)


@pytest.mark.parametrize("threads", [1, 3])
def test_a_large_cloud_against_scipy(rng, threads):
    """Its tree is built in parts, and its queries are sorted."""
    points, queries = rng.normal(size=(2, 140_000, 3)), rng.normal(size=(2, 6000, 3))
    queries[1, ::7] = np.nan
    indices, distances = fastgeom.nearest_points(points, queries, 5, threads=threads)
    lists = oracles.lists_of(*fastgeom.points_in_balls(points, queries, 0.1, threads=threads))
    for frame, is_finite in enumerate(np.isfinite(queries).all(2)):
        tree, places = cKDTree(points[frame]), queries[frame, is_finite]
        expected = tree.query(places, 5)
        np.testing.assert_array_equal(indices[frame, is_finite], expected[1])
        np.testing.assert_allclose(distances[frame, is_finite], expected[0], rtol=1e-14)
        assert (indices[frame, ~is_finite] == -1).all()
        assert np.isposinf(distances[frame, ~is_finite]).all()
        theirs = iter(tree.query_ball_point(places, 0.1, return_sorted=True))
        assert lists[6000 * frame : 6000 * (frame + 1)] == [next(theirs) if one else [] for one in is_finite]


def test_the_real_sweep(shared):
    points = shared("argoverse2_sweep.npz")["points"]
    samples = fastgeom.farthest_points(points, 4096)
    assert samples[:60].tolist() == oracles.farthest(points, 60)
    centres = points[samples, :3].astype(float)
    distances = fastgeom.nearest_points(centres, points, 3)[1]
    np.testing.assert_allclose(distances, cKDTree(centres).query(points[:, :3], 3)[0], rtol=1e-14)
    assert distances[:, 0].max() <= cKDTree(centres).query(centres, 2)[0][:, 1].min()


def test_each_frame_of_a_batch_is_on_its_own(rng):
    frames = np.stack([oracles.clouds(rng, 900)[layout] for layout in ("plain", "spoilt", "half equal")])
    np.testing.assert_array_equal(
        fastgeom.farthest_points(frames, 500, threads=2), [fastgeom.farthest_points(one, 500) for one in frames]
    )
    for together, *apart in zip(
        fastgeom.nearest_points(frames, frames[:, :50], 4, threads=2),
        *(fastgeom.nearest_points(one, one[:50], 4) for one in frames),
        strict=True,
    ):
        np.testing.assert_array_equal(together, apart)


def test_the_radius_decides_as_the_distance_does(rng):
    points = rng.normal(size=(300, 3))
    distances = fastgeom.nearest_points(points, [[0, 0, 0]], 300)[1][0]
    for rank, distance in enumerate(distances):
        for radius, count in [(distance, rank), (np.nextafter(distance, 9), rank + 1)]:
            assert len(fastgeom.points_in_balls(points, [[0, 0, 0]], radius)[1]) == count
    assert fastgeom.points_in_balls([[0, 0, 0]], [[0, 0, 0]], 1e-200)[1].tolist() == [0]


def test_points_too_far_apart_for_a_square_are_refused():
    points = np.array([[0, 0, 0], [1e153, 1e153, 1e153], [-1e153, -1e153, -1e153], [np.inf, 1e300, 0]])
    assert fastgeom.farthest_points(points, 3, start=1).tolist() == [1, 2, 0]
    assert fastgeom.nearest_points(points, points[2:3], 4)[0].tolist() == [[2, 0, 1, -1]]
    for call in (
        lambda: fastgeom.farthest_points(-2 * points, 2),
        lambda: fastgeom.nearest_points(points, 2 * points, 1),
        lambda: fastgeom.points_in_balls(2 * points, points, 1),
    ):
        with pytest.raises(ValueError, match="must be at most 1e153 in magnitude, but row 1 is not"):
            call()


def test_reported_cases(shared):
    cases = [case for case in shared("clouds.json") if not case["job"].startswith("voxel")]
    assert len(cases) == 10
    for case in cases:
        given, right = case["inputs"], case["right"]
        if case["job"] == "farthest_point_sample":
            count = min(given["samples"], len(given["points"]))
            assert fastgeom.farthest_points(given["points"], count).tolist() == right["indices_without_repeats"]
        elif case["job"] == "ball_query":
            arguments = given["points"], given["centres"], given["radius"]
            for most, name in [(None, "all_inside"), (given["k"], "first_k_by_index")]:
                assert oracles.lists_of(*fastgeom.points_in_balls(*arguments, max_points=most)) == right[name]
            indices = fastgeom.nearest_points(*arguments[:2], given["k"], radius=given["radius"])[0]
            assert [row[row >= 0].tolist() for row in indices] == right["nearest_k"]
        else:
            indices, distances = fastgeom.nearest_points(given["points"], given["queries"], given["k"])
            assert (indices.tolist(), distances.tolist()) == ([[*right["indices"][0], -1]], [[2, 5, np.inf]])


def test_empty_sets():
    batch = np.ones((2, 4, 3))
    assert fastgeom.farthest_points([], 0).shape == (0,)
    assert fastgeom.farthest_points(batch[:0], 2).shape == (0, 2)
    assert fastgeom.nearest_points([], batch, 2)[0].tolist() == [[[-1, -1]] * 4] * 2
    assert fastgeom.nearest_points(batch, [], 2)[1].shape == (2, 0, 2)
    assert fastgeom.nearest_points(batch, batch, 0)[1].shape == (2, 4, 0)
    assert oracles.lists_of(*fastgeom.points_in_balls([], batch[0], 1)) == [[]] * 4
    assert oracles.lists_of(*fastgeom.points_in_balls(batch[0], [], 1)) == []


def test_data_as_users_hold_it(rng):
    clean = rng.integers(-99, 99, (300, 3)).astype(float)
    unaligned = np.ndarray(clean.shape, float, bytearray(clean.nbytes + 1), 1)
    unaligned[:] = clean

    def results(points):
        voxels = fastgeom.voxelize(points, 16)
        found = fastgeom.nearest_points(points, points, 3)[0], *fastgeom.points_in_balls(points, points, 30)
        return fastgeom.farthest_points(points, 50), *found, *voxels

    for points in [
        clean.tolist(),
        clean.astype(np.int8),
        clean.astype(np.float16),
        clean.astype(">f4"),
        np.asfortranarray(clean),
        clean[::-1].copy()[::-1],
        np.column_stack([clean, np.full(300, np.nan)]),
        np.rec.fromarrays(clean.T[::-1], names="z,y,x"),
        unaligned,
    ]:
        np.testing.assert_equal(results(points), results(clean))
    masked = np.ma.masked_array(clean, clean == clean[0, 0])
    np.testing.assert_equal(results(masked), results(masked.filled(np.nan)))


SPOILT = [[0, 0, 0], [np.nan, 0, 0], [1, 0, 0]]


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: fastgeom.farthest_points(SPOILT, 10**15), ValueError, "at most the number of points, 3"),
        (lambda: fastgeom.farthest_points(SPOILT, 3), ValueError, "finite points, 2, got 3"),
        (lambda: fastgeom.farthest_points([np.eye(3), SPOILT], 3), ValueError, "2 in frame 1"),
        (lambda: fastgeom.farthest_points(SPOILT, 1, start=1), ValueError, "start must be a finite point"),
        (lambda: fastgeom.farthest_points(SPOILT, 1, start=3), ValueError, "start must be at most 2"),
        (lambda: fastgeom.farthest_points(SPOILT, 0.5), TypeError, "count must be an integer"),
        (lambda: fastgeom.farthest_points(np.ones((9, 2)), 1), ValueError, "add a column of zeros"),
        (lambda: fastgeom.farthest_points(np.broadcast_to(0.0, (2**31, 3)), 1), ValueError, "at most 2,147,483,647"),
        (lambda: fastgeom.nearest_points(SPOILT, [0, 0, 0], 1), ValueError, "queries must have shape"),
        (lambda: fastgeom.nearest_points([SPOILT], SPOILT, 1), ValueError, r"shape \(1, q, 3 or more\)"),
        (lambda: fastgeom.nearest_points(SPOILT, SPOILT, -1), ValueError, "k must be at least 0"),
        (lambda: fastgeom.nearest_points(SPOILT, SPOILT, 2**50), MemoryError, "points_in_balls"),
        (
            lambda: fastgeom.points_in_balls(SPOILT, SPOILT, np.nan),
            ValueError,
            "radius must be one non-negative number",
        ),
        (
            lambda: fastgeom.points_in_balls(SPOILT, SPOILT, [1, 2, 3]),
            ValueError,
            "radius must be one non-negative number",
        ),
        (lambda: fastgeom.points_in_balls(SPOILT, [["a"] * 3], 1), TypeError, "centres must hold real numbers"),
    ],
)
def test_errors(call, error, words):
    with pytest.raises(error, match=words):
        call()
