"""The CUDA kernels on point clouds, against the CPU's. Indices must be equal, ties and all."""

import numpy as np
import pytest

from helpers import scenes
from helpers.gpu_calls import deterministic, emulated_cuda, mmcv, needs_emulator, needs_gpu, runtime, torch

stacked = pytest.importorskip("fastgeom.compat.pcdet._points")
GRID = (0.5, 0.5, 2), (-4, -4, -2, 4, 4, 2)


def awkward(rng, form, *shape):
    """With some points that are not finite, the first among them."""
    points = {
        "ties": rng.integers(-4, 5, (*shape, 3)).astype(np.float32),
        "float64": rng.normal(0, 2, (*shape, 3)),
        "float16": rng.normal(0, 2, (*shape, 3)).astype(np.float16),
        # float32 cannot tell these squares apart.
        "near ties": np.float32(rng.integers(-1, 2, (*shape, 3)) * 2 + rng.integers(3, size=(*shape, 3)) * 1e-9),
    }[form]
    points[..., ::23, 1], points[..., 5::31, 0] = np.nan, np.inf
    return points


@pytest.fixture(params=["ties", "float64", "float16", "near ties"])
def form(request):
    return request.param


@pytest.mark.parametrize(("count", "samples"), [(1, 3), (33, 40), (1100, 90)])
def test_farthest(both, rng, form, count, samples):
    np.testing.assert_equal(*both("sample_farthest", mmcv.furthest_point_sample, awkward(rng, form, 2, count), samples))


def test_farthest_with_leaves_longer_than_a_warp(both, rng):
    np.testing.assert_equal(*both("sample_farthest", mmcv.furthest_point_sample, awkward(rng, "float64", 1, 33_000), 9))


def test_farthest_by_distances(both, rng):
    distances = rng.integers(-3, 60, (2, 1100, 1100)).astype(np.float32)
    distances[:, ::3, ::5], distances[distances == 1] = np.nan, -0.0
    np.testing.assert_equal(*both("sample_by_distances", mmcv.furthest_point_sample_with_dist, distances, 30))


@pytest.mark.parametrize(("inner", "k"), [(0, 1), (0, 70), (2, 5)])
def test_balls(both, rng, form, inner, k):
    clouds = awkward(rng, form, 2, 300), awkward(rng, form, 2, 25)
    np.testing.assert_equal(*both("fill_balls", mmcv.ball_query, inner, 3, k, *clouds))


@pytest.mark.parametrize("k", [1, 20, 70, 130])
def test_nearest(both, rng, form, k):
    clouds = awkward(rng, form, 2, 120), awkward(rng, form, 2, 7)
    np.testing.assert_equal(*both("find_nearest", mmcv.knn, k, *clouds))
    np.testing.assert_equal(*both("find_nearest", mmcv.three_nn, *clouds[::-1]))


@pytest.mark.parametrize("count", [2, 600])
def test_a_few_nearest_of_many_queries(both, rng, form, monkeypatch, count):
    monkeypatch.setattr("fastgeom.torch._ops.nearest_points._MANY_QUERIES", 300)
    points, queries = awkward(rng, form, 2, 600)[:, :count], awkward(rng, form, 2, 150)
    np.testing.assert_equal(*both("find_few_nearest", mmcv.knn, 2, points, queries))
    np.testing.assert_equal(*both("find_few_nearest", mmcv.three_nn, queries, points))


def test_stacked_frames(both, rng, form):
    points, centres = (awkward(rng, form, 200), np.array([130, 0, 70])), (awkward(rng, form, 30), np.array([9, 2, 19]))
    np.testing.assert_equal(*both("fill_balls", stacked.stacked_ball_query, 3, 4, *points, *centres))
    np.testing.assert_equal(*both("find_nearest", stacked.stacked_three_nn, *centres, *points))
    for samples in (6, [9, 0, 80], np.array([3, 2, 1])):
        np.testing.assert_equal(*both("sample_farthest", stacked.stacked_farthest_points, *points, samples))


@pytest.mark.parametrize("counts", [[900, 900], [-5, 20], [3, 4]])
def test_wrong_counts_lead_to_no_row_outside_the_stack(device, rng, counts):
    """The host refuses them, but a GPU would have to wait for that."""
    frames = rng.normal(size=(40, 3)), np.array(counts)
    assert 0 < device("fill_balls", stacked.stacked_ball_query, 3, 4, *frames, *frames)[0].max() < 40
    assert 0 < device("sample_farthest", stacked.stacked_farthest_points, *frames, 3).max() <= 40


@pytest.mark.parametrize("limits", [(1, 9999), (3, 40), (50, 0), (-1, -1)])
def test_voxels(both, rng, form, limits):
    kernel = "cells_of_points" if -1 in limits else "fill_voxels"
    np.testing.assert_equal(*both(kernel, mmcv.voxelization, awkward(rng, form, 1500), *GRID, *limits))


@pytest.mark.parametrize("size", [(0.2, 0.2, 8), (0.075, 0.075, 0.2), (1e-4, 1e-4, 1e-4), (1e-7, 1e-7, 1e-7)])
def test_voxels_of_a_real_sweep(both, shared, size):
    """The finest grid has more cells than an int64 can number, and goes through the host."""
    arguments = shared("argoverse2_sweep.npz")["points"], size, (-54, -54, -5, 54, 54, 3), 10, 30_000
    np.testing.assert_equal(*both("fill_voxels" if size[0] > 1e-7 else None, mmcv.voxelization, *arguments))


def pooled_with_gradients(features, points, boxes):
    features = features.detach().requires_grad_()
    results = [mmcv.RoIAwarePool3d((2, 3, 2), 4, mode)(boxes, points, features) for mode in ("max", "avg")]
    results += [mmcv.dynamic_scatter(features, (points / 20).int(), mode)[0] for mode in ("max", "mean", "sum")]
    results += [stacked.pool_voxels(boxes, points, features, 2, 9, "max")]
    results += [stacked.pool_points(points[None], features[None], boxes[None], [1, 2, 0.5], 40)[0]]
    return *results, *(torch.autograd.grad(one.sin().sum(), features)[0] for one in results)


def pooling_scene(rng, points=900, boxes=9, dtype=torch.float64):
    return torch.tensor(rng.normal(size=(points, 5))).to(dtype), scenes.cloud(rng, points), scenes.boxes_3d(rng, boxes)


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-12), (torch.float32, 1e-4), (torch.float16, 0.05)])
def test_pooling(both, rng, monkeypatch, dtype, tolerance):
    monkeypatch.setattr("fastgeom.torch._ops.pool_box_voxels._PAIRS_AT_ONCE", 4000)
    for result, expected in zip(
        *both("spread_runs", pooled_with_gradients, *pooling_scene(rng, dtype=dtype)), strict=True
    ):
        assert expected.any()
        np.testing.assert_allclose(result, expected, tolerance, tolerance)


@pytest.mark.parametrize(("points", "boxes"), [(0, 0), (0, 3), (9, 0)])
def test_pooling_of_nothing(both, rng, points, boxes):
    np.testing.assert_allclose(
        *(
            np.hstack([one.ravel() for one in results])
            for results in both(None, pooled_with_gradients, *pooling_scene(rng, points, boxes))
        )
    )


def test_deterministic_pooling_repeats_its_bits(device, rng):
    features, points, boxes = pooling_scene(rng, dtype=torch.float32)
    arguments = "spread_runs", pooled_with_gradients, features, points, np.vstack([boxes, boxes + 0.5, boxes - 0.5])
    with deterministic():
        first, second = device(*arguments), device(*arguments)
    np.testing.assert_equal(first, second)
    for result, expected in zip(first, device(*arguments), strict=True):
        np.testing.assert_allclose(result, expected, 1e-4, 1e-4)


def searches(points, samples=20):
    centres = mmcv.gather_points(points.mT, mmcv.furthest_point_sample(points, samples)).mT
    return (
        centres,
        mmcv.ball_query(0, 0.8, 16, points, centres),
        *mmcv.three_nn(points, centres),
        *mmcv.voxelization(points[0], *GRID),
    )


def test_a_grid_smaller_than_the_work(both, rng, monkeypatch):
    monkeypatch.setattr(runtime, "MAX_BLOCKS", 1)
    np.testing.assert_equal(*both("sample_farthest", searches, rng.normal(size=(3, 150, 3))))


@needs_emulator
def test_a_card_with_no_instruction_for_a_warps_maximum(rng):
    points = torch.tensor(awkward(rng, "ties", 1, 1100))
    with emulated_cuda(("#if __CUDA_ARCH__ >= 800", "#if 0")) as launches:
        samples = mmcv.furthest_point_sample(points, 20)
    assert launches
    assert torch.equal(samples, mmcv.furthest_point_sample(points, 20))


@needs_gpu
def test_clouds_of_real_size(both, rng):
    np.testing.assert_equal(*both("sample_farthest", searches, np.float32(rng.normal(0, 5, (8, 16_384, 3))), 4096))
