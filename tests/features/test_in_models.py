"""Every operator on feature maps, as a model uses it: gradients, dtypes, layouts, devices and graphs."""

import io

import pytest

from helpers import feature_scenes as scenes
from helpers.feature_calls import Call

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.usefixtures("route")
other_device = pytest.importorskip("helpers.other_device")
needs_graphs = pytest.mark.skipif(not hasattr(torch.library, "register_fake"), reason="needs PyTorch 2.4")


@pytest.fixture(params=scenes.CALLS)
def call(request, rng):
    return Call(*scenes.calls(rng)[request.param])


def test_gradients(call, route):
    options = {"atol": 1e-7, "rtol": 1e-5, "nondet_tol": 0 if route == "host" else 1e-12}
    assert torch.autograd.gradcheck(call, call.tensors(torch.float64), fast_mode=True, **options)


def test_float32_is_near_float64(call):
    wide = [one.float() for one in call.with_gradients(call.tensors(torch.float64))]
    torch.testing.assert_close(list(call.with_gradients(call.tensors())), wide, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_keeps_its_dtype_and_finds_the_same_places(call, dtype):
    tensors = call.tensors(dtype)
    wide = [
        one.detach().float().requires_grad_(one.requires_grad) if one.is_floating_point() else one for one in tensors
    ]
    for result, right in zip(call.with_gradients(tensors), call.with_gradients(wide), strict=True):
        assert result.dtype == dtype
        assert (result - right).abs().max() <= 3 * torch.finfo(dtype).eps * right.abs().max()


@pytest.mark.parametrize("features", [torch.float32, torch.bfloat16])
def test_autocast(call, features):
    tensors = call.tensors()
    tensors[0] = tensors[0].to(features)
    expected = call.with_gradients(tensors)
    for result, right in zip(call.with_gradients(tensors, torch.autocast("cpu")(call.forward)), expected, strict=True):
        assert result.dtype == right.dtype
        assert (result - right).abs().max() <= 0.02 * right.abs().max()


def test_layouts(call):
    expected = call.with_gradients(call.tensors())
    channels_last = [one.to(memory_format=torch.channels_last) if one.ndim == 4 else one for one in call.tensors()]
    strided = [torch.stack([one, one], -1)[..., 0] for one in call.tensors()]
    for tensors in (channels_last, strided):
        torch.testing.assert_close(call.with_gradients(tensors), expected)


def test_a_gradient_has_the_memory_format_of_its_maps(call):
    tensors = call.tensors()
    if not ("roi" in call.name or "conv" in call.name):
        pytest.skip("PyTorch's own operators choose it")
    for form in (torch.contiguous_format, torch.channels_last):
        tensors[0] = tensors[0].contiguous(memory_format=form)
        assert call.with_gradients(tensors)[1].is_contiguous(memory_format=form)


def test_each_gradient_alone(call):
    expected = call.with_gradients(call.tensors())[1:]
    for index, right in zip(list(call.learned), expected, strict=True):
        call.learned = [index]
        torch.testing.assert_close(call.with_gradients(call.tensors())[1], right)


def test_a_backward_pass_keeps_only_its_arguments(call):
    if call.name in ("carafe", "chamfer_distance", "deform_roi_pool", "riroi_align_rotated", "active_rotated_filter"):
        pytest.skip("it is tensor code")
    tensors, kept = call.tensors(), []
    with torch.autograd.graph.saved_tensors_hooks(lambda one: kept.append(one.numel()), lambda _: None):
        call(*tensors)
    corners = 2 * tensors[1].numel() * (call.name == "rotated_feature_align")
    assert 0 < sum(kept) <= sum(one.numel() for one in tensors) + corners


def test_nothing_to_do(call):
    """No RoIs, or else an empty batch. The result stays in the graph, as distributed training needs."""
    tensors, shape = call.tensors(), call(*call.tensors()).shape
    emptied = {
        "deform_conv2d": [0, 1],
        "modulated_deform_conv2d": [0, 1, 2],
        "active_rotated_filter": [0],
        "ms_deform_attn": [0, 3, 4],
        "deform_roi_pool": [1, 2],
    }
    for index in emptied.get(call.name, [1] if "roi" in call.name else [0, 1]):
        tensors[index] = tensors[index][:0]
    result, *gradients = call.with_gradients(tensors)
    assert result.shape == (0, *shape[1:])
    assert not any(one.any() for one in gradients)


@needs_graphs
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.host_only
def test_a_device_with_no_kernels(call, dtype):
    expected = call.with_gradients(call.tensors(dtype))
    with other_device.Device():
        tensors = [
            one.detach().to(other_device.DEVICE).requires_grad_(one.requires_grad) for one in call.tensors(dtype)
        ]
        results = call.with_gradients(tensors)
        assert {one.device for one in results} == {other_device.DEVICE}
        results = [one.detach().cpu() for one in results]
    torch.testing.assert_close(results, list(expected))


@needs_graphs
@pytest.mark.host_only
def test_compiled_in_one_graph(call):
    torch.compiler.reset()
    compiled = torch.compile(call, backend="aot_eager", fullgraph=True)
    torch.testing.assert_close(call.with_gradients(call.tensors(), compiled), call.with_gradients(call.tensors()))


@needs_graphs
@pytest.mark.host_only
def test_exported_saved_and_given_other_values(call):
    torch.export.save(torch.export.export(call, tuple(call.tensors())), file := io.BytesIO())
    others = [one.flip(0) for one in call.tensors()]
    loaded = torch.export.load(io.BytesIO(file.getvalue())).module()
    torch.testing.assert_close(call.with_gradients(others, loaded), call.with_gradients(others))


@needs_graphs
@pytest.mark.host_only
def test_an_exported_model_takes_any_number_of_rois(rng):
    call = Call(*scenes.calls(rng)["riroi"])
    maps, rois = call.tensors()
    loaded = torch.export.export(call, (maps, rois), dynamic_shapes=[(None, {0: torch.export.Dim("rois")})]).module()
    torch.testing.assert_close(loaded(maps, rois[:5]), call(maps, rois[:5]))
    with pytest.raises(ValueError, match="batch's 2 maps"):
        loaded(maps, rois + 2)
