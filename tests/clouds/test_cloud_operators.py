"""mmcv's operators on point clouds, against plain loops; and as a model uses them."""

import io

import numpy as np
import pytest

from helpers import cloud_oracles as oracles
from helpers import scenes
from helpers.comparing import assert_identical
from helpers.oracles import scipy_inside

torch = pytest.importorskip("torch")
ops = pytest.importorskip("fastgeom.compat.mmcv")
pcdet = pytest.importorskip("fastgeom.compat.pcdet")
other_device = pytest.importorskip("helpers.other_device")
needs_graphs = pytest.mark.skipif(not hasattr(torch.library, "register_fake"), reason="needs PyTorch 2.4")
pytestmark = pytest.mark.usefixtures("route")
GRID = (0.5, 0.5, 2), (-4, -4, -2, 4, 4, 2)


def lattice(rng, *shape):
    return rng.integers(-3, 4, (*shape, 3)).astype(np.float32)


@pytest.mark.parametrize("columns", [1, 2, 4])
@pytest.mark.parametrize(("start", "step"), [(4000, 0.5), (60, 0.01)])
def test_far_points_are_their_own_nearest(columns, start, step):
    points = torch.full((1, 26, columns), 0.75 * start)
    points[0, :, 0] = start + step * torch.arange(26)
    assert ops.knn(1, points).flatten().tolist() == list(range(26))
    distances, indices = ops.three_nn(points, points)
    assert (indices[0, :, 0].tolist(), distances[0, :, 0].tolist()) == (list(range(26)), [0] * 26)


@pytest.mark.parametrize("columns", [2, 4, 9])
def test_ties_go_to_the_lowest_index_and_nan_is_never_near(rng, columns):
    points = rng.integers(2, size=(2, 70, columns)).astype(np.float32)
    squares = np.square(points[:, :, None] - points[:, None]).sum(-1)
    source = torch.tensor(points)
    source[:, 0, -1], squares[:, :, 0] = np.nan, np.inf
    expected = squares.argsort(axis=-1, kind="stable")
    assert ops.three_nn(torch.tensor(points), source)[1].tolist() == expected[..., :3].tolist()
    if columns <= 4:
        assert ops.knn(30, source, torch.tensor(points)).mT.tolist() == expected[..., :30].tolist()


@pytest.mark.parametrize("columns", [5, 64])
def test_knn_reads_features_as_mmcvs_kernel_does(rng, columns):
    """That steps through the tensor by three numbers a point, whatever its width."""
    points, centres = rng.normal(size=(2, 40, columns)), rng.normal(size=(2, 7, columns))
    result = ops.knn(5, torch.tensor(points), torch.tensor(centres))
    for frame in range(2):
        rows = [
            [one.flat[(frame * len(one[0]) + k) * 3 + np.arange(3)] for k in range(len(one[0]))]
            for one in (points, centres)
        ]
        assert result[frame].T.tolist() == oracles.nearest(*map(np.array, rows), 5)[0].tolist()
    assert torch.equal(ops.knn(5, *(torch.tensor(one).mT.contiguous() for one in (points, centres)), True), result)


@pytest.mark.parametrize("radius", [0.1, 0.7, 0.8, 2.4])
def test_a_radius_is_float32_as_in_mmcv(radius):
    points, centre = torch.tensor([[[9.0, 0, 0], [radius, 0, 0]]]), torch.zeros(1, 1, 3)
    assert ops.ball_query(0, radius, 1, points, centre).item() == 0  # an empty ball
    assert ops.ball_query(radius, 3, 1, points, centre).item() == 1
    assert ops.ball_query(0, radius, 1, points[0], centre[0], torch.tensor([2]), torch.tensor([1])).item() == -1


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_box_that_is_not_finite_holds_no_point(bad):
    points, boxes = torch.full((1, 4, 3), 0.5), torch.tensor([[[0, 0, 0, 2, 2, 2, bad], [0, 0, 0, 2, 2, 2, 0]]])
    pooled, is_empty = ops.RoIPointPool3d(2)(points, points, boxes)
    assert (pooled.sum((2, 3)).tolist(), is_empty.tolist()) == ([[0, 6]], [[1, 0]])
    assert ops.RoIAwarePool3d(1)(boxes[0], points[0], points[0]).flatten(1).tolist() == [[0] * 3, [0.5] * 3]
    assert ops.points_in_boxes_part(points, boxes).tolist() == [[1] * 4]
    assert pcdet.points_in_boxes_cpu(points[0].numpy(), boxes[0].numpy()).tolist() == [[0] * 4, [1] * 4]
    quads = torch.tensor([[0, 0, 1, 0, 1, 1, 0, bad], [0, 0, 1, 0, 1, 1, 0, 1]])
    assert ops.points_in_polygons(points[0, :1, :2], quads).tolist() == [[0, 1]]


def test_a_maximum_over_points_skips_nan():
    features = torch.tensor([[np.nan, np.nan], [-2, np.nan], [-3, np.nan]], requires_grad=True)
    pooled = ops.RoIAwarePool3d(1)(torch.tensor([[0.0, 0, -1, 2, 2, 2, 0]]), torch.zeros(3, 3), features)
    scattered, _ = ops.dynamic_scatter(features, torch.zeros(3, 3, dtype=torch.int32))
    assert (pooled.flatten().tolist(), scattered.tolist()) == ([-2, 0], [[-2, -np.inf]])
    assert torch.autograd.grad(pooled.sum() + scattered.sum(), features)[0].tolist() == [[0, 0], [2, 0], [0, 0]]


def test_the_layers_have_mmcvs_members(rng):
    layer = ops.Voxelization([2, 2, 2], np.array([0, 0, 0, 5, 7, 2]), 3, np.array([9, 1]))
    assert (layer.grid_size.tolist(), layer.pcd_shape, layer.max_voxels) == ([2, 4, 1], [1, 4, 2], (9, 1))
    assert layer(torch.tensor([[4.5, 0, 0]]))[1].tolist() == [[0, 0, 2]]  # its kernel rounds 2.5 up
    features, cells = torch.tensor([[1.0], [5], [3]]), torch.tensor([[0, 0, 1], [0, 0, 0], [0, 0, 1]])
    assert ops.DynamicScatter(*GRID, True).forward_single(features, cells)[0].tolist() == [[5], [2]]
    pooled = ops.RoIAwarePool3d(np.array([1, 2, 3]))(torch.ones(1, 7), torch.ones(3, 3), features)
    assert pooled.shape == (1, 1, 2, 3, 1)


def test_interpolation_weights_get_no_gradient_as_in_mmcv():
    weights = torch.ones(1, 2, 3, requires_grad=True)
    assert not ops.three_interpolate(
        torch.ones(1, 1, 3), torch.zeros(1, 2, 3, dtype=torch.int32), weights
    ).requires_grad


def test_voxels(rng):
    points = rng.normal(0, 3, (900, 5)).astype(np.float32)
    points[7, 1] = np.nan
    expected = oracles.voxels(points, *GRID, 2, 99)
    voxels, cells, counts = ops.Voxelization(*GRID, 2, (5, 99)).eval()(torch.tensor(points))
    assert list(map(tuple, cells.flip(1).tolist())) == list(expected)
    assert counts.tolist() == list(map(len, expected.values()))
    for voxel, rows in zip(voxels, expected.values(), strict=True):
        np.testing.assert_array_equal(voxel, np.pad(points[rows], [(0, 2 - len(rows)), (0, 0)]))
    each = np.full((900, 3), -1, np.int32)
    for cell, rows in oracles.voxels(points, *GRID).items():
        each[rows] = cell[::-1]
    assert_identical(ops.voxelization(torch.tensor(points), *GRID, -1, -1), each)


def test_the_range_is_rounded_to_whole_voxels():
    points = torch.tensor([[x, 0, 0] for x in (8.9, 9.5, 11.9, 12)])
    for end, cells in [(10, [2, -1, -1, -1]), (11, [2, 3, 3, -1])]:
        grid = (3, 1, 1), (0, 0, 0, end, 1, 1)
        assert ops.voxelization(points, *grid, -1, -1)[:, 2].tolist() == cells
        assert ops.voxelization(points, *grid)[2].sum() == sum(cell >= 0 for cell in cells)


@pytest.mark.parametrize("reduction", ["max", "mean", "sum"])
def test_scatter(rng, reduction):
    cells, features = rng.integers(-1, 3, (200, 4)), rng.normal(size=(200, 3))
    reduced, distinct = ops.dynamic_scatter(torch.tensor(features), torch.tensor(cells).int(), reduction)
    assert distinct.tolist() == sorted(map(list, {tuple(row) for row in cells.tolist() if min(row) >= 0}))
    expected = [getattr(np, reduction)(features[(cells == row).all(1)], 0) for row in distinct.numpy()]
    np.testing.assert_allclose(reduced, expected, atol=1e-14)


def test_a_maximums_gradient_goes_to_the_first_that_has_it():
    features = torch.tensor([[9.0], [1], [2], [2]], requires_grad=True)
    ops.dynamic_scatter(features, torch.tensor([[-1], [4], [4], [4]]))[0].sum().backward()
    assert features.grad.ravel().tolist() == [0, 0, 1, 0]


def test_samples_repeat_point_zero_once_the_places_run_out(rng):
    points = lattice(rng, 2, 60).clip(0, 2)
    expected = [oracles.farthest(frame, 70, repeats=True) for frame in points]
    assert ops.furthest_point_sample(torch.tensor(points), 70).tolist() == expected
    squares = ((points[:, None] - points[:, :, None]) ** 2).sum(-1)
    assert ops.furthest_point_sample_with_dist(torch.tensor(squares), 70).tolist() == expected


def ball(points, centre, inner, radius, count):
    squares = oracles.squares(points, centre)
    hits = np.flatnonzero((squares == 0) | (inner**2 <= squares) & (squares < radius**2)).tolist()
    return (hits + hits[:1] * count)[:count]


@pytest.mark.parametrize("inner", [0, 2])
def test_balls(rng, inner):
    points, centres = lattice(rng, 2, 80), lattice(rng, 2, 30) * 2
    expected = [
        [ball(frame, one, inner, 3, 6) or [0] * 6 for one in own] for frame, own in zip(points, centres, strict=True)
    ]
    assert ops.ball_query(inner, 3, 6, torch.tensor(points), torch.tensor(centres)).tolist() == expected


def test_stacked_frames(rng):
    points, centres = lattice(rng, 90), lattice(rng, 30) * 2
    counts = torch.tensor([50, 0, 40]).int(), torch.tensor([9, 2, 19]).int()
    frames = [points[:50]] * 9 + [points[:0]] * 2 + [points[50:]] * 19
    lists = [ball(frame, one, 0, 3, 4) or [-1, 0, 0, 0] for frame, one in zip(frames, centres, strict=True)]
    found = ops.ball_query(0, 3, 4, torch.tensor(points), torch.tensor(centres), *counts)
    assert found.tolist() == lists
    expected = [
        [frame[i] if 0 <= i < len(frame) else [0] * 3 for i in rows] for frame, rows in zip(frames, lists, strict=True)
    ]
    np.testing.assert_array_equal(ops.grouping_operation(torch.tensor(points), found, *counts).mT, np.array(expected))


@pytest.mark.parametrize("count", [2, 50])
@pytest.mark.parametrize("columns", [3, 4])
def test_nearest(rng, count, columns):
    points, centres = rng.normal(size=(count, 3)), rng.normal(size=(9, 3))
    indices, distances = oracles.nearest(points, centres, 3)
    source, target = (torch.tensor(np.pad(one, [(0, 0), (0, columns - 3)]))[None] for one in (points, centres))
    torch.testing.assert_close(
        ops.three_nn(target, source), (torch.tensor(distances)[None], torch.tensor(indices.clip(0)).int()[None])
    )
    assert ops.knn(3, source.mT, target.mT, transposed=True)[0].T.tolist() == indices.clip(0).tolist()


def test_gathers(rng):
    features, indices, weights = rng.normal(size=(2, 4, 9)), rng.integers(9, size=(2, 5, 3)), rng.random((2, 5, 3))
    expected = np.stack([frame[:, rows] for frame, rows in zip(features, indices, strict=True)])
    tensors = torch.tensor(features), torch.tensor(indices).int()
    np.testing.assert_array_equal(ops.grouping_operation(*tensors), expected)
    np.testing.assert_array_equal(ops.gather_points(tensors[0], tensors[1][..., 0]), expected[..., 0])
    np.testing.assert_allclose(
        ops.three_interpolate(*tensors, torch.tensor(weights)), (expected * weights[:, None]).sum(-1)
    )


def test_scored_kernels(rng):
    scores, (own, centres) = rng.random((2, 5, 3, 4)), rng.normal(size=(2, 2, 9, 4, 6))
    indices = rng.integers([0, -1, 0], [9, 9, 11], (2, 5, 3))
    result = ops.assign_score_withk(*map(torch.tensor, (scores, own, centres, indices)))
    for b, q, k in np.ndindex(indices.shape):
        row = indices[b, q, k]
        right = scores[b, q, k] @ (own[b, row] - centres[b, indices[b, q, 0]]) if 0 <= row < 9 else 0
        np.testing.assert_allclose(result[b, :, q, k], right)


def test_pools_of_3d_boxes(rng):
    points, boxes, features = scenes.cloud(rng, 3000)[:, :3], scenes.boxes_3d(rng, 6), rng.normal(size=(3000, 2))
    boxes[0, :2] = 999
    inside, tensors = scipy_inside(points, boxes).T, list(map(torch.tensor, (boxes, points, features)))
    sampled, is_empty = ops.RoIPointPool3d(200)(tensors[1][None], tensors[2][None], tensors[0][None])
    assert is_empty[0].tolist() == (~inside.any(1)).tolist() == [1, 0, 0, 0, 0, 0]
    np.testing.assert_array_equal(
        sampled[0], [np.resize(np.hstack([points, features])[one], (200, 5)) for one in inside]
    )

    for mode, reduce in [("max", np.max), ("avg", np.mean)]:
        pooled = ops.RoIAwarePool3d((2, 3, 2), 4, mode)(*tensors)
        for number, *cell in np.ndindex(pooled.shape[:4]):
            x, y, z, *size, yaw = boxes[number]
            size = np.divide(size, [2, 3, 2])
            shift = (np.array(cell) - [0.5, 1, 0]) * size
            centre = complex(x, y) + complex(*shift[:2]) * np.exp(1j * yaw)
            own = features[scipy_inside(points, np.array([[centre.real, centre.imag, z + shift[2], *size, yaw]]))[:, 0]]
            np.testing.assert_allclose(pooled[(number, *cell)], reduce(own[:3], 0) if len(own) else 0)


class Model(torch.nn.Module):
    """It calls every operator."""

    def forward(self, points, features):
        cloud, channels = points[None], features.T[None]
        centres = ops.gather_points(cloud.mT, ops.furthest_point_sample(cloud, 8)).mT
        distances, nearest = ops.three_nn(centres, cloud)
        boxes = torch.cat([centres[0], torch.full_like(centres[0], 3), centres[0, :, :1]], 1)
        counts = [torch.full((1,), count, device=points.device) for count in (64, 8)]
        results = [
            ops.grouping_operation(channels, ops.ball_query(0.0, 2.0, 4, cloud, centres)),
            ops.grouping_operation(features, ops.ball_query(0.0, 2.0, 4, points, centres[0], *counts), *counts),
            ops.grouping_operation(channels, ops.knn(2, cloud, centres)),
            ops.gather_points(
                channels, ops.furthest_point_sample_with_dist((cloud - points[:, None]).square().sum(2)[None], 3)
            ),
            ops.three_interpolate(channels, nearest, distances),
            ops.voxelization(torch.cat([points, features], 1), *GRID, 2, 20)[0],
            ops.dynamic_scatter(features, ops.voxelization(points, *GRID, -1, -1))[0],
            ops.RoIPointPool3d(5)(cloud, features[None], boxes[None])[0],
            ops.RoIAwarePool3d(2)(boxes, points, features),
        ]
        return torch.stack([one.square().sum() for one in results])


def model_inputs(rng, dtype=torch.float32):
    return torch.tensor(rng.normal(0, 2, (64, 3)), dtype=dtype), torch.tensor(rng.normal(size=(64, 5)), dtype=dtype)


def with_gradient(model, points, features):
    result = model(points, features.requires_grad_())
    return result, *torch.autograd.grad(result.sum(), features)


def test_gradients(rng):
    points, features = model_inputs(rng, torch.float64)
    assert torch.autograd.gradcheck(lambda one: Model()(points, one), features.requires_grad_(), fast_mode=True)


@needs_graphs
@pytest.mark.host_only
def test_a_device_with_no_kernels(rng):
    inputs = model_inputs(rng)
    with other_device.Device():
        results = with_gradient(Model(), *(one.to(other_device.DEVICE) for one in inputs))
        results = [one.detach().cpu() for one in results]
    torch.testing.assert_close(results, list(with_gradient(Model(), *inputs)))


@needs_graphs
@pytest.mark.filterwarnings("ignore:The .grad attribute")  # PyTorch's own, where a graph breaks
def test_compiled_and_saved(rng):
    inputs, others = model_inputs(rng), model_inputs(rng)
    expected = with_gradient(Model(), *others)
    torch.compiler.reset()
    torch.testing.assert_close(with_gradient(torch.compile(Model(), backend="aot_eager"), *others), expected)
    torch.export.save(torch.export.export(Model(), inputs), file := io.BytesIO())
    loaded = torch.export.load(io.BytesIO(file.getvalue())).module()
    torch.testing.assert_close(with_gradient(loaded, *others), expected)


@pytest.mark.host_only
def test_importing_fastgeom_torch_registers_every_operator(python):
    program = """
        import torch, fastgeom.torch
        count = lambda: sum(one.name.startswith("fastgeom::") for one in torch._C._jit_get_all_schemas())
        before = count()
        import fastgeom.compat.mmcv, fastgeom.compat.pcdet
        print(count() - before)
    """
    assert python(program) == "0"


def test_nothing_to_do():
    nothing, some, boxes = torch.ones(1, 0, 3), torch.ones(1, 2, 3), torch.ones(2, 7)
    assert ops.voxelization(nothing[0], *GRID)[0].shape == (0, 35, 3)
    assert ops.dynamic_scatter(nothing[0], nothing[0].int())[0].shape == (0, 3)
    assert ops.ball_query(0, 1, 2, nothing, some).tolist() == [[[0, 0]] * 2]
    assert ops.knn(2, some, nothing).shape == (1, 2, 0)
    assert not ops.RoIAwarePool3d(2)(boxes, nothing[0], nothing[0]).any()
    assert ops.RoIAwarePool3d(2)(boxes[:0], some[0], some[0]).shape == (0, 2, 2, 2, 3)
    assert ops.RoIPointPool3d(4)(nothing, nothing, boxes[None])[1].tolist() == [[1, 1]]


CLOUD, COUNTS = torch.ones(1, 4, 3), torch.tensor([3, 2]).int()


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: ops.voxelization(CLOUD[0], 0.5, GRID[1]), ValueError, "voxel_size must be 3 finite numbers"),
        (lambda: ops.voxelization(CLOUD[0], GRID[0], GRID[1][::-1]), ValueError, "must divide coors_range"),
        (lambda: ops.dynamic_scatter(CLOUD[0], CLOUD[0]), TypeError, "coors must have an integer dtype"),
        (lambda: ops.furthest_point_sample(CLOUD.mT, 2), ValueError, r"points_xyz must have shape \(b, n, 3\)"),
        (lambda: ops.ball_query(2, 1, 2, CLOUD, CLOUD), ValueError, "less than max_radius"),
        (lambda: ops.ball_query(0, 1, 2, CLOUD[0], CLOUD[0], COUNTS, COUNTS), ValueError, "add up to its 4 rows"),
        (lambda: ops.gather_points(CLOUD, COUNTS[None]), ValueError, "in range for 3 points, got 2 to 3"),
    ],
)
@pytest.mark.host_only
def test_errors(call, error, words):
    with pytest.raises(error, match=words):
        call()
