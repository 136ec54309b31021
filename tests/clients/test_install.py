"""What install() does to mmcv-lite."""

import ast
import importlib
import importlib.util
import re
from pathlib import Path

import mmcv.ops
import pytest
import torch
from mmdet.models.losses.focal_loss import py_sigmoid_focal_loss, sigmoid_focal_loss
from mmengine.utils.dl_utils import mmcv_full_available

import fastgeom
import fastgeom.compat.mmcv as ours
from helpers import feature_scenes


def test_nothing_is_compiled():
    assert not mmcv_full_available()
    assert mmcv.utils.collect_env()["MMCV Compiler"] == "n/a"


def test_every_way_to_import_gives_our_functions():
    fastgeom.compat.install()  # for the second time
    shared = set(ours.__all__) & set(mmcv.ops.__all__)
    functions = {name for name in shared if name.islower()}  # mmcv's own layers stay, and call them
    assert len(functions) >= 44
    for name in functions:
        assert getattr(mmcv.ops, name) is getattr(ours, name)
    for module, name in [("nms", "batched_nms"), ("iou3d", "nms3d"), ("box_iou_rotated", "box_iou_rotated")]:
        assert getattr(importlib.import_module(f"mmcv.ops.{module}"), name) is getattr(ours, name)


def test_a_missing_operator_names_itself():
    image, boxes = torch.ones(1, 1, 8, 8), torch.tensor([[0.0, 0, 0, 4, 4]])
    for name, call in [
        ("tin_shift", lambda: mmcv.ops.TINShift()(image, image)),
        ("prroi_pool", lambda: mmcv.ops.PrRoIPool(2)(image, boxes)),
    ]:
        with pytest.raises(NotImplementedError, match=f"does not supply mmcv's operator {name}. It needs a compiled"):
            call()
    assert mmcv.ops.bias_act(image, torch.ones(1)).eq(2).all()  # it has tensor code of its own


@pytest.mark.parametrize("layer", ["DeformConv2dPack", "ModulatedDeformConv2dPack"])
def test_a_new_deformable_layer_is_a_plain_convolution(layer):
    """Its offsets start at 0, and its mask at a half."""
    module, maps = getattr(mmcv.ops, layer)(4, 6, 3, stride=2, padding=1, groups=2, bias=False), torch.randn(2, 4, 9, 8)
    plain = torch.conv2d(maps, module.weight, None, 2, 1, 1, 2)
    torch.testing.assert_close(module(maps), plain / 2 if "Modulated" in layer else plain)
    module(maps).square().sum().backward()
    assert module.conv_offset.weight.grad.any()


def test_too_late(python):
    program = "import mmdet, fastgeom; fastgeom.compat.install()"
    assert "RuntimeError: fastgeom.compat.install() must come before the import of mmdet" in python(program, fails=True)


def test_a_compiled_mmcv_that_does_not_load(python, tmp_path):
    (tmp_path / "_ext.so").write_text("built for another machine")
    program = f"""
        import fastgeom, mmcv, pytest
        mmcv.__path__.append({str(tmp_path)!r})
        with pytest.warns(UserWarning, match="mmcv._ext does not load, so fastgeom stands in for it"):
            fastgeom.compat.install()
        print(mmcv.ops.nms.__module__)
    """
    assert python(program).startswith("fastgeom.compat.mmcv")


@pytest.mark.parametrize("gamma", [0.5, 2.0])
def test_the_focal_loss_is_mmdets_own_tensor_code(rng, gamma):
    logits, classes = torch.tensor(rng.normal(0, 4, (40, 3)), requires_grad=True), torch.arange(40) % 4
    ours = sigmoid_focal_loss(logits, classes, gamma=gamma, reduction="none")  # as a detector calls it on a GPU
    theirs = py_sigmoid_focal_loss(logits, torch.eye(4)[classes, :3], gamma=gamma, reduction="none")
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(loss.sum(), logits) for loss in (ours, theirs)))
    weighted = mmcv.ops.SigmoidFocalLoss(gamma, 0.25, torch.tensor([2, 3, 4]))(logits, classes)
    torch.testing.assert_close(weighted, (theirs.sum(1) * torch.tensor([2, 3, 4, 1])[classes]).mean())

    assert mmcv.ops.sigmoid_focal_loss(torch.ones(30_000, 15).half(), torch.full((30_000,), 15), gamma).isfinite()
    extreme = torch.tensor([[-1e4, 1e4], [1e4, -1e4]], requires_grad=True)
    assert (
        torch.autograd.grad(mmcv.ops.sigmoid_focal_loss(extreme, classes[:2] * 0, gamma), extreme)[0].isfinite().all()
    )


def imported_names(client):
    folder = Path(importlib.util.find_spec(client).origin).parent
    sources = [path.read_text(encoding="utf-8") for path in folder.rglob("*.py") if ".mim" not in path.parts]
    for node in (node for source in sources if "mmcv.ops" in source for node in ast.walk(ast.parse(source))):
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("mmcv.ops"):
            yield from (alias.name for alias in node.names)


def test_the_manual_lists_every_name_that_the_clients_import():
    page = (Path(__file__).parents[2] / "docs/clients.rst").read_text(encoding="utf-8")
    rows = page.partition("Every name")[2].partition("\nDeformable DETR\n")[0].split("* - ")[2:]
    listed = [set(re.findall(r"``(\w+)``", row)) for row in rows]
    used = {name for client in ("mmdet", "mmrotate", "mmdet3d") for name in imported_names(client)}
    assert used <= set().union(*listed)
    assert listed[0] == used & set(filter(str.islower, ours.__all__))  # the layers stay mmcv's own


def test_a_spawned_child_passes_it_on(python):
    program = """
        import multiprocessing, fastgeom

        def descend(generations):
            if generations:
                child = multiprocessing.get_context("spawn").Process(target=descend, args=[generations - 1])
                child.start()
                child.join()
            else:
                import mmcv.ops
                print(mmcv.ops.nms.__module__)

        if __name__ == "__main__":
            fastgeom.compat.install()
            descend(2)
    """
    assert python(program).startswith("fastgeom.")


def test_the_compiled_modules_own_3d_functions():
    extension, boxes = (
        importlib.import_module("mmcv._ext"),
        torch.tensor([[0.0, 0, 0, 4, 1, 1, turn] for turn in (0, 0.1, 1.5)]),
    )
    keep, count, areas = torch.zeros(3, dtype=torch.int64), torch.tensor(0), torch.empty(3, 3)
    for function, expected in [(extension.iou3d_nms3d_forward, [0, 2]), (extension.iou3d_nms3d_normal_forward, [0])]:
        function(boxes, keep, count, nms_overlap_thresh=0.5)
        assert keep[:count].tolist() == expected
    extension.iou3d_boxes_overlap_bev_forward(boxes, boxes, areas)
    assert areas.diag().tolist() == [4, 4, 4]


def test_dyhead_runs():
    necks = importlib.import_module("mmdet.models.necks")
    maps = [torch.randn(2, 16, side, side) for side in (16, 8, 4)]
    assert [one.shape for one in necks.DyHead(16, 16, 1)(maps)] == [one.shape for one in maps]


def test_mmcvs_layers_for_pooling_upsampling_and_masks():
    maps, rois = torch.randn(1, 4, 8, 8, requires_grad=True), torch.tensor([[0.0, 1, 1, 6, 7]])
    pooling = mmcv.ops.ModulatedDeformRoIPoolPack((2, 2), 4, 8)  # its offsets start at 0, and its mask at a half
    torch.testing.assert_close(pooling(maps, rois), mmcv.ops.roi_align(maps, rois, 2) / 2)
    pooling(maps, rois).square().sum().backward()
    assert pooling.offset_fc[-1].weight.grad.any()
    for layer in (mmcv.ops.CARAFE, mmcv.ops.CARAFENaive):
        upsampled = layer(1, 1, 2)(maps, torch.ones(1, 1, 16, 16))
        torch.testing.assert_close(upsampled, torch.nn.functional.interpolate(maps, scale_factor=2))
    masked = mmcv.ops.MaskedConv2d(4, 3, 3, padding=1)
    torch.testing.assert_close(masked(maps, maps[:, 0]), masked(maps) * (maps[:, :1] > 0))


def test_the_compiled_modules_own_attention(rng):
    """BEVFormer and the rotated DETRs have autograd Functions of their own, as mmcv's is."""
    arguments = [torch.tensor(one, requires_grad=one.dtype == float) for one in feature_scenes.attention(rng)]
    theirs = vars(mmcv.ops.multi_scale_deform_attn.MultiScaleDeformableAttnFunction)
    function = type("Own", (torch.autograd.Function,), {step: theirs[step] for step in ("forward", "backward")})
    assert torch.autograd.gradcheck(function.apply, [*arguments, 64], fast_mode=True)


def test_an_exported_attention_keeps_mmcvs_tensor_code(rng):
    value, shapes, _, *others = map(torch.tensor, feature_scenes.attention(rng))
    attend = mmcv.ops.multi_scale_deform_attn.multi_scale_deformable_attn_pytorch
    traced = torch.jit.trace(attend, (value, shapes, *others))
    assert "fastgeom::" not in str(traced.graph)
    torch.testing.assert_close(attend(value, shapes, *others), traced(value, shapes, *others))


def test_sync_batch_norm_in_two_processes_is_that_of_the_whole_batch(python, tmp_path):
    program = f"""
        import fastgeom, torch, torch.distributed as dist

        def compare(rank):
            import mmcv.ops
            dist.init_process_group("gloo", init_method="file://{tmp_path}/group", rank=rank, world_size=2)
            torch.manual_seed(0)
            maps, weights = (3 * torch.randn(4, 3, 5, 2) + 1).requires_grad_(), torch.randn(4, 3, 5, 2)
            ours, plain, own = mmcv.ops.SyncBatchNorm(3), torch.nn.BatchNorm2d(3), slice(2 * rank, 2 * rank + 2)
            plain.load_state_dict(ours.state_dict())
            result, expected = ours(maps[own]), plain(maps)
            torch.testing.assert_close([result, *ours.buffers()], [expected[own], *plain.buffers()])
            found = torch.autograd.grad(result, [maps, ours.weight, ours.bias], weights[own])
            right = torch.autograd.grad(expected, [maps, plain.weight, plain.bias], weights)
            torch.testing.assert_close([found[0][own], 2 * found[1], 2 * found[2]], [right[0][own], *right[1:]])

        if __name__ == "__main__":
            fastgeom.compat.install()
            torch.multiprocessing.start_processes(compare, nprocs=2, start_method="fork")
            print("equal")
    """
    assert python(program, OMP_NUM_THREADS="1", GLOO_SOCKET_IFNAME="lo").endswith("equal")
