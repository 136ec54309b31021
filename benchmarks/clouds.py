"""Voxels, farthest points and neighbours."""

from functools import partial

import numpy as np
from scipy.spatial import cKDTree

import fastgeom
from benchmarks import peers, workloads
from benchmarks.timing import THREADS, cost, race, speedups


def padded_voxels(points, size, bounds, max_points, max_voxels):
    voxels = fastgeom.voxelize(points, size, bounds, max_points=max_points, max_voxels=max_voxels, threads=THREADS)
    return voxels.pad(points, threads=THREADS), voxels.cells[:, ::-1], np.diff(voxels.offsets)


def spconv_call(points, size, bounds, max_points, max_voxels):
    """Its results are views of its own buffers, which the next call overwrites. No copy is timed."""
    if peers.module("spconv") is None:
        return None
    from cumm import tensorview
    from spconv.utils import Point2VoxelCPU3d

    generator = Point2VoxelCPU3d(size, bounds, points.shape[1], max_voxels, max_points)
    given = tensorview.from_numpy(points)
    return lambda: [one.numpy_view() for one in generator.point_to_voxel(given)]


def voxels():
    points = np.ascontiguousarray(workloads.sweep()[0])
    for name, grid in workloads.GRIDS.items():
        theirs = spconv_call(points, *grid)  # it must outlive its results
        times = race({"fastgeom": partial(padded_voxels, points, *grid), "spconv": theirs})
        padded, cells, counts = times["fastgeom"].result
        np.testing.assert_array_equal(
            np.floor((padded[:, 0, :3] - np.float32(grid[1][:3])) / np.float32(grid[0])), cells[:, ::-1]
        )
        for timed in times.values():
            np.testing.assert_equal(tuple(timed.result), (padded, cells, counts))
        yield from speedups(f"A sweep in {name}, padded", times["fastgeom"], times, "spconv")


def spacing(samples):
    return cKDTree(samples).query(samples, 2)[0][:, 1].min()


def farthest():
    points, fpsample = workloads.cloud(), peers.module("fpsample")
    calls = {"fastgeom": partial(fastgeom.farthest_points, points, 4096, threads=THREADS)}
    calls |= {h: partial(fpsample.bucket_fps_kdline_sampling, points, 4096, h) for h in range(5, 10) if fpsample}
    times = race(calls)
    ours = times.pop("fastgeom")
    assert cKDTree(points[ours.result]).query(points)[0].max() <= spacing(points[ours.result])
    if times:
        best = min(times.values(), key=lambda timed: timed.seconds)
        assert abs(spacing(points[best.result]) / spacing(points[ours.result]) - 1) < 0.02  # it starts elsewhere
        yield from speedups("4,096 farthest of 16,384 points", ours, {"fpsample": best}, "fpsample")


def neighbours():
    points = workloads.cloud()
    centres, pykdtree = points[fastgeom.farthest_points(points, 4096)], peers.module("pykdtree")
    times = race(
        {
            "fastgeom": lambda: fastgeom.nearest_points(centres, points, 3, threads=THREADS)[::-1],
            "pykdtree": pykdtree
            and (lambda: peers.module("pykdtree.kdtree", "pykdtree").KDTree(centres).query(points, 3)),
            "SciPy": lambda: cKDTree(centres, balanced_tree=False).query(points, 3, workers=THREADS),
        }
    )
    for timed in times.values():
        np.testing.assert_allclose(timed.result[0], times["SciPy"].result[0], atol=1e-5)
    yield from speedups("3 nearest of 4,096 to 16,384 points", times["fastgeom"], times, "pykdtree", "SciPy")

    def scipy_balls():
        return cKDTree(points, balanced_tree=False).query_ball_point(centres, 0.8, workers=THREADS, return_sorted=True)

    ours = partial(fastgeom.points_in_balls, points, centres, 0.8, threads=THREADS)
    times = race({"fastgeom": ours, "SciPy": scipy_balls})
    np.testing.assert_array_equal(times["fastgeom"].result[1], np.concatenate(times["SciPy"].result))
    yield from speedups("4,096 balls in 16,384 points", times["fastgeom"], times, "SciPy")


def growth():
    """Each job's worst layout. The density stays, so that a ball holds as many points."""
    jobs = {
        "Voxels": lambda points: fastgeom.voxelize(points, 1, max_points=10, threads=THREADS).offsets,
        "4,096 farthest": lambda points: fastgeom.farthest_points(points, 4096, threads=THREADS),
        "Farthest quarter": lambda points: fastgeom.farthest_points(points, len(points) // 4, threads=THREADS),
        "3 nearest": lambda points: fastgeom.nearest_points(points, points, 3, threads=THREADS)[0],
        "Balls": lambda points: fastgeom.points_in_balls(points, points, 1.5, max_points=32, threads=THREADS)[1],
    }
    small, large = workloads.awkward_clouds(20_000), workloads.awkward_clouds(200_000)
    for job, call in jobs.items():
        rows = []
        for layout in small:
            times = race({"small": partial(call, small[layout]), "large": partial(call, large[layout])}, rounds=4)
            assert round(len(times["large"].result) / len(times["small"].result)) == (1 if "4,096" in job else 10)
            rows.append(cost(f"{job} of 200,000 points, {layout}", times["large"], "20,000 points", times["small"]))
        yield max(rows, key=lambda row: row.ratio)


BENCHMARKS = [voxels, farthest, neighbours, growth]
