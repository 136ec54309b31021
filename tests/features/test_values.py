"""The operators on feature maps against their oracles, and on bad input."""

from functools import partial

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from helpers import feature_oracles as oracles
from helpers import feature_scenes as scenes
from helpers.feature_scenes import SCALE

torch = pytest.importorskip("torch")
ops = pytest.importorskip("fastgeom.compat.mmcv")
backends = [pytest.importorskip(f"fastgeom.torch._features.{name}") for name in ("host", "cuda")]
pytestmark = pytest.mark.usefixtures("route")
BINS = 2, 3
MAPS = torch.ones(scenes.SHAPE)


def run(name, *arguments, **options):
    tensors = [torch.from_numpy(one) if isinstance(one, np.ndarray) else one for one in arguments]
    return getattr(ops, name)(*tensors, **options)


def check(result, expected):
    assert np.any(expected)
    assert result.is_contiguous()
    np.testing.assert_allclose(result, expected, rtol=0, atol=1e-11)


@pytest.mark.parametrize("aligned", [True, False])
@pytest.mark.parametrize("ratio", [0, 1, 3])
def test_roi_align(rng, aligned, ratio):
    maps, upright, rotated = scenes.maps(rng), scenes.axis_aligned_rois(rng, 24), scenes.rotated_rois(rng)
    for mode, reduce in [("avg", np.mean), ("max", np.max)]:
        expected = oracles.roi_align(maps, upright, BINS, SCALE, ratio, reduce, aligned)
        check(run("roi_align", maps, upright, BINS, SCALE, ratio, mode, aligned), expected)
        check(ops.RoIAlign(BINS, SCALE, ratio, mode, aligned)(*map(torch.tensor, (maps, upright))), expected)
    for clockwise in (True, False):
        expected = oracles.roi_align(maps, rotated, BINS, SCALE, ratio, np.mean, aligned, clockwise)
        check(run("roi_align_rotated", maps, rotated, BINS, SCALE, ratio, aligned, clockwise), expected)
        check(
            ops.RoIAlignRotated(BINS, SCALE, ratio, aligned, clockwise)(*map(torch.tensor, (maps, rotated))), expected
        )
        expected = oracles.riroi_align(maps, rotated, BINS, SCALE, ratio, 4, clockwise)
        check(run("riroi_align_rotated", maps, rotated, BINS, SCALE, ratio, 4, clockwise), expected)


def test_the_layers_take_the_names_that_published_configs_use():
    for layer in (ops.RoIAlign, ops.RoIAlignRotated):
        assert "output_size=(7, 7), spatial_scale=0.5, sampling_ratio=2" in repr(
            layer(out_size=7, spatial_scale=0.5, sample_num=2)
        )


def test_other_projects_cases(shared):
    cases = [case for case in shared("operators.json") if case["job"] == "roi_align_rotated"]
    assert len(cases) == 6
    for case in cases:
        given = case["inputs"]
        maps, rois = np.array([[given["image"]]], float), np.array([[0, *given["cx_cy_w_h"], given["angle"]]])
        options = given["output_size"], given["spatial_scale"], given["sampling_ratio"]
        for name, right in case["right"].items():
            result = run("roi_align_rotated", maps, rois, *options, not name.startswith("not_"), "opposite" not in name)
            check(result[0, 0], right)


def test_a_sample_one_pixel_out_still_counts():
    image = np.arange(1.0, 7).reshape(1, 1, 2, 3)
    places = [(-1, -1), (-1.001, 0), (3, 2), (3.001, 2), (0, 2.001), (2.5, -0.5)]
    rois = np.array([[0, x + 0.5, y + 0.5, x + 0.5, y + 0.5] for x, y in places])
    assert run("roi_align", image, rois, 1, 1, 1).flatten().tolist() == [1, 0, 6, 0, 0, 3]


def test_rois_with_no_size_follow_mmcvs_cuda_kernel(rng):
    maps, rois = scenes.maps(rng), np.array([[0.0, 4, 4, 4, 8], [1, 9, 8, 3, 2]])
    check(run("roi_align", maps, rois, BINS, SCALE, 2), oracles.roi_align(maps, rois, BINS, SCALE, 2))
    assert not run("roi_align", maps, rois, BINS, SCALE, 0).any()
    assert (run("roi_align", maps, rois, BINS, SCALE, 0, "max") == np.finfo(np.float32).min).all()


def test_roi_pool(rng):
    maps, rois = scenes.maps(rng), np.vstack([scenes.axis_aligned_rois(rng, 40), [0, 9, 9, 3, 12], [1, 0, 0, 7, 7]])
    check(run("roi_pool", maps, rois, BINS, SCALE), oracles.roi_pool(maps, rois, BINS, SCALE))


def test_the_first_of_equal_maxima_gets_the_gradient():
    for call in (lambda *both: ops.roi_pool(*both, 1), lambda *both: ops.roi_align(*both, 1, pool_mode="max")):
        image = torch.zeros(1, 1, 4, 4, requires_grad=True)
        call(image, torch.tensor([[0, 1, 2, 3, 4]])).backward()
        assert image.grad[0, 0].nonzero().tolist() == [[2, 1]]
        assert image.grad.sum() == 1


def test_rois_far_larger_than_the_map(rng):
    maps = scenes.maps(rng)[:, :1] - 3  # all negative, so that a maximum must notice the zeros outside
    upright, rotated = np.array([[1, -70.3, -30, 50, 61]]), np.array([[1, 20, -9, 130, 70, 0.7]])
    check(run("roi_align_rotated", maps, rotated, BINS, SCALE), oracles.roi_align(maps, rotated, BINS, SCALE, 0))
    check(run("roi_align", maps, upright, BINS, SCALE), oracles.roi_align(maps, upright, BINS, SCALE, 0))
    assert not run("roi_align", maps, upright, BINS, SCALE, 0, "max").any()
    # 10**14 samples, each on a pixel's centre, with one more all round that is moved onto the border.
    total = np.pad(maps[0, 0], 1, "edge").sum()
    assert run("roi_align", maps, np.array([[0, -5e6, -5e6, 5e6, 5e6]]), 1).item() == pytest.approx(
        total / 1e14, rel=1e-12, abs=0
    )


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("case", ["mean", "adaptive mean", "adaptive max", "adaptive rotated", "riroi", "pool"])
def test_wild_rois_harm_no_others(rng, case, dtype):
    name, (maps, rois), _, options = scenes.calls(rng)[case]
    maps, rois = torch.tensor(maps.astype(dtype), requires_grad=True), np.tile(rois, (20, 1)).astype(dtype)
    wild = rois.copy()
    extremes = np.outer([1, -1], [np.nan, np.inf, np.finfo(dtype).max, 1e30, 1e19, 1e9, 1e-44]).ravel()
    is_wild = rng.random(wild[12:, 1:].shape) < 0.5
    wild[12:, 1:][is_wild] = rng.choice(extremes, is_wild.sum())
    result = run(name, maps, wild, *options)
    assert torch.equal(result[:12], run(name, maps, rois[:12], *options))
    assert not result[np.isnan(wild).any(1)].any()
    assert result.isfinite().all()
    assert torch.autograd.grad(result, maps, torch.ones_like(result))[0].isfinite().all()


def test_samples_outside_do_not_see_infinite_pixels(rng):
    maps = torch.full(scenes.SHAPE, torch.inf)
    assert not ops.roi_align(maps, torch.tensor([[0, -9, -9, -5, -5]]), 2, 1, 2).any()
    offset = torch.tensor([-50, torch.nan, torch.inf])[torch.randint(3, (2, 2, 7, 9))].requires_grad_()
    result = ops.deform_conv2d(maps, offset, torch.ones(1, 4, 1, 1))
    assert not result.any()
    assert not torch.autograd.grad(result.sum(), offset)[0].any()


@pytest.mark.parametrize("chunk_bytes", [1, 1000, 7000])
def test_chunks_change_nothing(rng, monkeypatch, chunk_bytes):
    name, arrays, _, options = scenes.calls(rng)["modulated"]
    tensors = [torch.tensor(one, requires_grad=True) for one in arrays]

    def with_gradients():
        result = run(name, *tensors, *options)
        return result, torch.autograd.grad(result.square().sum(), tensors)

    whole = with_gradients()
    for backend in (backends[0].HOST, backends[1].CUDA):
        monkeypatch.setattr(type(backend), "chunk_bytes", chunk_bytes)
    torch.testing.assert_close(with_gradients(), whole)


@pytest.mark.parametrize("points", [1, 5])
def test_rotated_feature_align(rng, points):
    maps, boxes = scenes.maps(rng), scenes.box_for_each_pixel(rng)
    expected = oracles.rotated_feature_align(maps, boxes, SCALE, points)
    for shape in [boxes.shape, (2, -1, 5), (-1, 5)]:
        check(run("rotated_feature_align", maps, boxes.reshape(shape), SCALE, points), expected)


@pytest.mark.parametrize(("groups", "deform_groups"), [(1, 1), (2, 1), (1, 4), (4, 2)])
def test_deformable_convolution(rng, groups, deform_groups):
    (maps, offset, mask, weight), options = scenes.convolution(rng, groups=groups, deform_groups=deform_groups)
    bias = rng.normal(size=len(weight))
    expected = oracles.deformable(maps, offset, mask, weight, *options) + bias[:, None, None]
    check(run("modulated_deform_conv2d", maps, offset, mask, weight, bias, *options), expected)
    check(
        run("deform_conv2d", maps, offset, weight, *options),
        oracles.deformable(maps, offset, mask**0, weight, *options),
    )
    plain = torch.nn.functional.conv2d(torch.tensor(maps), torch.tensor(weight), None, *options[:4])
    check(run("deform_conv2d", maps, 0 * offset, weight, *options), plain.numpy())


@pytest.mark.parametrize(("channels", "points"), [(1, 1), (4, 3), (7, 40), (32, 4)])
def test_deformable_attention(rng, channels, points):
    arguments = scenes.attention(rng, channels, 2, points)
    check(run("ms_deform_attn", *arguments), oracles.attention(*arguments))


def test_half_values_leave_the_locations_their_precision():
    value, location = torch.zeros(1, 4001, 1, 1), torch.tensor([3999.5 / 4001, 0.5]).view(1, 1, 1, 1, 1, 2)
    value[0, 3999] = 1
    levels = torch.tensor([[1, 4001]]), torch.tensor([0])
    assert ops.ms_deform_attn(value.bfloat16(), *levels, location, torch.ones(1, 1, 1, 1, 1)).item() == 1


@pytest.mark.parametrize("ratio", [0, 2])
def test_deformable_roi_pooling(rng, ratio):
    maps, rois, offset = scenes.maps(rng), scenes.axis_aligned_rois(rng, 6), rng.normal(size=(6, 2, *BINS))
    rois[0, 1:] = 2, 2, 14, 10  # bins of exactly two pixels, which have two samples wherever they move
    options = BINS, SCALE, ratio, 0.3
    check(run("deform_roi_pool", maps, rois, offset, *options), oracles.deform_roi_pool(maps, rois, offset, *options))
    check(run("deform_roi_pool", maps, rois, None, *options), oracles.roi_align(maps, rois, *options[:3]))


@pytest.mark.parametrize("options", [(1, 1, 1), (3, 2, 2), (5, 4, 3)])
def test_carafe(rng, options):
    kernel, groups, scale = options
    maps, masks = scenes.maps(rng), rng.random((2, groups * kernel**2, 7 * scale, 9 * scale))
    for name in ("carafe", "carafe_naive"):
        check(run(name, maps, masks, *options), oracles.carafe(maps, masks, *options))


def test_masked_convolution(rng):
    maps, mask, weight, bias = (
        scenes.maps(rng),
        rng.normal(size=(2, 7, 9)),
        rng.normal(size=(3, 4, 3, 3)),
        rng.random(3),
    )
    still = np.zeros((2, 18, 7, 9)), np.ones((2, 9, 7, 9))
    expected = oracles.deformable(maps, *still, weight, 1, 1, 1, 1, 1) + bias[:, None, None]
    check(run("masked_conv2d", maps, mask, weight, bias, 1), expected * (mask[:, None] > 0))


def test_active_rotated_filter(rng):
    weight, turns = rng.normal(size=(2, 4, 2, 3, 3)), scenes.filter_turns(rng)
    sources = turns.reshape(18, 3).argsort(0).T
    expected = np.stack([weight.reshape(2, 4, 18)[:, :, one] for one in sources], 1).reshape(6, 8, 3, 3)
    check(run("active_rotated_filter", weight, turns), expected)


def test_chamfer_distance(rng):
    first, second = rng.integers(30, size=(2, 110, 2)).astype(float), rng.integers(30, size=(2, 700, 2)).astype(float)
    squares = np.array([cdist(*both, "sqeuclidean") for both in zip(first, second, strict=True)])
    results = run("chamfer_distance", first, second)
    for result, right in zip(
        results, [squares.min(2), squares.min(1), squares.argmin(2), squares.argmin(1)], strict=True
    ):
        np.testing.assert_array_equal(result, right)
    assert [one.dtype for one in results] == [torch.float64] * 2 + [torch.int32] * 2
    assert [one.shape for one in run("chamfer_distance", first, second[:, :0])] == [(2, 110), (2, 0)] * 2


@pytest.mark.parametrize("index", [-1, 2, 0.5, np.nan, np.inf])
def test_a_wrong_batch_index(index, refuses):
    for name, columns in [("roi_align", 4), ("roi_pool", 4), ("roi_align_rotated", 5)]:
        rois = torch.tensor([[0] + [1] * columns, [index] + [1] * columns])
        refuses(partial(run, name, MAPS, rois, 2, 1.0), "one of the batch's 2 maps, but row 1 has")


@pytest.mark.parametrize(("shape", "start"), [([2, 3], 21), ([2, 3], -1), ([-2, -3], 20), ([2**40, 2**24], 20)])
def test_a_level_that_does_not_fit(rng, refuses, shape, start):
    value, shapes, starts, *others = scenes.attention(rng)
    shapes[1], starts[1] = shape, start
    refuses(
        partial(run, "ms_deform_attn", value, shapes, starts, *others), "within the 26 pixels of value, but level 1"
    )


ROIS, OFFSET, WEIGHT = torch.ones(3, 5), torch.ones(2, 18, 5, 7), torch.ones(6, 4, 3, 3)


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("roi_align", (MAPS[0], ROIS, 2), r"input must have shape \(n, c, h, w\)"),
        ("roi_align", (MAPS.int(), ROIS, 2), "input must have a floating-point dtype"),
        ("roi_align", (MAPS, [ROIS], 2), "rois must be a tensor"),
        ("roi_align", (MAPS, ROIS[:, 1:], 2), r"rois must have shape \(k, 5\)"),
        ("roi_align", (MAPS, ROIS, 0), "output_size must be at least 1"),
        ("roi_align", (MAPS, ROIS, (1, 2, 3)), "one integer or two"),
        ("roi_align", (MAPS, ROIS, 2, np.nan), "spatial_scale must be"),
        ("roi_align", (MAPS, ROIS, 2, 1, 257), "sampling_ratio must be at most 256"),
        ("roi_align", (MAPS, ROIS, 2, 1, 2, "mean"), "pool_mode must be one of"),
        ("roi_align_rotated", (MAPS, ROIS, 2, 1), r"rois must have shape \(k, 6\)"),
        ("riroi_align_rotated", (MAPS, ROIS, 2, 1), "4 channels must be a multiple of num_orientations"),
        ("rotated_feature_align", (MAPS, ROIS), r"best_rbboxes must have shape \(126, 5\)"),
        ("rotated_feature_align", (MAPS, ROIS, 1, 4), "points must be 1 or 5"),
        ("deform_conv2d", (MAPS, OFFSET, WEIGHT, 1, 1), r"offset must have shape \(2, 18, 7, 9\)"),
        ("deform_conv2d", (MAPS, OFFSET, WEIGHT, 1, 0, 4), "spans 9 pixels does not fit an input of 7"),
        ("deform_conv2d", (MAPS, OFFSET, WEIGHT, 1, 0, 1, 2), r"weight must have shape \(filters, 2, kh, kw\)"),
        ("deform_conv2d", (MAPS, OFFSET, WEIGHT[:, :1], 1, 0, 1, 4), "groups must divide the 6 filters"),
        ("deform_conv2d", (MAPS, OFFSET, WEIGHT, 1, 0, 1, 1, 3), "deform_groups must divide the 4 channels"),
        ("deform_conv2d", (MAPS, OFFSET, WEIGHT, 1, 0, 1, 1, 1, True), "bias must be False"),
        ("modulated_deform_conv2d", (MAPS, OFFSET, OFFSET, WEIGHT), r"mask must have shape \(2, 9, h, w\)"),
        ("modulated_deform_conv2d", (MAPS, OFFSET, OFFSET[:, :9, 1:], WEIGHT), r"mask must have shape \(2, 9, 5, 7\)"),
        ("modulated_deform_conv2d", (MAPS, OFFSET, OFFSET[:, :9], WEIGHT, ROIS[0]), r"bias must have shape \(6\)"),
        ("active_rotated_filter", (WEIGHT[None], torch.zeros(4, 3, 3, 2)), "indices must be from 1 to 36"),
        ("carafe", (MAPS, MAPS, 2, 1, 1), "kernel_size must be odd"),
        ("carafe", (MAPS, MAPS, 3, 1, 2), r"masks must have shape \(2, 9, 14, 18\)"),
        ("deform_roi_pool", (MAPS, ROIS, ROIS, 2), r"offset must have shape \(3, 2, 2, 2\)"),
        ("masked_conv2d", (MAPS, MAPS[:, 0], WEIGHT, None), r"mask must have shape \(2, 5, 7\)"),
        (
            "ms_deform_attn",
            (MAPS, ROIS[:, :2].int(), ROIS[:, 0].int(), MAPS, MAPS),
            r"locations must have shape \(2, q, 7, 3, points, 2\)",
        ),
        ("chamfer_distance", (MAPS[0, ..., :3], MAPS[0, ..., :3]), r"xyz1 must have shape \(b, n, 2\)"),
    ],
)
@pytest.mark.host_only
def test_refusals(name, arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        run(name, *arguments)


def test_larger_offsets_are_read_from_their_start_as_dyhead_needs(rng):
    maps, weight, both = (rng.normal(size=shape) for shape in [(2, 4, 8, 8), (3, 4, 3, 3), (2, 27, 16, 16)])
    given = torch.tensor(both, requires_grad=True)
    result = run("modulated_deform_conv2d", maps, given[:, :18], given[:, 18:], weight, None, 1, 1)
    offset, mask = (np.array([np.resize(one, (len(one), 8, 8)) for one in part]) for part in np.split(both, [18], 1))
    assert torch.equal(result, run("modulated_deform_conv2d", maps, offset, mask, weight, None, 1, 1))
    (gradient,) = torch.autograd.grad(result.sum(), given)
    assert (gradient[:, :4].any(), gradient[:, 5:18].any()) == (True, False)


@pytest.mark.parametrize("cast", [torch.float16, torch.bfloat16])
@pytest.mark.skipif(not hasattr(torch.library, "register_fake"), reason="float16 autocast on a CPU needs PyTorch 2.4")
def test_the_offsets_dtype_decides_under_autocast(cast):
    maps, offset, weight = torch.full((1, 16, 3, 3), 500.0), torch.zeros(1, 18, 1, 1), torch.ones(1, 16, 3, 3)
    with torch.autocast("cpu", cast):
        results = (
            ops.deform_conv2d(maps, offset, weight),
            ops.modulated_deform_conv2d(maps, offset, 1 + offset[:, :9], weight),
        )
    assert [(one.item(), one.dtype) for one in results] == [(72_000, torch.float32)] * 2


def test_a_maximum_skips_nan():
    maps, rois = torch.arange(36.0).view(1, 1, 6, 6).repeat(1, 2, 1, 1), torch.tensor([[0.0, 0, 0, 4, 4]])
    maps[0, 0, 0, 0] = maps[0, 1] = np.nan
    maps.requires_grad_()
    for pooled, expected in [(ops.roi_align(maps, rois, 1, 1, 2, "max"), 17.5), (ops.roi_pool(maps, rois, 1), 28)]:
        assert pooled.flatten().tolist() == [expected, torch.finfo(torch.float32).min]
        assert torch.autograd.grad(pooled, maps, torch.ones_like(pooled))[0].sum((2, 3)).tolist() == [[1, 0]]


@pytest.mark.parametrize("size", [np.array([2, 3]), torch.tensor([2, 3]), torch.Size([2, 3])])
def test_a_size_may_be_an_array(size):
    assert ops.RoIAlign(size)(MAPS, torch.tensor([[0.0, 0, 0, 4, 4]])).shape[2:] == (2, 3)
