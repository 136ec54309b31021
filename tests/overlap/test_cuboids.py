"""box_iou_cuboid, against rational arithmetic. The tests of each form of call take cuboids in too."""

from functools import cache

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import fastgeom
from fastgeom import box_convert, box_iou_cuboid
from helpers import scenes
from helpers.cuboid_oracles import exact_volume, rotation, volumes

pytestmark = pytest.mark.usefixtures("isa")


def moved(box, offset, sizes=None):
    """A box with the same rotation, moved along its own axes."""
    return np.r_[box[:3] + rotation(box).apply(offset), box[3:6] if sizes is None else sizes, box[6:]]


def hard_pairs(rng):
    a, b = np.column_stack([rng.uniform(0, 1, (2, 3)), rng.uniform(1, 4, (2, 3)), rng.normal(size=(2, 4))])
    yield "general", a, b
    yield "map coordinates", *(np.array([a, b]) + np.repeat([1e7, 0], [3, 7]))
    yield "scaled", *(np.array([a, b]) * np.repeat([rng.choice([1e-30, 1e30]), rng.choice([1e-300, 1e90])], [6, 4]))
    yield "coplanar faces", a, moved(a, a[3:6] * [0.3, 0, 0])
    yield "a shared edge", a, moved(a, a[3:6] * [0.25, 0.25, 0.1], a[3:6] / 2)
    yield "one shared face", a, np.r_[a[:6], (rotation(a) * Rotation.from_euler("z", 0.4)).as_quat()[[3, 0, 1, 2]]]
    yield "a corner, barely", a, moved(a, a[3:6] * (1 - 1e-4))
    yield "tiny across a face", a, np.r_[moved(a, a[3:6] * [0.5, 0.1, 0.1])[:3], b[3:6] * 1e-5, b[6:]]
    quarter_turns = rng.choice([-1, 0, 1], (2, 4))
    quarter_turns[:, 0] += ~quarter_turns.any(axis=1)
    yield "integers", *np.column_stack([rng.integers(0, 2, (2, 3)), rng.integers(2, 5, (2, 3)), quarter_turns])
    for noise in (1e-4, 1e-9, 1e-14):
        yield "nearly identical", a, a + rng.normal(0, noise, 10)
    for aspect in (100, 1e6):
        for name, sizes in [("plate", [aspect, aspect, 1]), ("needle", [aspect, 1, 1])]:
            thin = np.r_[a[:3], rng.permutation(sizes) * rng.uniform(0.99, 1, 3), a[6:]]
            yield f"{name} of {aspect:g}, across another", thin, np.r_[b[:3], thin[3:6], b[6:]]
            yield f"{name} of {aspect:g}, along another", thin, thin + rng.normal(0, [0.1] * 6 + [0.1 / aspect] * 4)
            yield f"{name} of {aspect:g}, through a cube", thin, np.r_[b[:3], b[3:6] * aspect / 8, b[6:]]


def condition(pair):
    """The k of the documented bound."""
    sizes = np.array(pair)[:, 3:6]
    surfaces = 2 * (sizes * np.roll(sizes, 1, axis=1)).sum(axis=1)
    return np.linalg.norm(sizes, axis=1).max() * surfaces.min() / sizes.prod(axis=1).min()


@cache
def exact_cases():
    rng = np.random.default_rng(7)
    pairs = [(name, np.array(pair, float)) for _ in range(3) for name, *pair in hard_pairs(rng)]
    return [(name, pair, float(exact_volume(*pair))) for name, pair in pairs]


def test_the_error_bound():
    for name, pair, shared in exact_cases():
        (a, b), bound = volumes(pair), 3e-15 * condition(pair)
        assert bound < 1e-11 or "1e+06" in name or "tiny" in name
        for mode, whole in [("iou", a + b - shared), ("ios", min(a, b))]:
            np.testing.assert_allclose(
                box_iou_cuboid(pair, pair[::-1], mode, True), shared / whole, 0, bound, err_msg=name
            )


def test_exact_ends(rng):
    boxes = scenes.cuboids(rng, 2000, span=1)
    boxes[:, 3:6] *= 10 ** rng.uniform(-3, 3, (2000, 3))
    for factor in (1, -1, 3e-200):
        assert np.all(box_iou_cuboid(boxes, boxes * np.repeat([1, factor], [6, 4]), aligned=True) == 1)
    inner = np.column_stack([boxes[:, :3], boxes[:, 3:6].min(axis=1, keepdims=True) * [0.5, 0.4, 0.1], boxes[::-1, 6:]])
    assert np.all(box_iou_cuboid(boxes, inner, "ios", True) == 1)
    boxes[:, :3] = 0
    sides = rng.choice([-1, 1], (2000, 3)) * np.where(rng.random((2000, 3)) < 0.3, 1, rng.random((2000, 3)))
    sides[np.arange(2000), rng.integers(3, size=2000)] = 1  # at a face, an edge or a corner
    touching = np.array([moved(box, side * box[3:6]) for box, side in zip(boxes, sides, strict=True)])
    assert not box_iou_cuboid(boxes, touching, aligned=True).any()
    for empty in (boxes * np.repeat([1, 0], [6, 4]), boxes * (np.arange(10) != 4), -boxes):
        assert not box_iou_cuboid(empty[:50], np.vstack([boxes[:50], empty[:50]]), "intersection").any()


def test_extreme_numbers_stay_in_range(rng):
    boxes = rng.choice([0, 1e-320, 1e-160, 1e-30, 1, -1, 3, 1e30, 1e100], (400, 10))
    for mode in ("iou", "iof", "ios"):
        result = box_iou_cuboid(boxes, boxes, mode)
        assert np.all((result >= 0) & (result <= 1))


def test_upright_cuboids_and_a_rigid_motion(rng):
    upright = scenes.boxes_3d(rng, 200)
    boxes, expected = box_convert(upright, "lidar", "cuboid"), fastgeom.box_iou_3d(upright, upright)
    np.testing.assert_allclose(box_iou_cuboid(boxes, boxes), expected, rtol=0, atol=1e-13)
    boxes = scenes.rigidly_moved(boxes, Rotation.from_rotvec([0.4, -1, 2]), [30, -5, 8])
    np.testing.assert_allclose(box_iou_cuboid(boxes, boxes), expected, rtol=0, atol=1e-13)


def test_an_index_of_stacked_cuboids(rng):
    boxes = scenes.cuboids(rng, 1500, span=9, sizes=(1, 4)) * [1, 1, 30, 1, 1, 1, 1, 1, 1, 1]
    matrix, pairs = np.triu(box_iou_cuboid(boxes, boxes), 1), fastgeom.overlapping_pairs(boxes, kind="cuboid")
    np.testing.assert_equal(tuple(pairs), (*np.nonzero(matrix), matrix[matrix > 0]))


def test_reported_pairs(shared):
    for case in shared("cuboid_pairs.json")["cases"]:
        corners = [case["corners1"], case["corners2"]]
        if case["shape"] == "cuboid":
            result = box_iou_cuboid(*box_convert(corners, "corners", "cuboid"))
            # Ways of fitting differ by a part of the corners' own rounding.
            assert result == pytest.approx(case["iou_of_fitted_cuboids"], abs=1e-12 + case["corner_misfit"] / 10), case[
                "id"
            ]
        elif case["shape"] == "degenerate":
            assert box_iou_cuboid(*box_convert(corners, "corners", "cuboid")) == 0
        else:
            with pytest.raises(ValueError, match="must be the corners of cuboids"):
                box_convert(corners, "corners", "cuboid")


def test_what_does_not_take_cuboids_says_so():
    for call in (
        lambda: fastgeom.box_iou_grad([], [], kind="cuboid"),
        lambda: fastgeom.merge_boxes([], [], [], kind="cuboid"),
        lambda: fastgeom.overlapping_pairs([], kind="cuboid", bev=True),
        lambda: fastgeom.best_overlap([], [], kind="cuboid", clockwise=False),
    ):
        with pytest.raises(ValueError, match="'cuboid'"):
            call()
