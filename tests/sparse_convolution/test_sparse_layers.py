"""Sparse layers against PyTorch's dense ones, for values and gradients."""

import pickle

import numpy as np
import pytest

torch = pytest.importorskip("torch")
spconv = pytest.importorskip("fastgeom.compat.spconv")
models = pytest.importorskip("helpers.sparse_models")
other_device = pytest.importorskip("helpers.other_device")
dense = torch.nn.functional
needs_new_torch = pytest.mark.skipif(not hasattr(torch.library, "register_fake"), reason="needs PyTorch 2.4")

#: The kernel's size, stride, padding and dilation. A layer of two axes takes the last two numbers.
WINDOWS = [
    (3, 1, 1, 1),
    (3, 2, 1, 1),
    (2, 2, 0, 1),
    ((3, 1, 5), (2, 1, 3), (0, 1, 2), 1),
    (3, (1, 2, 3), 2, (2, 2, 2)),
    (1, 2, 0, 1),
    (2, 3, 4, (1, 3, 2)),
]


def scene(rng, shape=(7, 8, 11), share=0.2, channels=3, frames=3, dtype=torch.float64):
    """The sites come in no order, and frame 1 is empty."""
    is_active = rng.random((frames, *shape)) < share
    is_active[1:2] = False
    indices = torch.tensor(rng.permutation(np.argwhere(is_active)), dtype=torch.int32)
    features = torch.tensor(rng.normal(size=(len(indices), channels)), dtype=dtype, requires_grad=True)
    return spconv.SparseConvTensor(features, indices, shape, frames)


def as_dense(tensor, features=None):
    features = tensor.features if features is None else features
    size = (tensor.batch_size, *tensor.spatial_shape, features.shape[1])
    return features.new_zeros(size).index_put(tuple(tensor.indices.long().T), features).movedim(-1, 1)


def activity(tensor):
    return as_dense(tensor, torch.ones(len(tensor.indices), 1).double())


def check(output, expected, is_active, leaves):
    assert torch.equal(activity(output), (is_active > 0).double())
    assert len(output.indices) == (is_active > 0).sum() > 0
    results, weights = (as_dense(output), expected * (is_active > 0)), torch.randn_like(expected)
    torch.testing.assert_close(
        *[(one, *torch.autograd.grad(one, leaves, weights, retain_graph=True)) for one in results], rtol=0, atol=1e-11
    )


def for_axes(window, axes):
    return [one[-axes:] if isinstance(one, tuple) else one for one in window]


@pytest.fixture(params=[2, 3])
def axes(request):
    return request.param


@pytest.mark.parametrize("window", WINDOWS)
def test_convolution(rng, axes, window):
    given, (size, *steps), convolve = (
        scene(rng, (7, 8, 11)[-axes:]),
        for_axes(window, axes),
        getattr(dense, f"conv{axes}d"),
    )
    layer = getattr(spconv, f"SparseConv{axes}d")(3, 5, size, *steps).double()
    weight, output = layer.weight.movedim(-1, 1), layer(given)
    is_active = convolve(activity(given), torch.ones_like(weight[:1, :1]), None, *steps)
    check(
        output, convolve(as_dense(given), weight, layer.bias, *steps), is_active, [given.features, *layer.parameters()]
    )
    assert output.indices.tolist() == sorted(output.indices.tolist())


@pytest.mark.parametrize(("size", "dilation"), [(3, 1), ((1, 3, 5), 1), ((3, 3, 1), (1, 2, 1)), (3, 3), (7, 1)])
def test_submanifold_convolution(rng, axes, size, dilation):
    given, (size, dilation) = scene(rng, (7, 8, 11)[-axes:]), for_axes((size, dilation), axes)
    layer = getattr(spconv, f"SubMConv{axes}d")(3, 5, size, stride=2, padding=0, dilation=dilation).double()
    expected = getattr(dense, f"conv{axes}d")(
        as_dense(given), layer.weight.movedim(-1, 1), layer.bias, 1, "same", dilation
    )
    check(layer(given), expected, activity(given), [given.features, *layer.parameters()])
    assert layer(given).indices is given.indices


def test_four_axes(rng):
    given, layer = scene(rng, (1, 5, 6, 7)), spconv.SparseConv4d(3, 2, 3, 1, 1, bias=False).double()
    expected = dense.conv3d(as_dense(given)[:, :, 0], layer.weight[:, 1].movedim(-1, 1), None, 1, 1)
    torch.testing.assert_close(layer(given).dense()[:, :, 0], expected)


@pytest.mark.parametrize("window", WINDOWS[:-1])
def test_transposed_convolution(rng, axes, window):
    given, (size, stride, padding, dilation) = scene(rng, (4, 5, 6)[-axes:]), for_axes(window, axes)
    layer = getattr(spconv, f"SparseConvTranspose{axes}d")(3, 5, size, stride, padding, dilation).double()
    convolve, output = getattr(dense, f"conv_transpose{axes}d"), layer(given)
    weight, kept = layer.weight.movedim(-1, 0), (..., *map(slice, output.spatial_shape))
    is_active = convolve(activity(given), torch.ones_like(weight[:1, :1]), None, stride, padding, 0, 1, dilation)
    expected = convolve(as_dense(given), weight, layer.bias, stride, padding, 0, 1, dilation)
    assert dilation != 1 or list(expected.shape[2:]) == output.spatial_shape  # spconv's shape leaves out a dilation
    check(output, expected[kept], is_active[kept], [given.features, *layer.parameters()])


@pytest.mark.parametrize("first", ["SparseConv", "SparseMaxPool"])
@pytest.mark.parametrize("window", WINDOWS[:5])
def test_inverse_convolution(rng, axes, first, window):
    given, (size, stride, padding, dilation) = scene(rng, (7, 8, 11)[-axes:]), for_axes(window, axes)
    down = getattr(spconv, f"{first}{axes}d")(
        *(3, 3) * (first == "SparseConv"), size, stride, padding, dilation, indice_key="a"
    )
    middle, up = down.double()(given), getattr(spconv, f"SparseInverseConv{axes}d")(3, 5, size, "a").double()
    whole = getattr(dense, f"conv_transpose{axes}d")(
        as_dense(middle), up.weight.movedim(-1, 0), None, stride, 0, 0, 1, dilation
    )
    kept = (
        ...,
        *(slice(start, start + length) for start, length in zip(down.padding, given.spatial_shape, strict=True)),
    )
    expected = dense.pad(whole, (0, 9) * axes)[kept] + up.bias.view(-1, *[1] * axes)
    check(up(middle), expected, activity(given), [given.features, *up.parameters()])
    assert up(middle).indices is given.indices


@pytest.mark.parametrize("window", [(2, None, 0, 1), (3, 2, 1, 1), ((3, 1, 2), 1, 0, 2)])
def test_pooling_starts_at_zero_as_in_spconv(rng, axes, window):
    given, window, pool = (
        scene(rng, (7, 8, 11)[-axes:], 0.4),
        for_axes(window, axes),
        getattr(dense, f"max_pool{axes}d"),
    )
    output = getattr(spconv, f"SparseMaxPool{axes}d")(*window)(given)
    check(output, pool(as_dense(given), *window).relu(), pool(activity(given), *window), [given.features])


def test_a_kernel_of_one_cell_reads_its_weight_as_spconv_does(rng):
    given, layer = scene(rng), spconv.SubMConv3d(3, 2, 1, bias=False).double()
    torch.testing.assert_close(layer(given).features, given.features @ layer.weight.flatten().view(3, 2))


def test_many_chunks_and_tasks(rng):
    given, layer = scene(rng, (20, 40, 40), 0.15), spconv.SparseConv3d(3, 2, 3, (1, 2, 1), 1).double()
    weight = layer.weight.movedim(-1, 1)
    is_active = dense.conv3d(activity(given), torch.ones_like(weight[:1, :1]), None, (1, 2, 1), 1)
    check(
        layer(given),
        dense.conv3d(as_dense(given), weight, layer.bias, (1, 2, 1), 1),
        is_active,
        [given.features, layer.weight],
    )


def trained(model, given, forward=None):
    output = (model if forward is None else forward)(given)
    return (
        output.indices,
        output.features,
        *torch.autograd.grad(output.features.float().square().sum(), [given.features, *model.parameters()]),
    )


def two_layers():
    return spconv.SparseSequential(spconv.SubMConv3d(3, 8, 3), torch.nn.ReLU(), spconv.SparseConv3d(8, 4, 3, 2, 1))


def test_the_same_bits_in_every_run_and_the_same_sites_on_any_threads(rng):
    given, model, before, runs = (
        scene(rng, (20, 40, 40), dtype=torch.float32),
        two_layers(),
        torch.get_num_threads(),
        [],
    )
    try:
        for threads in (2, 2, 1, 5):
            torch.set_num_threads(threads)
            runs.append(trained(model, given))
    finally:
        torch.set_num_threads(before)
    torch.testing.assert_close(runs[0], runs[1], rtol=0, atol=0)
    torch.testing.assert_close(runs[2:], runs[:2], rtol=1e-3, atol=1e-3)


@needs_new_torch
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_autocast(rng, dtype):
    given, model = scene(rng, dtype=torch.float32), two_layers()
    model[0].bias.data += 9  # away from the ReLU's kink
    results, expected = trained(model, given, torch.autocast("cpu", dtype)(model.forward)), trained(model, given)
    assert [one.dtype for one in results[1:]] == [dtype] + [torch.float32] * 5
    for result, right in zip(results[1:], expected[1:], strict=True):
        assert (result - right).norm() < 0.02 * right.norm()


@needs_new_torch
@pytest.mark.filterwarnings("ignore:The .grad attribute")  # PyTorch's own, where a graph breaks
def test_compiled_and_pickled(rng):
    given, model = scene(rng, dtype=torch.float32), two_layers()
    torch.compiler.reset()
    for other in (torch.compile(model, backend="aot_eager"), pickle.loads(pickle.dumps(model))):
        torch.testing.assert_close(trained(other, given), trained(model, given))


@needs_new_torch
def test_features_stay_on_their_device(rng):
    given, model = scene(rng, channels=3, dtype=torch.float32), two_layers()
    expected = model(given).features.detach()
    with other_device.Device() as device, torch.no_grad():
        weights = {name: one.detach().to(other_device.DEVICE) for name, one in model.named_parameters()}
        moved = given.replace_feature(given.features.detach().to(other_device.DEVICE))
        result = torch.func.functional_call(model, weights, (moved,)).features
        assert (device.bytes_fetched, result.device) == (0, other_device.DEVICE)
        torch.testing.assert_close(result.cpu(), expected)


def test_no_sites(rng):
    """The result stays in the graph, as distributed training needs."""
    layers = (
        spconv.SparseMaxPool3d(2, indice_key="a"),
        spconv.SparseInverseConv3d(4, 4, 2, "a"),
        spconv.SparseConvTranspose3d(4, 4, 2),
    )
    model, given = spconv.SparseSequential(two_layers(), *layers), scene(rng, share=0, dtype=torch.float32)
    indices, features, *gradients = trained(model, given)
    assert (indices.shape, features.shape) == ((0, 4), (0, 4))
    assert not any(one.any() for one in (*gradients, model(given).dense()))


def test_memory_follows_the_sites_in_a_huge_grid(rng):
    near, model, start = (
        scene(rng, (6, 8, 8), dtype=torch.float32),
        two_layers(),
        torch.tensor([0, 2**20 - 6, 2**20 - 8, 2**20 - 8]),
    )
    far = model(spconv.SparseConvTensor(near.features, near.indices + start, [2**20] * 3, 3))
    padded = model(spconv.SparseConvTensor(near.features, near.indices + torch.tensor([0, 2, 2, 2]), [8, 10, 10], 3))
    assert torch.equal(far.features, padded.features)
    assert torch.equal(far.indices - start // 2, padded.indices - torch.tensor([0, 1, 1, 1]))


def test_indices_of_any_layout_and_integer_dtype(rng):
    given, model = scene(rng, dtype=torch.float32), two_layers()
    for indices in (given.indices.long(), given.indices.to(torch.uint8), given.indices.T.contiguous().T):
        other = spconv.SparseConvTensor(given.features, indices, np.array(given.spatial_shape), 3)
        assert torch.equal(model(other).dense(), model(given).dense())


def test_to_dense_and_back(rng):
    given = scene(rng)
    assert torch.equal(given.dense(), as_dense(given))
    assert torch.equal(given.dense(False), as_dense(given).movedim(1, -1))
    torch.testing.assert_close(
        models.by_site(spconv.SparseConvTensor.from_dense(given.dense(False))), models.by_site(given)
    )
    assert torch.equal((given + given).features, 2 * given.features)


def test_layers_that_share_a_key_search_once(rng, monkeypatch):
    rules, calls = pytest.importorskip("fastgeom.torch._sparse.rules"), []
    monkeypatch.setattr(rules, "list_pairs", lambda *given, real=rules.list_pairs: calls.append(1) or real(*given))
    models.second_backbone(spconv, 3)(scene(rng, (41, 16, 16), dtype=torch.float32))
    assert len(calls) == 8


def sparse(rows, shape=(4, 4)):
    return spconv.SparseConvTensor(torch.ones(len(rows), 1), torch.tensor(rows), shape, 2)


def shared(second, change=lambda tensor: tensor):
    return second(change(spconv.SubMConv2d(1, 1, 3, indice_key="a")(sparse([[0, 1, 1], [0, 2, 2]]))))


def flipped(tensor):
    tensor.indices = tensor.indices.flip(0)
    return tensor


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (
            lambda: spconv.SubMConv2d(1, 1, 3)(sparse([[1, 2, 3], [0, 0, 0], [1, 2, 3]])),
            r"rows 0 and 2 are both \[1, 2, 3\]",
        ),
        (lambda: sparse([[0, 0, 0], [0, 0, 0]]).dense(), "must be distinct"),
        (lambda: sparse([[0, 0, 0], [0, -1, 0]]).dense(), r"spatial shape \[4, 4\], but row 1 is \[0, -1, 0\]"),
        (lambda: spconv.SparseConv2d(1, 1, 3)(sparse([[0, 0, 4]])), "must lie within"),
        (lambda: spconv.SparseMaxPool2d(2)(sparse([[2, 0, 0]])), "within the batch of 2"),
        (lambda: spconv.SubMConv2d(1, 1, 3)(sparse([[0, 0, 2**32]])), "must lie within"),
        (lambda: spconv.SubMConv3d(1, 1, 3)(sparse([[0] * 4], [2**21] * 3)), r"under 2\*\*62"),
        (lambda: sparse([[0.5, 0, 0]]), "indices must have an integer dtype"),
        (lambda: sparse([[0, 0]]), r"indices must have shape \(n, 3\)"),
        (lambda: spconv.SubMConv2d(2, 1, 3)(sparse([[0, 0, 0]])), r"features must have shape \(n, 2\)"),
        (lambda: spconv.SubMConv3d(1, 1, 3)(sparse([[0, 0, 0]])), "of 3 axes, got the spatial shape"),
        (lambda: spconv.SparseConv2d(1, 1, 5)(sparse([[0, 0, 0]])), "does not fit"),
        (lambda: spconv.SubMConv2d(1, 1, 2), "must be odd"),
        (lambda: spconv.SparseConv2d(2, 2, 3, groups=2), "groups must be at most 1"),
        (lambda: shared(spconv.SubMConv2d(1, 1, 5, indice_key="a")), "must have the same kernel"),
        (lambda: shared(spconv.SubMConv2d(1, 1, 3, indice_key="a"), flipped), "must have the same sites"),
        (lambda: shared(spconv.SparseConv2d(1, 1, 3, indice_key="a")), "'a' is already in use"),
        (lambda: shared(spconv.SparseInverseConv2d(1, 1, 3, "a")), "needs the indice_key 'a' of an earlier layer"),
        (lambda: shared(spconv.SparseInverseConv2d(1, 1, 3, "b")), "needs the indice_key 'b' of an earlier layer"),
        (lambda: sparse([[0, 0, 0]]) + sparse([[0, 0, 1]]), "the same indices to be added"),
    ],
)
def test_refusals(call, words):
    with pytest.raises((ValueError, TypeError), match=words):
        call()


@pytest.mark.filterwarnings("ignore")
def test_a_trace_is_refused(rng):
    given, model = scene(rng, dtype=torch.float32), two_layers().requires_grad_(False)
    with pytest.raises(RuntimeError, match="cannot be traced"):
        torch.jit.trace(lambda features: model(given.replace_feature(features)).features, given.features)
