"""No operator copies more than a size to the host, and only NMS and voxels do that."""

import numpy as np
import pytest

from helpers import scenes
from helpers.gpu_calls import deterministic, emulated_cuda, mmcv, needs_emulator, needs_gpu, ops, pcdet, torch

FORMATS = pytest.importorskip("fastgeom._conversion.formats").FORMATS
stacked = pytest.importorskip("fastgeom.compat.pcdet._points")
library = pytest.importorskip("fastgeom.torch._library")
aten = torch.ops.aten
GRID = (20, 20, 20), (0, 0, -20, 100, 100, 20)
# On a GPU each of these waits for the device, or sends it numbers from the host.
CROSSINGS = {aten._local_scalar_dense, aten.nonzero, aten.masked_select, aten.equal, aten._unique2}


class Crossings(torch.utils._python_dispatch.TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.seen = []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        if function.namespace == "fastgeom":
            with self:
                name = function.overloadpacket.__name__
                if name == "group_cells":  # tensor code on every device
                    return function._op_dk(torch._C.DispatchKey.CompositeExplicitAutograd, *args)
                return library.ON_CUDA[name](*args) if name != "without_gradient" else args[0].clone()
        with self:
            if (result := function.decompose(*args, **kwargs or {})) is not NotImplemented:
                return result
        is_indexing = function.overloadpacket in (aten.index, aten.index_put, aten.index_put_)
        has_mask = is_indexing and any(one is not None and one.dtype == torch.bool for one in args[1])
        is_table = function.overloadpacket == aten.lift_fresh and args[0].ndim > 0
        if function.overloadpacket in CROSSINGS or has_mask or is_table:
            self.seen.append(function.overloadpacket.__name__)
        return function(*args, **kwargs or {})


def trained(function, boxes):
    leaf = boxes.detach().requires_grad_()
    return torch.autograd.grad(function(leaf).sum(), leaf)[0]


class Scene:
    def __init__(self, rng, device="cpu"):
        self.solids = torch.tensor(scenes.boxes_3d(rng, 40), dtype=torch.float32, device=device)
        self.flat, self.quads, self.ends, self.corners = (
            ops.box_convert(self.solids, "3d", form) for form in ("rotated", "quadri", "xyxy", "corners")
        )
        self.scores, self.labels = self.solids[:, 2].clone(), self.solids[:, 0].long() % 2
        self.sets = torch.cat([self.quads, self.quads + 5, self.flat[:, :2]], 1)
        self.maps, self.cloud = self.solids[:36, :4].reshape(1, 4, 6, 6).clone(), self.solids[None, :, :3] + 0.1
        self.rois = torch.nn.functional.pad(self.flat / 16, (1, 0))
        self.counts, self.level = torch.tensor([30, 10], device=device), torch.tensor([[6, 6, 0]], device=device)
        self.turns = torch.arange(1, 10, device=device).view(1, 3, 3, 1)


def attend(scene, maps):
    locations = maps.view(1, 6, 2, 1, 6, 2) / 100
    return mmcv.ms_deform_attn(
        maps.view(1, 36, 2, 2), scene.level[:, :2], scene.level[:, 2], locations, locations[..., 0]
    )


def convolve(maps):
    return mmcv.modulated_deform_conv2d(maps, maps / 50, maps[:, :2], maps[:, :, :1, :1], None, deform_groups=2)


def group_stacked(scene, points):
    found, _ = stacked.stacked_ball_query(30, 4, points, scene.counts, points, scene.counts)
    return stacked.stacked_grouping(points, scene.counts, found, scene.counts)


NEVER_WAIT = {
    "matrix": lambda s: trained(lambda boxes: ops.box_iou(boxes, s.flat + 1), s.flat),
    "loss": lambda s: trained(lambda boxes: ops.iou_loss(boxes, s.quads + 1, kind="quadri", reduction="mean"), s.quads),
    "giou": lambda s: ops.box_giou_3d(s.solids, s.solids),
    "best": lambda s: trained(
        lambda boxes: ops.best_overlap(s.flat + 1, boxes, labels1=s.labels, labels2=s.labels.float())[1], s.flat
    ),
    "convert": lambda s: trained(lambda boxes: ops.box_convert(boxes, "quadri", "le90"), s.quads),
    "box3d_overlap": lambda s: ops.box3d_overlap(s.corners, s.corners)[1],
    "box_iou_rotated": lambda s: mmcv.box_iou_rotated(s.flat, s.flat),
    "box_iou_quadri": lambda s: mmcv.box_iou_quadri(s.quads, s.quads.repeat(1, 2)[:, :10].view(-1, 5, 2)),
    "bbox_overlaps": lambda s: mmcv.bbox_overlaps(s.ends, s.ends, offset=1),
    "boxes_iou_bev": lambda s: mmcv.boxes_iou_bev(s.solids[:, 1:6], s.solids[:, 1:6]),
    "boxes_iou3d": lambda s: trained(lambda boxes: mmcv.boxes_iou3d(boxes, s.solids + 1), s.solids),
    "diff_iou": lambda s: trained(lambda boxes: mmcv.diff_iou_rotated_3d(boxes, s.solids[None] + 1), s.solids[None]),
    "first_box": lambda s: pcdet.points_in_boxes_gpu(s.solids[None, :, :3], s.solids[None]),
    "all_boxes": lambda s: pcdet.points_in_boxes_cpu(s.solids[:, :3], s.solids),
    "points_in_polygons": lambda s: mmcv.points_in_polygons(s.flat[:, :2], s.quads),
    "min_area_polygons": lambda s: mmcv.min_area_polygons(s.sets),
    "convex_iou": lambda s: mmcv.convex_iou(s.sets, s.quads),
    "convex_giou": lambda s: mmcv.convex_giou(s.sets, s.quads)[1],
}
ON_FEATURES = {
    "roi_align": lambda s: trained(lambda maps: mmcv.roi_align(maps, s.rois[:, :5], 2, pool_mode="max"), s.maps),
    "riroi": lambda s: trained(lambda maps: mmcv.riroi_align_rotated(maps, s.rois, 2, 1, 0, 2, True), s.maps),
    "shifted": lambda s: trained(
        lambda one: mmcv.deform_roi_pool(s.maps, s.rois[:, :5], one, 2), s.quads.view(-1, 2, 2, 2) / 99
    ),
    "feature_align": lambda s: trained(lambda maps: mmcv.rotated_feature_align(maps, s.flat[:36], 0.1, 5), s.maps),
    "filter": lambda s: trained(lambda maps: mmcv.active_rotated_filter(maps.view(4, 4, 1, 3, 3), s.turns), s.maps),
    "deformable": lambda s: trained(convolve, s.maps),
    "attention": lambda s: trained(lambda maps: attend(s, maps), s.maps),
    "cells": lambda s: mmcv.voxelization(s.cloud[0], *GRID, -1, -1),
    "farthest": lambda s: mmcv.gather_points(s.cloud.mT, mmcv.furthest_point_sample(s.cloud, 5)),
    "by_distances": lambda s: mmcv.furthest_point_sample_with_dist(s.maps[0], 3),
    "balls": lambda s: mmcv.ball_query(0, 30, 4, s.cloud, s.cloud),
    "knn": lambda s: mmcv.knn(4, s.cloud),
    "chamfer": lambda s: trained(lambda one: mmcv.chamfer_distance(one, one + 1)[0], s.cloud[..., :2]),
    "stacked_balls": lambda s: trained(lambda points: group_stacked(s, points), s.cloud[0]),
    "stacked_nearest": lambda s: stacked.stacked_three_nn(s.cloud[0], s.counts, s.cloud[0], s.counts)[1],
    "stacked_farthest": lambda s: stacked.stacked_farthest_points(s.cloud[0], s.counts, 3),
    "box_points": lambda s: stacked.pool_points(s.cloud, s.cloud, s.solids[None], [1, 1, 1], 4)[0],
    "box_voxels": lambda s: trained(lambda one: mmcv.RoIAwarePool3d(2)(s.solids, s.cloud[0], one), s.flat),
}
NEVER_WAIT |= ON_FEATURES
FETCH_A_SIZE = {
    "box_nms": lambda s: ops.box_nms(s.flat, s.scores, {0: 0.1, 1: 0.2}, labels=s.labels.float(), return_owner=True),
    "batched_nms": lambda s: mmcv.batched_nms(
        s.ends, s.scores, s.labels, {"iou_thr": 0.1, "score_threshold": 0.1, "offset": 1}
    ),
    "nms_rotated": lambda s: mmcv.nms_rotated(s.flat, s.scores, 0.1),
    "nms_bev": lambda s: mmcv.nms_bev(s.flat, s.scores, 0.1, 20, 9),
    "nms_gpu": lambda s: pcdet.nms_gpu(s.solids, s.scores, 0.1, 20),
    "voxels": lambda s: mmcv.voxelization(s.cloud[0], *GRID),
}


def crossings_of(monkeypatch, call):
    with emulated_cuda():
        call()  # its first use
        with monkeypatch.context() as patch, Crossings() as crossings:
            for name in ("numpy", "cpu", "tolist", "__array__"):
                patch.setattr(torch.Tensor, name, lambda *_, name=name, **__: pytest.fail(f"it called {name}"))
            call()
    return crossings.seen


@needs_emulator
@pytest.mark.parametrize("name", NEVER_WAIT | FETCH_A_SIZE)
def test_what_crosses_to_the_host(monkeypatch, rng, name):
    scene, call = Scene(rng), (NEVER_WAIT | FETCH_A_SIZE)[name]
    assert crossings_of(monkeypatch, lambda: call(scene)) == ["_local_scalar_dense"] * (name in FETCH_A_SIZE)


@needs_emulator
def test_dynamic_scatter_fetches_only_the_number_of_voxels(monkeypatch, rng):
    scene = Scene(rng)

    def scatter(features):
        return mmcv.dynamic_scatter(features, (scene.cloud[0] / 20).int())[0]

    assert crossings_of(monkeypatch, lambda: trained(scatter, scene.flat)) == ["nonzero"]


@needs_emulator
@pytest.mark.parametrize("name", ["roi_align", "deformable", "box_voxels"])
def test_deterministic_sums_do_not_wait(monkeypatch, rng, name):
    scene = Scene(rng)
    with deterministic():
        assert not crossings_of(monkeypatch, lambda: ON_FEATURES[name](scene))


@needs_emulator
@pytest.mark.parametrize("form", FORMATS)
def test_no_conversion_waits(monkeypatch, rng, form):
    cuboids = torch.tensor(scenes.cuboids(rng, 9))
    assert not crossings_of(monkeypatch, lambda: ops.box_convert(ops.box_convert(cuboids, "cuboid", form), form, "oc"))


@needs_emulator
def test_the_watch_sees_the_host_route(monkeypatch, rng):
    monkeypatch.setenv("FASTGEOM_GPU", "0")
    scene = Scene(rng)
    with pytest.raises(pytest.fail.Exception, match="it called numpy"):
        crossings_of(monkeypatch, lambda: ops.box_iou(scene.flat, scene.flat))


@pytest.mark.skipif(not hasattr(torch.Tag, "cudagraph_unsafe"), reason="this PyTorch lacks the tag")
def test_only_operators_that_wait_are_kept_out_of_cuda_graphs():
    def is_kept_out(name):
        return torch.Tag.cudagraph_unsafe in getattr(torch.ops.fastgeom, name).default.tags

    assert [name for name in library.ON_CUDA if is_kept_out(name)] == ["box_nms", "voxelize"]
    assert is_kept_out("soft_nms_xyxy")


@needs_gpu
@pytest.mark.parametrize("name", NEVER_WAIT)
def test_capture_in_a_cuda_graph(rng, name):
    """Capture fails if a call waits for the host, and a replay misses whatever went to another stream."""
    device, call, graph = torch.cuda.device_count() - 1, NEVER_WAIT[name], torch.cuda.CUDAGraph()
    scene, other = Scene(rng, device), Scene(rng, device)
    expected = call(other)
    with torch.cuda.device(device), torch.cuda.graph(graph, stream=torch.cuda.Stream()):
        result = call(scene)
    for part, tensor in vars(scene).items():
        tensor.copy_(vars(other)[part])
    graph.replay()
    tolerance = 1e-4 * (name in ON_FEATURES)  # atomic sums have no fixed order
    np.testing.assert_allclose(result.cpu(), expected.cpu(), tolerance, tolerance * float(expected.abs().max()))


@pytest.mark.skipif(not library.CAN_COMPILE, reason="needs PyTorch 2.4")
@pytest.mark.parametrize(
    ("kind", "other", "copies"), [("quadri", "cuda", 0), ("polygon", "cuda", 1), ("quadri", "cpu", 1)]
)
def test_a_compiler_sees_the_copies_of_a_call_with_no_kernel(monkeypatch, kind, other, copies):
    """Fake tensors may be on a GPU that is not there."""
    monkeypatch.setattr(library, "is_compiling", lambda: True)
    seen = []
    monkeypatch.setattr(torch.Tensor, "cpu", lambda tensor: seen.append(tensor) or torch.empty(tensor.shape))
    with torch._subclasses.FakeTensorMode():
        result = ops.box_iou(torch.empty(3, 8, device="cuda"), torch.empty(2, 8, device=other), kind=kind)
    assert (result.shape, result.device.type, len(seen)) == ((3, 2), "cuda", 2 * copies)
