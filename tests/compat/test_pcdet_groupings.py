"""The operators under Voxel R-CNN, PV-RCNN++, BEVFusion and DSVT, and torch_scatter's, against plain loops."""

import itertools

import numpy as np
import pytest

torch = pytest.importorskip("torch")
ops = pytest.importorskip("fastgeom.compat.pcdet._neighbourhoods")
bev_fusion = pytest.importorskip("fastgeom.compat._bev_fusion")
scatter = pytest.importorskip("fastgeom.compat._scatter").FUNCTIONS
COUNTS = torch.tensor([150, 0, 90]), torch.tensor([7, 2, 5])


@pytest.mark.parametrize("radius", [0.5, 2, 9])
def test_voxel_query(rng, monkeypatch, radius):
    monkeypatch.setattr("fastgeom.torch._clouds.voxel_windows._CELLS_AT_ONCE", 500)
    grid = np.full((2, 4, 6, 7), -1, np.int32)
    cells = rng.permutation(np.argwhere(rng.random(grid.shape) < 0.3))
    grid[tuple(cells.T)] = np.arange(len(cells))
    places = rng.integers([0, -3, -3, -3], [2, 6, 8, 9], (60, 4))
    points, centres, expected = cells[:, :0:-1].astype(np.float32), places[:, :0:-1].astype(np.float32), []
    for place, centre in zip(places, centres, strict=True):
        window = (np.add(place, (0, *step)) for step in itertools.product(range(-1, 2), range(-2, 3), range(-1, 2)))
        rows = [grid[tuple(cell)] for cell in window if (cell >= 0).all() and (cell < grid.shape).all()]
        rows = [row for row in rows if row >= 0 and np.linalg.norm(points[row] - centre) <= radius]
        expected.append((rows + rows[:1] * 5)[:5])
    found, is_empty = ops.voxel_query([1, 2, 1], radius, 5, *map(torch.tensor, (points, centres, places, grid)))
    assert is_empty.tolist() == [not rows for rows in expected]
    assert found.tolist() == [rows or [0] * 5 for rows in expected]
    assert 0 < is_empty.sum() < 60


def neighbourhoods(rng, reach, is_ball):
    """On a lattice, so that points lie on the faces, and distances tie."""
    points, centres = rng.integers(-6, 7, (240, 3)) / 2, rng.integers(-9, 10, (14, 3)) / 2
    frames = [range(150)] * 7 + [range(0)] * 2 + [range(150, 240)] * 5
    lists = [
        [row for row in frame if np.linalg.norm(points[row] - centre, 2 if is_ball else np.inf) <= reach]
        for frame, centre in zip(frames, centres, strict=True)
    ]
    return points, centres, lists


@pytest.mark.parametrize(("is_ball", "limit"), [(0, -1), (0, 2), (1, 9)])
def test_three_nearest_for_vector_pooling(rng, route, monkeypatch, is_ball, limit):
    monkeypatch.setattr("fastgeom.torch._clouds.vector_pooling._PAIRS_AT_ONCE", 500)
    points, centres, lists = neighbourhoods(rng, 1.5, is_ball)
    places = centres[:, None] + rng.integers(-1, 2, (14, 4, 3))
    arguments = torch.tensor(points), COUNTS[0], torch.tensor(centres), torch.tensor(places), COUNTS[1]
    distances, indices, _ = ops.three_nn_for_vector_pool(*arguments, 0.75, limit, is_ball, 1, 4, 2.0)
    for centre, cell in np.ndindex(14, 4):
        rows = lists[centre][: limit if limit > 0 else None]
        nearest = sorted((np.linalg.norm(points[row] - places[centre, cell]), row) for row in rows)
        expected = np.array((nearest + nearest[:1] * 2)[:3] or [(np.inf, -1)] * 3).T
        np.testing.assert_allclose([distances[centre, cell], indices[centre, cell]], expected)


@pytest.mark.parametrize("takes_first", [0, 1])
@pytest.mark.parametrize(("is_ball", "limit"), [(0, -1), (0, 3), (1, -1)])
def test_vector_pooling(rng, route, takes_first, is_ball, limit):
    points, centres, lists = neighbourhoods(rng, 1.5, is_ball)
    features = torch.tensor(rng.normal(size=(240, 4)), requires_grad=True)

    def pool(features):
        frames = torch.tensor(points), COUNTS[0], features, torch.tensor(centres), COUNTS[1]
        return ops.vector_pool(*frames, 3, 2, 3, 1.5, 2, 1, 100, limit, is_ball, takes_first)

    pooled, offsets, _, counts = pool(features)
    values = features.detach().numpy()[:, 2:] + (not takes_first) * features.detach().numpy()[:, :2]
    for centre, rows in enumerate(lists):
        cells = [[] for _ in range(18)]
        for row in rows:
            cell = cells[min(int((points[row] - centres[centre] + 1.5) // [1, 1.5, 1] @ [6, 3, 1]), 17)]
            if sum(map(len, cells)) != limit and not (takes_first and cell):
                cell.append(row)
        assert counts[centre].tolist() == list(map(len, cells))
        for result, table in [(pooled.detach(), values), (offsets, points - centres[centre])]:
            np.testing.assert_allclose(
                result[centre], np.ravel([table[cell].sum(0) / max(len(cell), 1) for cell in cells])
            )
    assert torch.autograd.gradcheck(lambda one: pool(one)[0], features, fast_mode=True)


def test_ingroup_indices(rng):
    groups, ranks = rng.integers(9, size=100), torch.full((100,), -1)
    ops.ingroup_inds(torch.tensor(groups), ranks)
    assert ranks.tolist() == [np.sum(groups[:row] == group) for row, group in enumerate(groups)]


def test_bev_pooling(rng):
    features, places, shape = rng.normal(size=(90, 3)), rng.integers([4, 5, 2, 3], size=(90, 4)), (3, 2, 4, 5)
    expected, cells = np.zeros((*shape, 3)), tuple(places.T[[3, 2, 0, 1]])
    np.add.at(expected, cells, features)
    others = torch.tensor(places).int(), None, None, *torch.tensor(shape)
    np.testing.assert_allclose(bev_fusion.bev_pool_forward(torch.tensor(features), *others), expected)
    np.testing.assert_array_equal(bev_fusion.bev_pool_backward(torch.tensor(expected), *others), expected[cells])


@pytest.mark.parametrize("name", ["sum", "mean", "max", "min"])
@pytest.mark.parametrize("dim", [0, -1])
def test_scatter(rng, name, dim):
    """Slots 2 and 6 get nothing, and the values tie."""
    values, index = rng.integers(-3, 3, (40, 3)).astype(float), rng.choice([0, 1, 3, 4, 5], 40)
    source = torch.tensor(values, requires_grad=True)
    result = scatter["scatter"](source.movedim(0, dim), torch.tensor(index), dim, dim_size=7, reduce=name).movedim(
        dim, 0
    )
    expected = [getattr(np, name)(values[index == slot], 0) if slot in index else [0] * 3 for slot in range(7)]
    np.testing.assert_allclose(result.detach(), expected)
    if name in ("max", "min"):
        rows = [np.flatnonzero(index == slot) for slot in range(6)]
        first = np.array([own[getattr(np, f"arg{name}")(values[own], 0)] if len(own) else [40] * 3 for own in rows])
        np.testing.assert_array_equal(scatter[f"scatter_{name}"](source, torch.tensor(index), dim=0)[1], first)
        gradient = torch.autograd.grad(result.sum(), source)[0]
        np.testing.assert_array_equal(gradient, (np.arange(40)[:, None, None] == first).sum(1))
    assert scatter["scatter"](source[:0], torch.tensor(index[:0]), 0, reduce=name).shape == (0, 3)
