"""The gradients of polygons and of convex hulls, against differences in rational arithmetic and in shapely."""

from fractions import Fraction

import numpy as np
import pytest
import shapely

import fastgeom
from helpers import polygon_oracles as oracles
from helpers import scenes


def exact_value(first, second, mode):
    a, b, shared = oracles.areas([first], [second])
    return shared / {"iou": a + b - shared, "iof": a, "ios": min(a, b), "intersection": 1}[mode]


def central_difference(pair, side, corner, axis, mode, step=2.0**-30):
    values = []
    for change in (step, -step):
        moved = [one.copy() for one in pair]
        moved[side][corner, axis] += change
        values.append(exact_value(*moved, mode))
    return float((values[0] - values[1]) / Fraction(2 * step))


@pytest.mark.parametrize("mode", ["iou", "iof", "ios", "intersection"])
@pytest.mark.parametrize("scene", ["tangled", "on a lattice"])
def test_each_corner(isa, mode, scene):
    """On a lattice, edges lie on each other, and the two one-sided derivatives count half each."""
    rng = np.random.default_rng(len(mode))
    pair = [rng.integers(0, 4 if "lattice" in scene else 4096, (count, 2)) / 4 for count in (6, 5)]
    value, *gradients = fastgeom.box_iou_grad(pair[0][None], pair[1][None], kind="polygon", mode=mode)
    assert value == fastgeom.box_iou(pair[0][None], pair[1][None], kind="polygon", mode=mode, aligned=True) > 0
    for side, gradient in enumerate(gradients):
        expected = [central_difference(pair, side, *place, mode) for place in np.ndindex(pair[side].shape)]
        np.testing.assert_allclose(gradient.ravel(), expected, atol=1e-6 * np.abs(expected).max())


def test_many_corners_along_random_directions(isa, rng):
    first, second = oracles.blobs(rng, 40, 700), oracles.blobs(rng, 40, 90)
    _, *gradients = fastgeom.box_iou_grad(first, second, kind="polygon", threads=2)
    steps = [rng.normal(0, 1e-7, one.shape) for one in gradients]
    ahead, behind = (
        fastgeom.box_iou(first + sign * steps[0], second + sign * steps[1], kind="polygon", aligned=True)
        for sign in (1, -1)
    )
    change = sum((gradient * step).sum((1, 2)) for gradient, step in zip(gradients, steps, strict=True))
    np.testing.assert_allclose(change, (ahead - behind) / 2, atol=1e-14)


def test_it_is_the_quadrilaterals_gradient(rng):
    first, second = (scenes.corners(scenes.rotated(rng, 50, span=30)) for _ in range(2))
    second[:9] = first[:9]
    ours, theirs = (fastgeom.box_iou_grad(first, second, kind=kind) for kind in ("polygon", "quadri"))
    for one, other in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(one.reshape(other.shape), other, atol=1e-12)


def test_padding_and_empty_polygons(rng):
    first, second = oracles.blobs(rng, 3, 7), oracles.blobs(rng, 3, 7)
    second[2] = 0
    plain = fastgeom.box_iou_grad(first, second, kind="polygon").grad1
    padded = fastgeom.box_iou_grad(np.pad(first, [(0, 0), (0, 3), (0, 0)], "edge"), second, kind="polygon").grad1
    np.testing.assert_allclose(np.add.reduceat(padded, range(7), axis=1), plain, atol=1e-15)
    assert plain[:2].any()
    assert not plain[2].any()


def test_a_loss_on_tensors_trains(rng):
    torch, ops = pytest.importorskip("torch"), pytest.importorskip("fastgeom.torch")
    target = torch.tensor(oracles.blobs(rng, 4, 30)).float()
    outline = torch.tensor(oracles.blobs(rng, 4, 20), dtype=torch.float32, requires_grad=True)
    optimiser = torch.optim.Adam([outline], 0.3)
    for _ in range(150):
        optimiser.zero_grad()
        ops.iou_loss(outline, target, kind="polygon", reduction="mean").backward()
        optimiser.step()
    assert ops.box_iou(outline.detach(), target, kind="polygon").diagonal().min() > 0.9
    target[1, 3, 0] = torch.nan
    assert ops.iou_loss(outline, target.flatten(1), kind="polygon").isnan().tolist() == [False, True, False, False]


@pytest.mark.filterwarnings("ignore:.*should not be instantiated:DeprecationWarning")  # PyTorch's own
def test_tensors_in_a_compiled_graph(rng):
    torch, ops = pytest.importorskip("torch", minversion="2.4"), pytest.importorskip("fastgeom.torch")
    pair = [torch.tensor(oracles.blobs(rng, 4, corners), requires_grad=True) for corners in (6, 9)]

    def step(first, second):
        return ops.iou_loss(first, second, kind="polygon").sum() + ops.box_iou(first, second, kind="polygon").sum()

    results = [function(*pair) for function in (step, torch.compile(step, backend="aot_eager", fullgraph=True))]
    torch.testing.assert_close(*((one, *torch.autograd.grad(one, pair)) for one in results))


def shapely_giou(points, quads):
    hulls, quads = (
        shapely.convex_hull(shapely.multipoints(points.reshape(-1, 9, 2))),
        shapely.polygons(quads.reshape(-1, 4, 2)),
    )
    shared, union = shapely.area(shapely.intersection(hulls, quads)), shapely.union(hulls, quads)
    return shared / shapely.area(union), shared / shapely.area(union) + shapely.area(union) / shapely.area(
        shapely.convex_hull(union)
    ) - 1


def test_convex_hulls(rng):
    torch, ops = pytest.importorskip("torch"), pytest.importorskip("fastgeom.compat.mmcv")
    quads = scenes.corners(scenes.rotated(rng, 60, span=60))
    points, step = rng.normal(30, 15, (60, 18)), rng.normal(0, 1e-6, (60, 18))
    giou, gradient = ops.convex_giou(torch.tensor(points), torch.tensor(quads))
    np.testing.assert_allclose(giou, shapely_giou(points, quads)[1], atol=1e-12)
    change = (shapely_giou(points + step, quads)[1] - shapely_giou(points - step, quads)[1]) / 2
    np.testing.assert_allclose((gradient.numpy() * step).sum(1), change, atol=1e-13)

    points[:30], points[30] = points[:30].round(-1), 7
    matrix = ops.convex_iou(torch.tensor(points), torch.tensor(quads))
    np.testing.assert_allclose(matrix.diagonal(), shapely_giou(points, quads)[0], atol=1e-12)
    assert ops.convex_giou(torch.tensor(points), torch.tensor(quads))[1].isfinite().all()
    assert ops.convex_iou(torch.ones(0, 18), torch.ones(3, 8)).shape == (0, 3)
    assert ops.convex_giou(torch.ones(0, 18), torch.ones(0, 8))[1].shape == (0, 18)


def test_the_numbers_of_mmcvs_convex_iou(shared):
    torch, ops = pytest.importorskip("torch"), pytest.importorskip("fastgeom.compat.mmcv")
    (case,) = (one for one in shared("operators.json") if one["job"] == "convex_iou")
    pair = [torch.tensor(case["inputs"][name]).float().flatten(1) for name in ("point_sets", "quadrilaterals")]
    number = np.vectorize(lambda text: float(Fraction(text)))
    np.testing.assert_allclose(ops.convex_iou(*pair), number(case["right"]["iou"]), rtol=1e-6)
    np.testing.assert_allclose(ops.convex_giou(*pair)[0], number(case["right"]["aligned_giou"]), rtol=1e-6)


def test_convex_hulls_against_dents_crossings_and_shared_sides(rng):
    torch, ops = pytest.importorskip("torch"), pytest.importorskip("fastgeom.compat.mmcv")

    def ours(points, quads):
        return [one.numpy() for one in ops.convex_giou(torch.tensor(points), torch.tensor(quads))]

    quads, points, step = rng.normal(0, 9, (300, 8)), rng.normal(0, 5, (300, 18)), rng.normal(0, 1e-6, (300, 18))
    shapes = shapely.polygons(quads.reshape(-1, 4, 2))
    hulls = shapely.convex_hull(shapely.multipoints(quads.reshape(-1, 4, 2)))
    untangled = quads.copy()
    for row in np.flatnonzero(~shapely.is_valid(shapes)):
        untangled[row] = shapely.get_coordinates(hulls[row])[:4].ravel()
    giou, gradient = ours(points, quads)
    np.testing.assert_allclose(giou, shapely_giou(points, untangled)[1], atol=1e-12)
    change = (shapely_giou(points + step, untangled)[1] - shapely_giou(points - step, untangled)[1]) / 2
    np.testing.assert_allclose((gradient * step).sum(1), change, atol=1e-13)

    # A triangle touches the square along its base. Moving that has a kink, where each side counts half.
    square, triangle = np.array([[0.0, 0, 4, 0, 4, 4, 0, 4]]), np.array([[1.0, 0, 3, 0, 2, -3] + [2, -1] * 6])
    lift = np.array([[0, 1e-7, 0, 1e-7] + [0] * 14])
    slope = (shapely_giou(triangle + lift, square)[1] - shapely_giou(triangle - lift, square)[1]) / 2
    np.testing.assert_allclose((ours(triangle, square)[1] * lift).sum(), slope, rtol=1e-6)
