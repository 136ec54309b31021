"""The Triton kernels against the Cython ones: on a GPU, or with TRITON_INTERPRET=1 on the CPU."""

import os
from functools import partial

import numpy as np
import pytest

import fastgeom
from helpers import hard_pairs, scenes
from helpers.comparing import assert_identical

torch = pytest.importorskip("torch")
ops = pytest.importorskip("fastgeom.torch")

DEVICE = "cpu" if os.environ.get("TRITON_INTERPRET") == "1" else "cuda"
if DEVICE == "cuda" and not torch.cuda.is_available():
    pytest.skip("needs a GPU, or TRITON_INTERPRET=1", allow_module_level=True)
needs_gpu = pytest.mark.skipif(DEVICE == "cpu", reason="needs a real GPU")

MODES = ["iou", "iof", "ios", "intersection"]
KIND_OF = {"rotated": "rotated", "anticlockwise": "rotated", "quadri": "quadri"}
KIND_OF |= dict.fromkeys(["bottom", "center", "bev"], "3d")
WITH_GRADIENTS = ["rotated", "bottom", "center", "bev"]


def overlap(first, second, rows, mode="iou", aligned=False):
    return torch.ops.fastgeom.overlap(first, second, "first", "second", rows, mode, aligned)


def gradients(first, second, rows, mode="iou"):
    value, *of_boxes = torch.ops.fastgeom.overlap_grad(first, second, "first", "second", rows, mode)
    return value, torch.cat(of_boxes, -1)


def as_arrays(result):
    if isinstance(result, tuple):
        return [as_arrays(part) for part in result]
    return (result.float() if result.dtype == torch.bfloat16 else result).numpy(force=True)


@pytest.fixture
def both(monkeypatch):
    """Give a call's results from Triton and from Cython. It fails unless the named kernel is what ran."""
    from fastgeom.torch._gpu import launch

    ran = set()
    for name in ("measure_matrix", "measure_pairs", "differentiate_pairs", "search_points"):
        monkeypatch.setattr(getattr(launch, name), "pre_run_hooks", [lambda *_, name=name, **__: ran.add(name)])

    def run(kernel, function, *arguments):
        given = [torch.as_tensor(one) if isinstance(one, np.ndarray) else one for one in arguments]
        moved = [one.to(DEVICE) if isinstance(one, torch.Tensor) else one for one in given]
        ran.clear()
        monkeypatch.setenv("FASTGEOM_GPU", "0")
        expected = function(*given)
        assert not ran
        monkeypatch.setenv("FASTGEOM_GPU", "1")
        result = function(*moved)
        assert ran == ({kernel} if kernel else set())
        for one, other in zip(*(r if isinstance(r, tuple) else [r] for r in (result, expected)), strict=True):
            assert (one.shape, one.dtype, one.device.type) == (other.shape, other.dtype, DEVICE)
        return as_arrays(result), as_arrays(expected)

    return run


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


@pytest.mark.parametrize("rows", KIND_OF)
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
    calls = [call for call in shared("mmcv_calls.json") if "nms" not in call["op"]]
    assert calls
    for call in calls:
        given = {
            name: np.array(one, call["dtype"]) if isinstance(one, list) else one for name, one in call["args"].items()
        }
        kernel = "measure_pairs" if given.get("aligned") else "measure_matrix"

        def function(*values, call=call):
            return getattr(ops, call["op"])(**dict(zip(call["args"], values, strict=True)))

        result = both("search_points" if "points" in call["op"] else kernel, function, *given.values())[0]
        np.testing.assert_allclose(result, call["expected"], 0, call.get("tolerance", 0), err_msg=call["source"])


@pytest.mark.parametrize("rows", KIND_OF)
def test_matrices_have_the_bits_of_aligned_calls(both, rng, rows):
    shapes = scenes.detections(rng, KIND_OF[rows], 169, span=400)
    for mode, (n, m) in zip(MODES, [(35, 134), (134, 35), (1, 9), (9, 9)], strict=True):
        first, second = shapes[:n], np.vstack([shapes[:1], shapes[1 - m :]])
        result, expected = both("measure_matrix", overlap, first, second, rows, mode)
        np.testing.assert_allclose(result, expected, 1e-11, 1e-11)
        assert_identical(result == 0, expected == 0)
        row, column = np.nonzero(result)
        aligned = both("measure_pairs", overlap, first[row], second[column], rows, mode, True)[0]
        assert_identical(aligned, result[row, column])


def test_boxes_given_by_their_ends(both, rng):
    ends = scenes.upright(rng, 9)
    np.testing.assert_allclose(*both("measure_matrix", ops.bbox_overlaps, ends, ends, "iof", False, 1), 1e-6)
    turned = np.column_stack([ends, rng.uniform(-3, 3, 9)])
    np.testing.assert_allclose(*both("measure_matrix", ops.boxes_iou_bev, turned, turned), 0, 1e-13)


def test_the_regular_api(both, rng):
    ends, solids = scenes.detections(rng, "xyxy", 40, span=60), scenes.boxes_3d(rng, 9, span=20)
    ends[3] = ends[3, [2, 3, 0, 1]]
    for mode in MODES:
        function = partial(ops.box_iou, kind="xyxy", mode=mode)
        assert_identical(*both("measure_matrix", function, ends, ends[:9]))
        assert_identical(*both("measure_pairs", partial(function, aligned=True), ends[:, None], ends[None, :5]))
    np.testing.assert_allclose(
        *both("differentiate_pairs", partial(ops.iou_loss, kind="3d"), solids, solids + 1), 1e-12
    )


def test_openpcdets_points(both, rng):
    points, boxes = scenes.cloud(rng, 300, span=30)[None], scenes.boxes_3d(rng, 5, span=30)[None]
    assert_identical(*both("search_points", fastgeom.compat.pcdet.points_in_boxes_gpu, points, boxes))


def test_every_pair_of_a_group_may_overlap(both, rng):
    boxes = scenes.rotated(rng, 33, span=1)
    np.testing.assert_allclose(*both("measure_matrix", ops.box_iou_rotated, boxes, boxes), 1e-12)


@pytest.mark.parametrize("rows", ["rotated", "quadri", "center"])
def test_extreme_and_non_finite_numbers(both, rng, rows):
    magnitudes = [0, 5e-324, 1e-300, 1e-160, 1e-30, 1e-17, 1, 1 + 2e-16, 3, 1e17, 1e30, 1e100]
    ordinary = scenes.RANDOM[KIND_OF[rows]](rng, 256, span=5)
    first, second = rng.choice(magnitudes, (2, *ordinary.shape)) * rng.choice([1, 1, 1, -1], (2, *ordinary.shape))
    result = both("measure_pairs", overlap, first, second, rows, "iou", True)[0]
    assert np.all((result >= 0) & (result <= 1))

    broken = ordinary[:12].copy()
    broken[np.arange(8), np.arange(8) % broken.shape[1]] = [np.nan, np.inf, -np.inf, 1e101] * 2
    result, expected = both("measure_matrix", overlap, broken, broken, rows)
    np.testing.assert_allclose(result, expected, 1e-11)
    assert np.array_equal(result.any(axis=0), np.arange(12) >= 8)
    if rows in WITH_GRADIENTS:
        for dtype, limit in [(np.float64, 1e100), (np.float32, 3e38)]:
            sets = [one.clip(-limit, limit).astype(dtype) for one in (first, second)]
            assert np.isfinite(both("differentiate_pairs", gradients, *sets, rows)[0][1]).all()
        for pair in [(broken, ordinary[20:32]), (ordinary[20:32], broken)]:
            value, gradient = both("differentiate_pairs", gradients, *pair, rows)[0]
            assert np.all((np.arange(12) < 8) == np.isnan(np.column_stack([value, gradient])).T)


@pytest.mark.parametrize("aligned", [False, True])
@pytest.mark.parametrize(
    ("axes1", "axes2"), [((), ()), ((), (3,)), ((3,), ()), ((2, 1, 3), (4, 3)), ((50, 3), (3,)), ((0, 3), (3,))]
)
def test_batches_and_single_rows(both, rng, axes1, axes2, aligned):
    first, second = (scenes.rotated(rng, int(np.prod(axes)), span=30).reshape(*axes, 5) for axes in (axes1, axes2))
    kernel = ("measure_pairs" if aligned else "measure_matrix") if first.size else None
    np.testing.assert_allclose(*both(kernel, ops.box_iou_rotated, first, second, "iof", aligned), 1e-11)


def test_tall_batches_corners_and_empty_sets(both, rng):
    quads = scenes.quadri(rng, 30, span=30)
    first, second = quads[:24].reshape(3, 8, 4, 2), quads[24:].reshape(3, 2, 4, 1, 2)
    np.testing.assert_allclose(*both("measure_matrix", ops.box_iou_quadri, first, second, "iof"), 1e-10)
    for empty in (np.empty(0), np.empty((0, 8))):
        both(None, ops.box_iou_quadri, empty, quads)
        both(None, ops.box_iou_quadri, quads, empty)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "int32"])
def test_dtypes_and_views(both, rng, dtype):
    boxes = torch.tensor(scenes.rotated(rng, 12, span=30)).to(getattr(torch, dtype))

    def of_views(rows, mode):
        return ops.box_iou_rotated(rows[::2], rows.T.contiguous().T, mode)

    for mode in ("iou", "intersection"):
        np.testing.assert_allclose(*both("measure_matrix", of_views, boxes, mode), 1e-6)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("rows", WITH_GRADIENTS)
def test_gradients(both, rng, rows, mode):
    kind = KIND_OF[rows]
    smooth = np.array([hard_pairs.as_kind(rng, kind, *pair) for _, *pair in hard_pairs.smooth_boxes(rng)])
    whole = hard_pairs.whole_number_boxes(rng, 160)
    sharing = (whole if kind == "3d" else scenes.footprints(whole)).reshape(80, 2, -1)
    clusters = scenes.detections(rng, kind, 280, span=30).reshape(140, 2, -1)
    first, second = np.concatenate([smooth, sharing, clusters, clusters[:20, [0, 0]]]).swapaxes(0, 1)
    (value, gradient), (_, expected) = both("differentiate_pairs", gradients, first, second, rows, mode)
    assert_identical(value, both("measure_pairs", overlap, first, second, rows, mode, True)[0])
    assert np.all(abs(gradient - expected) <= 1e-10 * abs(expected).max(axis=1, keepdims=True) + 1e-13)
    assert mode != "iou" or not gradient[-20:].any()


def test_gradients_of_cases_from_other_losses(both, shared):
    for kind, rows in [("rotated", "rotated"), ("3d", "center")]:
        cases = [case for case in shared("gradients.json")["cases"] if case["kind"] == kind]
        first, second, exact = (np.array([case[key] for case in cases], float) for key in ("box1", "box2", "iou"))
        (value, gradient), (_, expected) = both("differentiate_pairs", gradients, first, second, rows)
        np.testing.assert_allclose(value, exact, 0, 1e-13)
        np.testing.assert_allclose(gradient, expected, 0, 1e-10)


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_a_backward_pass(both, rng, dtype):
    def step(first, second):
        first, second = first.clone().requires_grad_(), second.clone().requires_grad_()
        loss = ops.iou_loss(first, second, kind="3d", reduction="mean")
        return loss, *torch.autograd.grad(loss, (first, second))

    boxes = scenes.boxes_3d(rng, 9, span=9).astype(dtype)
    for one, other in zip(*both("differentiate_pairs", step, boxes[1:].reshape(2, 4, 7), boxes[0]), strict=True):
        np.testing.assert_allclose(one, other, 16 * np.finfo(dtype).eps, 1e-7)


@pytest.mark.parametrize("function", [ops.points_in_boxes_part, ops.points_in_boxes_all])
def test_points(both, rng, function):
    search = partial(both, "search_points", function)
    points, boxes = scenes.cloud(rng, 450).reshape(3, 150, 3), scenes.boxes_3d(rng, 27).reshape(3, 9, 7)
    points[0, :3], boxes[1, 0] = np.where(np.eye(3), np.nan, points[0, 3]), 0
    for cloud in (points, np.pad(points, [(0, 0), (0, 0), (0, 2)]).astype(np.float16)):
        result, expected = search(cloud, boxes.astype(np.float32))
        assert_identical(result, expected)
        assert result.max() > 0
    for cloud, rows in scenes.awkward_layouts(rng):
        near = cloud[np.argsort(fastgeom.points_in_boxes_part(cloud, rows[:9]) < 0)[:128]]
        assert_identical(*search(near, rows[:9]))

    faces = np.array([[1.0, 0, 1], [0, -1, 1], [0, 0, 0], [0, 0, 2], [0, 0, -1e-300]])
    cubes = np.array([[0, 0, 0, *size, 0] for size in [(0, 2, 2), (2, 2, -0.1), (2, 2, 0), (2, 2, 2)]])
    assert_identical(*search(np.vstack([faces, np.nextafter(faces, [0, 0, 1])]), cubes))
    assert_identical(*search(points, boxes[:, :0]))
    both(None, function, points[:, :0], boxes)


def test_a_non_finite_box_holds_no_point(monkeypatch):
    monkeypatch.setenv("FASTGEOM_GPU", "1")
    boxes = torch.tensor([[0, 0, -1, np.inf, 9, 9, 0], [0, 0, -1, 9, 9, 9, np.nan], [0, 0, -1, 9, 9, 9, 0]])
    assert ops.points_in_boxes_all(torch.zeros(1, 3, device=DEVICE), boxes.to(DEVICE)).tolist() == [[0, 0, 1]]


def test_other_calls_go_through_the_cpu(both, rng):
    boxes, quads = scenes.rotated(rng, 9, span=30), scenes.quadri(rng, 9, span=30)
    rings = np.tile(quads, 2)[:, :10].reshape(9, 5, 2)
    assert_identical(*both(None, ops.box_giou_rotated, boxes, boxes))
    assert_identical(*both(None, ops.box_iou_quadri, rings, quads))
    assert_identical(*both(None, partial(ops.iou_loss, mode="giou"), boxes, boxes[0]))
    assert_identical(*both(None, partial(ops.iou_loss, kind="quadri"), quads, quads[0]))
    assert_identical(*both(None, lambda rows: ops.nms_rotated(rows, rows[:, 0], 0.1)[1], boxes))


def test_bad_shapes(monkeypatch):
    monkeypatch.setenv("FASTGEOM_GPU", "1")
    ones = partial(torch.ones, device=DEVICE)
    with pytest.raises(ValueError, match=r"bboxes2 must have shape \(n, 5\), got \(2, 4\)"):
        ops.box_iou_rotated(ones(2, 5), ones(2, 4))
    with pytest.raises(TypeError, match="bboxes1 must hold real numbers"):
        ops.box_iou_rotated(ones(2, 5).bool(), ones(2, 5))
    with pytest.raises(ValueError, match="as many boxes1 as boxes2, got 2 and 3"):
        ops.iou_loss(ones(2, 5), ones(3, 5))
    with pytest.raises(ValueError, match=r"boxes must have shape \(2, t, 7\)"):
        ops.points_in_boxes_part(ones(2, 9, 3), ones(3, 1, 7))


@pytest.mark.skipif(DEVICE != "cpu", reason="only the interpreter can count calls inside a kernel")
@pytest.mark.parametrize("aligned", [False, True])
def test_a_block_whose_bounds_all_miss_skips_the_area(both, monkeypatch, aligned):
    from fastgeom.torch._gpu.overlap import matrix, pairs

    module, calls = pairs if aligned else matrix, []
    measure = module.measure_block
    monkeypatch.setattr(module, "measure_block", lambda *arguments: calls.append(1) or measure(*arguments))
    first = np.array([0, 0, 2, 2, 0.0]) + np.arange(300)[:, None] * [9, 0, 0, 0, 0]
    second = first[: 300 if aligned else 40] + np.array([0, 9, 0, 0, 0])
    second[7] = first[7]
    result = both("measure_pairs" if aligned else "measure_matrix", overlap, first, second, "rotated", "iou", aligned)
    assert (len(calls), result[0].sum()) == (1, 1)


@pytest.mark.skipif(DEVICE != "cpu", reason="a GPU runs these whole")
@pytest.mark.parametrize("counts", [(5, 1_289_035), (1_289_035, 5), (2**16, 2**16), (2**16 + 1, 2**15 - 1)])
def test_the_last_block_of_a_large_launch(monkeypatch, tmp_path, counts):
    """The interpreter is too slow for the rest. The result is a sparse file, so it takes no memory."""
    from triton.runtime.interpreter import interpreter_builder

    from fastgeom.torch._gpu import launch

    class LastBlock:
        def __init__(self, kernel):
            self.kernel = kernel

        def __getitem__(self, grid):
            (blocks,) = grid
            assert blocks < 2**31
            monkeypatch.setattr(interpreter_builder, "set_grid_idx", lambda *_: None)
            monkeypatch.setattr(interpreter_builder, "grid_idx", (blocks - 1, 0, 0))
            return self.kernel[(1,)]

    def mapped_zeros(_, shape):
        return torch.from_numpy(np.memmap(tmp_path / "result", np.float32, "w+", shape=shape))

    monkeypatch.setenv("FASTGEOM_GPU", "1")
    monkeypatch.setattr(torch.Tensor, "new_zeros", mapped_zeros)
    for name in ("prepare_others", "measure_matrix"):
        monkeypatch.setattr(launch, name, LastBlock(getattr(launch, name)))
    first, second = (torch.zeros(count, 5) for count in counts)
    first[-1] = second[-1] = 1
    assert ops.box_iou_rotated(first, second)[-2:, -2:].tolist() == [[0, 0], [0, 1]]


@needs_gpu
@pytest.mark.parametrize("counts", [(5, 1_289_035), (1_289_035, 5)])
def test_long_thin_matrices(both, rng, counts):
    sets = [scenes.rotated(rng, count, span=300) for count in counts]
    np.testing.assert_allclose(*both("measure_matrix", ops.box_iou_rotated, *sets), 0, 1e-12)


@needs_gpu
@pytest.mark.slow
def test_results_of_more_than_2_to_the_31_elements(monkeypatch):
    monkeypatch.setenv("FASTGEOM_GPU", "1")
    boxes = torch.ones(47_000, 7, device=DEVICE)
    boxes[:, 0] = 4 * torch.arange(len(boxes), device=DEVICE)
    for function, first in [(ops.boxes_iou3d, boxes), (ops.points_in_boxes_all, boxes[:, :3])]:
        result = function(first, boxes)
        assert bool((result.diagonal() == 1).all())
        assert sum(int(rows.count_nonzero()) for rows in result.split(1000)) == len(boxes)
        del result


@needs_gpu
@pytest.mark.parametrize("function", [ops.boxes_iou3d, ops.diff_iou_rotated_3d, ops.points_in_boxes_all])
def test_calls_can_be_captured_in_a_cuda_graph(monkeypatch, rng, function):
    """Capture fails if a call waits for the host, and a replay misses whatever went to another stream."""
    monkeypatch.setenv("FASTGEOM_GPU", "1")
    device = torch.cuda.device_count() - 1
    boxes, graph = torch.zeros(200, 7, device=device), torch.cuda.CUDAGraph()
    function(boxes, boxes)  # compiles
    with torch.cuda.device(device), torch.cuda.graph(graph, stream=torch.cuda.Stream()):
        result = function(boxes, boxes)
    boxes.copy_(torch.tensor(scenes.boxes_3d(rng, 200)))
    graph.replay()
    assert result.any()
    assert torch.equal(result, function(boxes, boxes))
