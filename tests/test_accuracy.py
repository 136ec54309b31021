"""Each kind of pair that trips other libraries, against rational arithmetic and the stated error bound."""

import functools
import itertools
import zlib

import numpy as np
import pytest

import fastgeom
import oracles
import scenes
from kinds import IOU

pytestmark = pytest.mark.usefixtures("isa")

COUNT = 40


def decades(rng, low, high, columns=1):
    return 10 ** rng.uniform(low, high, (COUNT, columns))


def signs(rng, columns=1):
    return rng.choice([-1, 1], (COUNT, columns))


def moved(boxes, along, across):
    """Boxes moved on their own axes."""
    step = (np.ravel(along) + 1j * np.ravel(across)) * np.exp(1j * boxes[:, 4])
    return boxes + np.column_stack([step.real, step.imag, np.zeros((len(boxes), 3))])


def ordinary(rng):
    return scenes.rotated(rng, COUNT, span=30), scenes.rotated(rng, COUNT, span=30)


def nearly_identical(rng):
    a, _ = ordinary(rng)
    return a, a * (1 + signs(rng, 5) * decades(rng, -17, -5, 5))


def shared_edges(rng):
    a, b = ordinary(rng)
    b[:, [0, 1, 4]] = a[:, [0, 1, 4]]
    return a, moved(b, rng.uniform(-9, 9, COUNT), (a[:, 3] + signs(rng).ravel() * b[:, 3]) / 2)


def nearly_parallel(rng):
    a, b = shared_edges(rng)
    b[:, 4:] += signs(rng) * decades(rng, -17, -3)
    return a, b


def nearly_upright(rng):
    a, b = (np.round(boxes) for boxes in ordinary(rng))
    for boxes in (a, b):
        boxes[:, 4:] = rng.integers(0, 4, (COUNT, 1)) * np.pi / 2 + signs(rng) * decades(rng, -25, -8)
    return a, b


def quarter_and_half_turns(rng):
    a, _ = ordinary(rng)
    turns = rng.integers(-4, 5, (COUNT, 1))
    return a, np.where(turns % 2, a[:, [0, 1, 3, 2, 4]], a) + turns * [0, 0, 0, 0, np.pi / 2]


def slivers(rng):
    a, b = ordinary(rng)
    a[:, 3:4] *= decades(rng, -11, -1)
    b[::2, 2:3] *= decades(rng, -11, -1)[::2]
    return a, b


def parallel_slivers(rng):
    a, _ = slivers(rng)
    b = moved(a, rng.uniform(-3, 3, COUNT), a[:, 3] * rng.uniform(-1, 1, COUNT))
    b[:, 4] += a[:, 3] / a[:, 2] * rng.uniform(-1, 1, COUNT)
    return a, b


def tiny_on_the_edge_of_large(rng):
    a, b = ordinary(rng)
    b[:, :2] = a[:, :2]
    b[:, 2:4] *= decades(rng, -11, -2)
    b[:, 4] = a[:, 4]
    b = moved(b, a[:, 2] * rng.choice([0.5, 0.3, -0.5], COUNT), a[:, 3] / 2)
    b[:, 4:] += decades(rng, -17, 1)
    return a, b


def any_scale(rng):
    scale = decades(rng, -30, 30) ** [1, 1, 1, 1, 0]
    return tuple(boxes * scale for boxes in ordinary(rng))


def map_coordinates(rng):
    return tuple(boxes * [0.1, 0.1, 0.1, 0.1, 1] + np.array([5e5, 1e7, 0, 0, 0]) for boxes in ordinary(rng))


def huge_angles(rng):
    a, b = ordinary(rng)
    a[:, 4:] *= decades(rng, 3, 8)
    b[:, 4:] *= decades(rng, 0, 90)
    return a, b


def any_four_points(rng):
    return scenes.quadri(rng, COUNT, span=10), scenes.quadri(rng, COUNT, span=10)


def small_grid(rng):
    """Repeated and collinear corners, spikes, vertical edges, and corners on edges."""
    return rng.integers(0, 4, (2, 5 * COUNT, 8)).astype(float)


def corner_nearly_on_an_edge(rng):
    """Whether these cross themselves hangs on the last bit."""
    a, b = any_four_points(rng)
    a[:, 4:6] = a[:, :2] + rng.uniform(0.1, 0.9, (COUNT, 1)) * (a[:, 2:4] - a[:, :2])
    return a, b


def nearly_identical_outlines(rng):
    a, _ = any_four_points(rng)
    return a, a + signs(rng, 8) * decades(rng, -15, -5, 8)


BOXES = [
    ordinary,
    nearly_identical,
    shared_edges,
    nearly_parallel,
    nearly_upright,
    quarter_and_half_turns,
    slivers,
    parallel_slivers,
    tiny_on_the_edge_of_large,
    any_scale,
    map_coordinates,
    huge_angles,
]
OUTLINES = [any_four_points, small_grid, corner_nearly_on_an_edge, nearly_identical_outlines]
FAMILIES = [(family, "rotated") for family in BOXES] + [(family, "quadri") for family in BOXES + OUTLINES]


@functools.cache
def solved(family, kind):
    first, second = family(np.random.default_rng(zlib.crc32(family.__name__.encode())))
    if kind == "quadri" and family in BOXES:
        first, second = scenes.corners(first), scenes.corners(second)
    exact, k = zip(*map(oracles.exact_overlap, first, second), strict=True)
    return first, second, {mode: np.array([pair[mode] for pair in exact]) for mode in exact[0]}, np.array(k)


@pytest.mark.parametrize(("family", "kind"), FAMILIES)
def test_within_the_error_bound(family, kind):
    first, second, exact, k = solved(family, kind)
    assert np.count_nonzero(exact["iou"]) >= COUNT // 4
    results = [(mode, IOU[kind](first, second, mode, True)) for mode in exact]
    results += [(mode, IOU[kind](second, first, mode, True)) for mode in ("iou", "ios")]
    for mode, result in results:
        assert np.all((result >= 0) & (result <= 1))
        assert np.all(abs(result - exact[mode]) <= 1e-14 * k)
        assert np.all(result[(exact[mode] == 0) & (k <= 1e13)] == 0)
        if mode == "ios":
            assert np.all(result[(exact[mode] == 1) & (k <= 1e13)] == 1)


@pytest.mark.parametrize(("family", "kind"), FAMILIES)
def test_identical_rows_give_exactly_one(family, kind):
    rows, _, _, k = solved(family, kind)
    rows = rows[(k > 0) & (k <= 1e13)]
    assert len(rows) >= COUNT // 4
    for mode in ("iou", "iof", "ios"):
        assert np.all(IOU[kind](rows, rows, mode, True) == 1)


def test_every_order_of_convex_corners_is_the_same_shape():
    kite = np.array([[0.1, 0.2], [4.3, -1.1], [9.7, 0.9], [3.3, 2.8]])
    orders = kite[list(itertools.permutations(range(4)))]
    assert np.all(fastgeom.box_iou_quadri(orders, orders) == 1)


@pytest.mark.parametrize("kind", IOU)
def test_extreme_numbers_stay_in_range_and_agree_between_forms(rng, kind):
    magnitudes = [0, 5e-324, 1e-300, 1e-160, 1e-30, 1e-17, 1, 1 + 2e-16, 3, 1e17, 1e30, 1e100]
    shape = scenes.RANDOM[kind](rng, 300).shape
    rows = rng.choice(magnitudes, shape) * rng.choice([1, 1, 1, -1], shape)
    for mode in ("iou", "iof", "ios"):
        matrix = IOU[kind](rows, rows, mode)
        assert np.all((matrix >= 0) & (matrix <= 1))
        pairs = IOU[kind](np.repeat(rows, len(rows), axis=0), np.tile(rows, (len(rows), 1)), mode, True)
        np.testing.assert_array_equal(pairs, matrix.ravel())
