"""The CUDA overlaps against the CPU's."""

from functools import partial

import numpy as np
import pytest

import fastgeom
from helpers import hard_pairs, scenes
from helpers.comparing import assert_identical
from helpers.gpu_calls import KIND_OF, MODES, OPTIONS, WITH_GRADIENTS, gradients, mmcv, modes_of, ops, overlap, torch


def with_heights(rng, flat):
    z, dz = rng.uniform([0, 1], [1, 3], (len(flat), 2)).T
    return np.column_stack([flat[:, :2], z, flat[:, 2:4], dz, flat[:, 4]])


def all_families(rng, rows):
    kind = "quadri" if rows == "quadri" else "rotated"
    pairs = [hard_pairs.rows_of(*family) for family in hard_pairs.FAMILIES if family[1] == kind]
    sets = [np.vstack(side) for side in zip(*pairs, strict=True)]
    return [with_heights(rng, one) for one in sets] if KIND_OF[rows] == "3d" else sets


def conditioning(first, second):
    """The k of the error bound, and infinity for an empty shape."""
    diameters, areas = [], []
    for shapes in (scenes.footprints(one) if one.shape[1] == 7 else one for one in (first, second)):
        is_quadri = shapes.shape[1] == 8
        corners = (shapes.copy() if is_quadri else scenes.corners(shapes * [0, 0, 1, 1, 0])).view(complex)
        diameters.append(abs(corners[:, None] - corners[..., None]).max(axis=(1, 2)))
        areas.append(fastgeom.box_area(shapes, kind="quadri" if is_quadri else "rotated"))
    smaller = np.minimum(*areas)
    return np.divide(np.multiply(*diameters), smaller, out=np.full(len(first), np.inf), where=smaller > 0)


def check_ratios(result, expected, k):
    assert np.all((result >= 0) & (result <= 1))
    assert np.all(abs(result - expected) <= 1e-14 * k)
    is_exact = ((k <= 1e13) | (k == np.inf)) & (expected == 0)
    assert not result[is_exact].any()


@pytest.mark.parametrize("rows", ["rotated", "anticlockwise", "quadri", "bottom", "center", "bev"])
def test_hard_families(both, rng, rows):
    first, second = all_families(rng, rows)
    k = conditioning(first, second)
    for mode in ("iou", "iof", "ios"):
        check_ratios(*both("measure_pairs", overlap, first, second, rows, mode, True), k)
    outer, inner = first[:40], first[:40].copy()  # the ordinary family
    if rows == "quadri":
        inner = (inner + np.tile(inner.reshape(40, 4, 2).mean(axis=1), 4)) / 2
    else:
        inner[:, slice(3, 6) if KIND_OF[rows] == "3d" else slice(2, 4)] /= 2
    assert np.all(both("measure_pairs", overlap, outer, inner, rows, "ios", True)[0] == 1)
    sound = first[k <= 1e13]
    assert np.all(both("measure_pairs", overlap, sound, sound, rows, "iou", True)[0] == 1)


def check_cases(both, cases):
    for kind, rows in [("rotated", "rotated"), ("quadri", "quadri"), ("3d", "center")]:
        chosen = [case for case in cases if case["kind"] == kind]
        a, b, exact = (np.array([case[key] for case in chosen], float) for key in ("a", "b", "iou"))
        for pair in [(a, b), (b, a)] if chosen else []:
            result = both("measure_pairs", overlap, *pair, rows, "iou", True)[0]
            check_ratios(result, exact, conditioning(a, b))
            assert np.all(result[(exact == 1) & (a == b).all(axis=1)] == 1)


def test_faults_reported_against_other_libraries(both):
    check_cases(both, hard_pairs.FAULTS)


def test_pairs_from_other_test_suites(both, shared):
    check_cases(both, shared("peer_pairs.json"))


def test_calls_from_mmcv(both, shared):
    calls = shared("mmcv_calls.json")
    assert calls
    for call in calls:
        given = {
            name: np.array(one, call["dtype"]) if isinstance(one, list) else one for name, one in call["args"].items()
        }

        def function(*values, call=call):
            return getattr(mmcv, call["op"])(**dict(zip(call["args"], values, strict=True)))

        result = both(None, function, *given.values())[0]
        result = result[1] if isinstance(result, list) else result
        np.testing.assert_allclose(result, call["expected"], 0, call.get("tolerance", 0), err_msg=call["source"])


@pytest.mark.parametrize("rows", KIND_OF)
def test_matrices_have_the_bits_of_aligned_calls(both, rng, rows):
    shapes = scenes.detections(rng, KIND_OF[rows], 169, span=400)
    for mode, (n, m) in zip(modes_of(rows), [(35, 134), (134, 35), (140, 9), (9, 140), (40, 40)], strict=False):
        first, second = shapes[:n], np.vstack([shapes[:1], shapes[1 - m :]])
        result, expected = both("measure_matrix", overlap, first, second, rows, mode)
        np.testing.assert_allclose(result, expected, 1e-11, 1e-11)
        assert_identical(result == 0, expected == 0)
        row, column = np.nonzero(result)
        aligned = both("measure_pairs", overlap, first[row], second[column], rows, mode, True)[0]
        assert_identical(aligned, result[row, column])


def test_boxes_given_by_their_ends(both, rng):
    ends = scenes.upright(rng, 40)
    np.testing.assert_allclose(*both("measure_matrix", mmcv.bbox_overlaps, ends, ends, "iof", False, 1), 1e-6)
    turned = np.column_stack([ends, rng.uniform(-3, 3, 40)])
    np.testing.assert_allclose(*both("measure_matrix", mmcv.boxes_iou_bev, turned, turned), 0, 1e-13)


def test_the_regular_api(both, rng):
    ends, solids = scenes.detections(rng, "xyxy", 40, span=60), scenes.boxes_3d(rng, 9, span=20)
    ends[3] = ends[3, [2, 3, 0, 1]]
    for mode in MODES:
        function = partial(ops.box_iou, kind="xyxy", mode=mode)
        assert_identical(*both("measure_matrix", function, ends, ends[:30]))
        assert_identical(*both("measure_pairs", partial(function, aligned=True), ends[:, None], ends[None, :5]))
    np.testing.assert_allclose(
        *both("differentiate_pairs", partial(ops.iou_loss, kind="3d"), solids, solids + 1), 1e-12
    )


def test_every_pair_of_a_group_may_overlap(both, rng):
    boxes = scenes.rotated(rng, 33, span=1)
    np.testing.assert_allclose(*both("measure_matrix", mmcv.box_iou_rotated, boxes, boxes), 1e-12)


@pytest.mark.parametrize("rows", ["rotated", "quadri", "center"])
def test_extreme_and_non_finite_numbers(both, device, rng, rows):
    magnitudes = [0, 5e-324, 1e-300, 1e-160, 1e-30, 1e-17, 1, 1 + 2e-16, 3, 1e17, 1e30, 1e100]
    ordinary = scenes.RANDOM[KIND_OF[rows]](rng, 256, span=5)
    first, second = rng.choice(magnitudes, (2, *ordinary.shape)) * rng.choice([1, 1, 1, -1], (2, *ordinary.shape))
    result = both("measure_pairs", overlap, first, second, rows, "iou", True)[0]
    assert np.all((result >= 0) & (result <= 1))

    broken = ordinary[:12].copy()
    broken[np.arange(8), np.arange(8) % broken.shape[1]] = [np.nan, np.inf, -np.inf, 1e101] * 2
    tolerant = {"rotated": mmcv.box_iou_rotated, "quadri": mmcv.box_iou_quadri, "center": mmcv.boxes_iou3d}[rows]
    for kernel, others in [
        ("measure_pairs", ordinary[:5]),
        ("measure_matrix", np.vstack([ordinary, 0 * ordinary[:1]])),
    ]:
        result, expected = both(kernel, tolerant, broken, others)
        np.testing.assert_allclose(result, expected, 1e-11)
        assert np.array_equal(result.any(axis=1), np.arange(12) >= 8)
        assert np.all((np.arange(12) < 8) == np.isnan(device(kernel, overlap, broken, others, rows)).T)
        assert np.all(np.isnan(device(kernel, overlap, others, broken, rows)) == (np.arange(12) < 8))
    if rows in WITH_GRADIENTS:
        for dtype, limit in [(np.float64, 1e100), (np.float32, 3e38)]:
            sets = [one.clip(-limit, limit).astype(dtype) for one in (first, second)]
            assert np.isfinite(both("differentiate_pairs", gradients, *sets, rows)[0][1]).all()
        for pair in [(broken, ordinary[20:32]), (ordinary[20:32], broken)]:
            value, gradient = device("differentiate_pairs", gradients, *pair, rows)
            assert np.all((np.arange(12) < 8) == np.isnan(np.column_stack([value, gradient])).T)


@pytest.mark.parametrize("aligned", [False, True])
@pytest.mark.parametrize(
    ("axes1", "axes2"), [((), ()), ((), (3,)), ((3,), ()), ((2, 1, 3), (4, 3)), ((50, 3), (3,)), ((0, 3), (3,))]
)
def test_batches_and_single_rows(both, rng, axes1, axes2, aligned):
    first, second = (scenes.rotated(rng, int(np.prod(axes)), span=30).reshape(*axes, 5) for axes in (axes1, axes2))
    kernel = "measure_pairs" if first.size else None
    np.testing.assert_allclose(*both(kernel, mmcv.box_iou_rotated, first, second, "iof", aligned), 1e-11)


def test_tall_batches_corners_and_empty_sets(both, rng):
    quads = scenes.quadri(rng, 630, span=30)
    first, second = quads[:600].reshape(3, 200, 4, 2), quads[600:].reshape(3, 10, 4, 1, 2)
    rings = np.concatenate([first, first[..., :1, :]], 2)
    np.testing.assert_allclose(*both("measure_matrix", mmcv.box_iou_quadri, second[0], rings), 1e-10)
    np.testing.assert_allclose(*both("measure_matrix", mmcv.box_iou_quadri, first, second, "iof"), 1e-10)
    for empty in (np.empty(0), np.empty((0, 8))):
        both(None, mmcv.box_iou_quadri, empty, quads)
        both(None, mmcv.box_iou_quadri, quads, empty)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "int32"])
def test_dtypes_and_views(both, rng, dtype):
    boxes = torch.tensor(scenes.rotated(rng, 50, span=30)).to(getattr(torch, dtype))

    def of_views(rows, mode):
        return mmcv.box_iou_rotated(rows[::2], rows.T.contiguous().T, mode)

    for mode in ("iou", "intersection"):
        np.testing.assert_allclose(*both("measure_matrix", of_views, boxes, mode), 1e-6)


def test_every_half_number_is_read_exactly(device):
    for dtype in (torch.float16, torch.bfloat16):
        sides = torch.arange(2**15, dtype=torch.int16).view(dtype)
        boxes = torch.stack([-sides, 0 * sides, sides, 1 + 0 * sides], 1)
        areas = device("measure_pairs", overlap, boxes, boxes.double(), "xyxy", "intersection", True)
        assert_identical(areas, torch.where(sides.isfinite(), 2 * sides.double(), np.nan).numpy())


@pytest.mark.parametrize("rows", KIND_OF)
def test_best_overlap(both, rng, rows):
    shapes = scenes.detections(rng, KIND_OF[rows], 450, span=400).astype(np.float32)
    shapes[400:] = shapes[150:200]  # ties, which lie in different slices
    labels = rng.integers(0, 2, (450, 2))

    def best(first, second, labels1=None, labels2=None, mode="iou"):
        return ops.best_overlap(first, second, labels1=labels1, labels2=labels2, mode=mode, **OPTIONS[rows])

    for arguments in [
        (shapes[:140], shapes[140:]),
        (shapes[140:], shapes[:9], None, None, "iof"),
        (shapes[:140], shapes[140:], labels[:140], labels[140:].astype(float), "intersection"),
    ]:
        (index, value), expected = both("find_best", best, *arguments)
        assert_identical(index, expected[0])
        np.testing.assert_allclose(value, expected[1], 1e-6)
        assert index.max() > 0
    for first, second in [(shapes[:0], shapes), (shapes, shapes[:0])]:
        np.testing.assert_equal(*both(None, best, first, second))


def test_a_bad_row_spoils_every_best_overlap_that_it_takes_part_in(device):
    boxes, labels = np.ones((200, 5)), np.arange(200) % 2
    boxes[151, 0] = np.nan

    def best(first, second, labels1, labels2):
        return ops.best_overlap(first, second, labels1=labels1, labels2=labels2)

    np.testing.assert_equal(device("find_best", best, boxes[:2], boxes, labels[:2], labels), [[0, -1], [1, np.nan]])
    result = device("find_best", best, boxes[150:153], boxes[:2], np.array([0, 1, 2.0]), labels[:2])
    np.testing.assert_equal(result, [[0, -1, -1], [1, np.nan, 0]])
    for bad in (0.5, np.nan, 1e30):
        result = device("find_best", best, boxes[:2], boxes[:2], labels[:2], np.array([0, bad]))
        np.testing.assert_equal(result, [[-1, -1], [np.nan, np.nan]])
    assert device(None, best, boxes[:1], boxes[:0], np.ones((1, 2)), np.ones(0))[0].tolist() == [-1]

    def gradient(first, *others):
        first = first.clone().requires_grad_()
        return torch.autograd.grad(best(first, *others)[1].sum(), first)[0]

    assert not device("find_best", gradient, boxes[:1] + 50, boxes[[151, 0]], labels[1:2], labels[:2]).any()
