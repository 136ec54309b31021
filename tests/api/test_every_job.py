"""Every kind goes through every job under every option, and gets the oracle's answer or a refusal."""

import inspect
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import pytest
import shapely

import fastgeom
from fastgeom._inputs.kinds import KINDS
from helpers import cuboid_oracles, oracles, scenes

RANDOM = scenes.RANDOM | {"polygon": scenes.notched}
# Each kind under each option that changes its meaning, and how to rewrite a plain row so that it means the same.
READINGS = {kind: (kind, {}, np.asarray) for kind in RANDOM} | {
    "anticlockwise": ("rotated", {"clockwise": False}, lambda rows: rows * [1, 1, 1, 1, -1]),
    "center": ("3d", {"z_origin": "center"}, scenes.centred),
    "bev": ("3d", {"bev": True}, np.asarray),
}


class Scene(NamedTuple):
    options: dict
    rewrite: object
    boxes: np.ndarray
    plain: np.ndarray  # what the oracles take
    scores: np.ndarray
    iou: np.ndarray


@cache
def scene_of(name):
    (kind, options, rewrite), rng = READINGS[name], np.random.default_rng(7)
    rows = np.repeat(RANDOM[kind](rng, 6, span=40, sizes=(20, 40)), 3, axis=0)
    rows += rng.normal(0, 0.3, rows.shape)
    plain = scenes.footprints(rows) if name == "bev" else rows
    return Scene(
        {"kind": kind, **options}, rewrite, rewrite(rows), plain, rng.random(18), oracles.shapely_overlap(plain, plain)
    )


def close(result, expected, tolerance=1e-9):
    np.testing.assert_allclose(result, expected, tolerance, tolerance)


def on_tensors(name):
    torch, function = pytest.importorskip("torch"), getattr(pytest.importorskip("fastgeom.torch"), name)
    return lambda first, second, *rest, **options: function(torch.tensor(first), torch.tensor(second), *rest, **options)


def lazily(name):
    function = getattr(pytest.importorskip("fastgeom.dask"), name)
    return lambda *arrays, **options: function(*arrays, **options).compute(scheduler="synchronous")


def in_memory(name):
    return getattr(fastgeom, name)


def iou(scene, library=in_memory):
    close(library("box_iou")(scene.boxes, scene.boxes, **scene.options), scene.iou)
    close(library("box_iou")(scene.boxes[1:], scene.boxes[:-1], aligned=True, **scene.options), scene.iou.diagonal(-1))


def giou(scene, library=in_memory):
    result = library("box_iou")(scene.boxes, scene.boxes, mode="giou", **scene.options)
    close(result, oracles.shapely_giou(scene.plain, scene.plain))


def nms(scene, library=in_memory):
    result = library("box_nms")(scene.boxes, scene.scores, 0.4, return_owner=True, **scene.options)
    np.testing.assert_equal([np.asarray(one) for one in result], list(oracles.greedy_nms(scene.iou, scene.scores, 0.4)))


def giou_nms(scene, library=in_memory):
    kept = library("box_nms")(scene.boxes, scene.scores, 0.2, mode="giou", **scene.options)
    assert kept.tolist() == oracles.greedy_nms(oracles.shapely_giou(scene.plain, scene.plain), scene.scores, 0.2)[0]


def check_slopes(scene, grad1, grad2):
    """Against central differences of the value, which has its own oracle."""
    first, second = scene.boxes[1:], scene.boxes[:-1]
    step1, step2 = np.random.default_rng(8).normal(0, 1e-6, (2, *first.shape))
    value = partial(fastgeom.box_iou, aligned=True, **scene.options)
    change = (value(first + step1, second + step2) - value(first - step1, second - step2)) / 2
    assert change.any()
    close((grad1.reshape(step1.shape) * step1 + grad2.reshape(step2.shape) * step2).sum(axis=1), change, 1e-12)


def gradients(scene):
    check_slopes(scene, *fastgeom.box_iou_grad(scene.boxes[1:], scene.boxes[:-1], **scene.options)[1:])


def tensor_gradients(scene, name="iou_loss", sign=-1, **options):
    torch, function = pytest.importorskip("torch"), getattr(pytest.importorskip("fastgeom.torch"), name)
    pair = [torch.tensor(rows, requires_grad=True) for rows in (scene.boxes[1:], scene.boxes[:-1])]
    total = sign * function(*pair, **scene.options, **options).sum()
    check_slopes(scene, *(one.numpy() for one in torch.autograd.grad(total, pair)))


def sparse_pairs(scene, library=in_memory):
    row, col, value = library("overlapping_pairs")(scene.boxes, threshold=0.1, **scene.options)
    np.testing.assert_equal((row, col), np.nonzero(np.triu(scene.iou, 1) > 0.1))
    close(value, scene.iou[row, col])


def best(scene):
    index, value = fastgeom.best_overlap(scene.boxes[::3], scene.boxes[1::3], **scene.options)
    close((index, value), (scene.iou[::3, 1::3].argmax(axis=1), scene.iou[::3, 1::3].max(axis=1)))


def soft_nms(scene):
    kept, new_scores = fastgeom.soft_nms(scene.boxes, scene.scores, min_score=0, **scene.options)
    close(new_scores, scene.scores[kept] * np.exp(-np.tril(scene.iou[np.ix_(kept, kept)] ** 2, -1).sum(axis=1) / 0.5))


def merging(scene):
    groups, rows = (np.arange(0, 18, 3), np.arange(18) // 3 * 3), scene.plain
    if scene.options["kind"] == "rotated":  # so that no member is turned by a quarter
        rows = rows + (np.repeat(rows[::3], 3, axis=0) - rows) * [0, 0, 0, 0, 0.5]
    merge = partial(fastgeom.merge_boxes, scene.rewrite(rows), *groups, **scene.options)
    enclosures = merge(method="enclose")
    close(
        fastgeom.box_iou(scene.rewrite(rows), np.repeat(enclosures, 3, 0), mode="iof", aligned=True, **scene.options), 1
    )
    outlines = shapely.union_all(oracles.polygons(rows).reshape(6, 3), axis=1)
    if scene.options["kind"] == "xyxy":
        close(enclosures, shapely.bounds(outlines))
    else:
        corners = rows.reshape(6, -1, 2) if rows.shape[1] == 8 else map(shapely.get_coordinates, outlines)
        close(shapely.area(oracles.polygons(enclosures)), list(map(oracles.min_rectangle_area, corners)))
    close(merge(), scene.rewrite(rows.reshape(6, 3, -1).mean(axis=1)))


def tiles(scene):
    options = {name: value for name, value in scene.options.items() if name != "z_origin"}
    boxes, scores = np.tile(scene.boxes, (2, 1)), np.r_[scene.scores, scene.scores - 9]
    windows = np.repeat([[0, 0, 999, 999], [0, 0, 999, 998]], len(scene.boxes), axis=0)  # both see every object
    index = fastgeom.merge_tiles(boxes, scores, windows, 0.4, **options)[2]
    is_empty = scene.iou.diagonal() == 0
    assert sorted(index) == [*range(len(is_empty)), *len(is_empty) + np.flatnonzero(is_empty)]


def points(scene, library=in_memory, margin=0):
    cloud, kind = scenes.cloud(np.random.default_rng(9), 2000, span=40), scene.options["kind"]
    counts = library("points_in_boxes_count")(cloud, scene.boxes, margin=margin, **scene.options)
    if kind == "3d":
        mask = oracles.scipy_inside(cloud, scene.plain, [margin] * 3)
    elif kind == "cuboid":
        mask = cuboid_oracles.inside(cloud, scene.plain + 2 * margin * np.isin(range(10), [3, 4, 5]))
    else:
        mask = shapely.contains_xy(
            shapely.buffer(oracles.polygons(scene.plain), margin, join_style="mitre"), *cloud.T[:2, :, None]
        )
    assert counts.tolist() == mask.sum(axis=0).tolist() != [0] * 18
    arguments, options = (cloud, scene.boxes), {"margin": margin, **scene.options}
    np.testing.assert_array_equal(fastgeom.points_in_boxes_all(*arguments, **options), mask)
    first = library("points_in_boxes_part")(*arguments, **options)
    np.testing.assert_array_equal(first, np.where(mask.any(axis=1), mask.argmax(axis=1), -1))
    np.testing.assert_array_equal(library("points_in_boxes_indices")(*arguments, **options)[1], np.nonzero(mask.T)[1])


def area(scene):
    result = fastgeom.box_area(scene.boxes, **scene.options)
    close(result, oracles.shapely_overlap(scene.plain, scene.plain, "intersection").diagonal())


def scoring(scene):
    sides, own = (scene.boxes[::3], scene.boxes[1::3]), scene.iou[::3, 1::3].diagonal()
    images = {"images": range(6), "truth_images": range(6), **scene.options}
    thresholds = np.r_[own * 0.999, own * 1.001]
    report = fastgeom.metrics.evaluate(sides[0], np.ones(6), sides[1], thresholds=thresholds, **images)
    np.testing.assert_array_equal(report.match >= 0, own[:, None] > thresholds)
    assert fastgeom.metrics.hmean(*sides, **images).recall == np.mean(own > 0.5)


def corners(scene):
    result = fastgeom.box_corners_3d(scene.boxes, **scene.options)
    tilted = scene.plain if scene.options["kind"] == "cuboid" else fastgeom.box_convert(scene.plain, "3d", "cuboid")
    for box, ends in zip(tilted, result, strict=True):
        assert cuboid_oracles.inside(box[:3] + 0.999 * (ends - box[:3]), box[None]).all()
        assert not cuboid_oracles.inside(box[:3] + 1.001 * (ends - box[:3]), box[None]).any()


ALL = "rotated xyxy quadri polygon 3d cuboid"
IN_ROWS = "rotated xyxy quadri 3d cuboid"
# Each job, the kinds that have it, and whether it measures overlap, and so takes `bev`.
JOBS = {
    "IoU": (iou, ALL, True),
    "IoU of tensors": (partial(iou, library=on_tensors), ALL, True),
    "lazy IoU": (partial(iou, library=lazily), IN_ROWS, True),
    "GIoU": (giou, "rotated xyxy 3d", True),
    "GIoU of tensors": (partial(giou, library=on_tensors), "rotated xyxy 3d", True),
    "lazy GIoU": (partial(giou, library=lazily), "rotated xyxy 3d", True),
    "gradients": (gradients, "rotated xyxy quadri polygon 3d", True),
    "the loss": (tensor_gradients, "rotated xyxy quadri polygon 3d", True),
    "pairs": (sparse_pairs, ALL, True),
    "lazy pairs": (partial(sparse_pairs, library=lazily), IN_ROWS, True),
    "best": (best, ALL, True),
    "NMS": (nms, ALL, True),
    "NMS of tensors": (partial(nms, library=on_tensors), ALL, True),
    "NMS by GIoU": (giou_nms, "rotated xyxy 3d", True),
    "NMS of tensors by GIoU": (partial(giou_nms, library=on_tensors), "rotated xyxy 3d", True),
    "Soft-NMS": (soft_nms, ALL, True),
    "merging": (merging, "rotated xyxy quadri 3d", False),
    "tiles": (tiles, "rotated xyxy quadri", False),
    "points": (points, ALL, False),
    "lazy points": (partial(points, library=lazily), IN_ROWS, False),
    "a margin": (partial(points, margin=0.5), "rotated xyxy 3d cuboid", False),
    "area": (area, ALL, False),
    "scoring": (scoring, ALL, True),
    "corners": (corners, "3d cuboid", False),
}


@pytest.mark.parametrize(
    ("job", "reading"), [(job, one) for job in JOBS for one in READINGS if one != "bev" or JOBS[job][2]]
)
def test_the_answer_or_the_refusal(job, reading):
    check, kinds, _ = JOBS[job]
    kinds = IN_ROWS if (job, reading) == ("lazy GIoU", "polygon") else kinds  # Dask refuses it first
    scene, (*others, last) = scene_of(reading), kinds.split()
    if (kind := scene.options["kind"]) in kinds.split():
        check(scene)
    else:
        with pytest.raises(
            ValueError, match=f"^kind must be {', '.join(map(repr, others))} or '{last}' for .*, got '{kind}'$"
        ):
            check(scene)


@pytest.mark.parametrize("reading", [name for name in READINGS if name != "cuboid"])
def test_aligned_iou_of_tensors_has_a_gradient(reading):
    tensor_gradients(scene_of(reading), "box_iou", 1, aligned=True)


def test_no_kind_is_left_out():
    assert list(KINDS) == ALL.split() == sorted(RANDOM, key=ALL.index)


@pytest.mark.parametrize("kind", scenes.RANDOM)
def test_each_kind_is_a_format(rng, kind):
    rows = scenes.RANDOM[kind](rng, 5)
    close(fastgeom.box_convert(rows, kind, kind), rows)


@pytest.mark.parametrize("module", ["fastgeom", "fastgeom.metrics", "fastgeom.torch", "fastgeom.dask"])
def test_every_function_with_a_kind_takes_the_same_options(module):
    module = pytest.importorskip(module)
    functions = [one for one in map(partial(getattr, module), module.__all__) if inspect.isfunction(one)]
    signatures = [one for one in map(inspect.signature, functions) if "kind" in one.parameters]
    assert signatures
    for signature in signatures:
        defaults = {name: one.default for name, one in signature.parameters.items() if one.kind == one.KEYWORD_ONLY}
        is_flat = "tiles" in signature.parameters  # it takes no 3D kind
        assert defaults.items() >= ({"clockwise": True} | ({} if is_flat else {"z_origin": "bottom"})).items(), (
            signature
        )


def test_anticlockwise_boxes_merge_as_they_were_suppressed():
    heading = np.array([np.cos(0.5), -np.sin(0.5), 0, 0, 0])
    parts = np.array([0, 0, 60, 10, 0.5]) + [[-20], [20]] * heading
    kept, owner = fastgeom.box_nms(parts, [2, 1], 0.3, mode="ios", clockwise=False, return_owner=True)
    close(fastgeom.merge_boxes(parts, kept, owner, method="enclose", clockwise=False), [[0, 0, 100, 10, 0.5]])


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"kind": "3d", "clockwise": False}, ValueError, "the kind '3d' does not take it"),
        ({"kind": "cuboid", "bev": True}, ValueError, "the kind 'cuboid' does not take bev=True"),
        ({"z_origin": "top"}, ValueError, "z_origin must be one of"),
        ({"kind": ["xyxy"]}, ValueError, "kind must be one of 'rotated', 'xyxy', 'quadri', 'polygon', '3d'"),
        ({"clockwise": "no"}, TypeError, "clockwise must be True or False"),
        ({"bev": np.ones(2)}, TypeError, "bev must be True or False"),
    ],
)
def test_bad_options(options, error, message):
    for call in (partial(fastgeom.box_iou, [], []), partial(fastgeom.box_nms, [], [], 0.5)):
        with pytest.raises(error, match=message):
            call(**options)
