"""Each kind of pair that trips other libraries, against rational arithmetic and the stated error bound."""

import functools
import itertools

import numpy as np
import pytest

import fastgeom
from helpers import oracles, scenes
from helpers.hard_pairs import COUNT, FAMILIES, rows_of
from helpers.kinds import IOU

pytestmark = pytest.mark.usefixtures("isa")


@functools.cache
def solved(family, kind):
    first, second = rows_of(family, kind)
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
