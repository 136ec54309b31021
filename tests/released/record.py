"""Record what the installed fastgeom promises: `python tests/released/record.py FOLDER`, once for each release.

The folder gets the public signatures, the operators' schemas, pickled results and layers, and two saved models with
their results. It is never written again.
"""

import enum
import importlib
import inspect
import io
import json
import pickle
import sys
import zipfile
from pathlib import Path

import numpy as np

import fastgeom

MODULES = [
    "",
    ".metrics",
    ".tiling",
    ".fp16",
    ".compat",
    ".compat.kitti",
    ".compat.mmcv",
    ".compat.pcdet",
    ".compat.spconv",
    ".torch",
    ".dask",
]


def parameters_of(function):
    return [
        [one.name, one.kind.name, None if one.default is one.empty else repr(one.default)]
        for one in inspect.signature(function).parameters.values()
    ]


def describe(value):
    if isinstance(value, enum.EnumMeta):
        return {"members": {member.name: member.value for member in value}}
    if hasattr(value, "_fields"):
        return {"fields": list(value._fields)}
    if inspect.isclass(value):
        methods = inspect.getmembers(value, inspect.isfunction)
        return {"methods": {name: parameters_of(method) for name, method in methods if not name.startswith("_")}}
    return {"parameters": parameters_of(value)} if callable(value) else {}


def signatures():
    modules = [importlib.import_module(f"fastgeom{name}") for name in MODULES]
    return {f"{one.__name__}:{name}": describe(getattr(one, name)) for one in modules for name in one.__all__}


def schemas():
    import torch

    importlib.import_module("fastgeom.torch")
    return sorted(str(one) for one in torch._C._jit_get_all_schemas() if one.name.startswith("fastgeom::"))


def results():
    """One of each type that a function returns. The numbers are exact in binary, so that every machine agrees."""
    truth, boxes = [[0, 0, 4, 2, 0], [9, 9, 4, 2, 0]], [[0, 0, 4, 1.5, 0], [9, 9, 2, 2, 0], [0, 0, 4, 2, 0]]
    labels = {"labels": ["car", "van", "car"], "truth_labels": ["car", "van"]}
    report = fastgeom.metrics.evaluate(boxes, [0.75, 0.5, 0.25], truth, protocol="coco", **labels)
    evaluator = fastgeom.metrics.Evaluator(protocol="coco", kind="polygon", area_ranges={"small": (0, 9)})
    polygons = fastgeom.Polygons(
        [[[(0, 0), (4, 0), (4, 4), (0, 4)], [(1, 1), (3, 1), (1, 3)]], None, [9, 9, 13, 9, 9, 13]]
    )
    evaluator.update(
        polygons, [0.75, 0.5, 0.25], polygons[::2], crowd=[0, 0], truth_areas=[8, 10], image="P1", **labels
    )
    return {
        "Report": report,
        "Curve": report.curve("car", 0.8),
        "HMean": fastgeom.metrics.hmean(boxes, truth, kind="rotated"),
        "Pairs": fastgeom.overlapping_pairs(boxes, truth),
        "OverlapGrad": fastgeom.box_iou_grad([0, 0, 4, 2, 0], [2, 1, 4, 2, 0], mode="intersection"),
        "IouPlan": fastgeom.tiling.plan_iou(10, 3, cores=4),
        "TransposePlan": fastgeom.tiling.plan_transpose((64, 48), (1, 0), 4, cores=2),
        "Voxels": fastgeom.voxelize(np.eye(3)[[0, 1, 0]], 1, max_points=5),
        "Polygons": polygons,
        "Polygons in parts": fastgeom.Polygons([[[0, 0, 4, 0, 4, 4, 0, 4], [2, 0, 6, 0, 6, 4, 2, 4]]]),
        "Evaluator": evaluator,
        "Report by area": evaluator.compute(),
    }


def layers():
    """What ``torch.save(model)`` pickles by name: each layer, and each function that a model may hold."""
    import torch

    from fastgeom.compat import mmcv

    grid = [16, 16, 8], [0, 0, -4, 48, 48, 4]
    holder = torch.nn.ModuleDict(
        {
            "RoIAlign": mmcv.RoIAlign((2, 3), 0.125, 2, "max", False),
            "RoIAlignRotated": mmcv.RoIAlignRotated(2, 0.125, 2, clockwise=True),
            "RoIAwarePool3d": mmcv.RoIAwarePool3d((2, 1, 2), 4, "avg"),
            "RoIPointPool3d": mmcv.RoIPointPool3d(3),
            "Voxelization": mmcv.Voxelization(*grid, 2, (5, 4)),
            "DynamicScatter": mmcv.DynamicScatter(*grid, True),
        }
    )
    modules = [importlib.import_module(f"fastgeom.{name}") for name in ("compat.mmcv", "compat.pcdet", "torch")]
    public = {f"{one.__name__}:{name}": getattr(one, name) for one in modules for name in one.__all__}
    holder.functions = {name: one for name, one in public.items() if inspect.isfunction(one)}
    return holder


def outputs_of_layers(holder):
    import torch

    solids, _ = model_inputs(2, 9)
    cloud, maps = solids[:, :3] + 0.5, solids[:6, :6].reshape(1, 1, 6, 6)
    rois = torch.cat([0 * solids[:, :1], solids[:, [0, 1, 3, 4, 6]]], 1)
    return [
        holder["RoIAlign"](maps, rois[:, :5]),
        holder["RoIAlignRotated"](maps, rois),
        holder["RoIAwarePool3d"](solids, cloud, cloud),
        *holder["RoIPointPool3d"](cloud[None], cloud[None], solids[None]),
        *holder["Voxelization"](cloud),
        *holder["DynamicScatter"](cloud, (cloud / 16).int()),
    ]


def save_layers(folder):
    import torch

    torch.save({"layers": layers(), "outputs": outputs_of_layers(layers())}, folder / "layers.pt")


def model_inputs(seed, count):
    import torch

    rng = np.random.default_rng(seed)
    solids = rng.uniform([0, 0, -2, 5, 5, 1, -3], [40, 40, 2, 30, 30, 5, 3], (count, 7))
    return torch.tensor(solids).float(), torch.tensor(rng.random(count)).float()


def model():
    """It calls every operator, with every word that their `str` arguments take. Its first result has a gradient."""
    import torch

    import fastgeom.torch as ops
    from fastgeom.compat import mmcv, pcdet

    def regular(solids, scores, flat, labels, ends, quads):
        rows = {"rotated": flat, "xyxy": ends[:, :4], "quadri": quads, "3d": solids}
        rows |= {"polygon": quads.view(-1, 4, 2), "cuboid": torch.cat([solids, solids[:, 3:6]], 1)}
        for kind, shapes in rows.items():
            yield ops.box_iou(shapes.detach(), shapes.detach(), kind=kind)
            yield ops.box_nms(shapes, scores, 0.1, kind=kind)
        for mode in ("iof", "ios", "intersection", "giou"):
            yield ops.box_iou(solids, solids.flip(0), kind="3d", mode=mode, aligned=True, z_origin="center")
        yield from ops.box_nms(flat, scores, {0: 0.1, 1: 0.3}, labels=labels, mode="ios", return_owner=True)

    def of_features(solids, flat, ends):
        maps = solids[:3, :6].reshape(1, 2, 3, 3).repeat(1, 1, 2, 2)
        upright, turned = (torch.cat([0 * flat[:, :1], one], 1) for one in (ends[:, :4], flat))
        yield from (mmcv.roi_align(maps, upright, 2, 0.1, 2, mode) for mode in ("avg", "max"))
        yield mmcv.roi_pool(maps, upright, 2, 0.1)
        yield (pooled := mmcv.roi_align_rotated(maps, turned, 2, 0.1, 2))
        yield torch.ops.fastgeom.pool_rois_backward(pooled, None, turned, [1, 2, 6, 6], "avg", [2, 2], 0.1, 2, True)

    def of_points(solids, points, quads):
        cloud, sets = points[0], torch.cat([quads, quads + 4, quads[:, :2] - 3], 1)
        yield mmcv.convex_iou(sets, quads)
        yield from mmcv.convex_giou(sets, quads.flip(0))
        yield mmcv.ball_query(0, 15, 3, points, points)
        yield mmcv.knn(2, points)
        yield mmcv.furthest_point_sample(points, 3)
        yield mmcv.furthest_point_sample_with_dist((points - cloud[:, None]).abs().sum(2)[None], 3)
        yield from mmcv.voxelization(cloud, [16, 16, 8], [0, 0, -4, 48, 48, 4], 2)
        yield from mmcv.dynamic_scatter(cloud, (cloud / 16).int(), "max")
        yield from mmcv.RoIPointPool3d(2)(points, points, solids[None])
        yield mmcv.RoIAwarePool3d(2)(solids, cloud, cloud)
        yield pcdet.points_in_boxes_gpu(points, solids[None])

    def of_backward_passes(flat, scores):
        weights = scores[:, None] * scores
        yield from torch.ops.fastgeom.box_iou_backward(
            weights, flat, flat + 1, "rotated", "iou", True, "bottom", False, None
        )
        yield from (torch.ops.fastgeom.refuse_gradient(0 * weights, job) for job in ("cuboid", "soft_nms"))

    class EveryOperator(torch.nn.Module):
        def forward(self, solids, scores):
            flat, labels = torch.cat([solids[:, :2], solids[:, 3:5], solids[:, 6:]], 1), (scores * 30).long() % 2
            ends = torch.cat([flat[:, :2], flat[:, :2] + flat[:, 2:4], flat[:, 4:]], 1)
            quads = solids[:, :2].repeat(1, 4) + torch.tensor([0, 0, 30, 2, 25, 20, -3, 33])
            cube = torch.tensor([(x, y, z) for z in (0, 1) for x, y in [(0, 0), (1, 0), (1, 1), (0, 1)]])
            corners, points = solids[:, None, :3] + solids[:, None, 3:6] * cube, solids[None, :, :3] + 0.5
            return (
                ops.iou_loss(solids, solids.flip(0), kind="3d", mode="giou")
                + ops.iou_loss(quads, quads.flip(0), kind="quadri", mode="ios")
                + mmcv.diff_iou_rotated_2d(flat[None], flat[None].flip(1))[0],
                mmcv.box_iou_rotated(flat, flat, "iof", clockwise=False),
                mmcv.box_iou_quadri(quads, quads),
                mmcv.boxes_iou3d(solids, solids),
                mmcv.boxes_overlap_bev(solids, solids),
                mmcv.bbox_overlaps(ends[:, :4], ends[:, :4], offset=1),
                mmcv.boxes_iou_bev(ends, ends),
                *ops.box3d_overlap(corners, corners),
                *mmcv.nms_rotated(flat, scores, 0.1, labels),
                *mmcv.nms(ends[:, :4], scores, 0.1, score_threshold=0.2),
                *(mmcv.soft_nms(ends[:, :4], scores, method=one)[0] for one in ("naive", "linear", "gaussian")),
                *mmcv.batched_nms(flat, scores, labels, None),
                mmcv.nms_bev(ends, scores, 0.1, 6, 4),
                mmcv.points_in_boxes_part(points, solids[None]),
                mmcv.points_in_boxes_all(points, solids[None]),
                mmcv.points_in_polygons(flat[:, :2] + 3, quads),
                mmcv.min_area_polygons(quads),
                *regular(solids, scores, flat, labels, ends, quads),
                *of_features(solids.double(), flat.double(), ends.double()),  # float32 sums vary with the CPU
                *of_points(solids, points, quads),
                *of_backward_passes(flat, scores),
            )

    return EveryOperator()


def outputs_of(module):
    """On other input than the model was saved with. The last is a gradient."""
    import torch

    solids, scores = model_inputs(1, 9)
    outputs = module(solids.requires_grad_(), scores)
    return [one.detach().numpy() for one in (*outputs, *torch.autograd.grad(outputs[0].sum(), solids))]


def save_models(folder):
    """Both formats note the source line of each step, with its path. Those notes are left out."""
    import torch

    torch.jit.save(torch.jit.trace(model(), model_inputs(0, 8)), traced := io.BytesIO())
    rows = {0: torch.export.Dim("rows", min=3)}
    program = torch.export.export(model(), model_inputs(0, 8), dynamic_shapes=(rows, rows))
    for node in program.graph.nodes:
        node.meta.pop("stack_trace", None)
    torch.export.save(program, exported := io.BytesIO())
    for name, saved in [("traced.pt", traced), ("exported.pt2", exported)]:
        with zipfile.ZipFile(saved) as source, zipfile.ZipFile(folder / name, "w", zipfile.ZIP_DEFLATED) as target:
            for member in source.namelist():
                if not member.endswith(".debug_pkl"):
                    target.writestr(member, source.read(member))
    np.savez_compressed(folder / "model_outputs.npz", *outputs_of(model()))


def main(folder):
    folder.mkdir()
    lines = [f" {json.dumps(name)}: {json.dumps(description)}" for name, description in signatures().items()]
    (folder / "signatures.json").write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
    (folder / "schemas.txt").write_text("\n".join(schemas()) + "\n", encoding="utf-8")
    (folder / "results.pickle").write_bytes(pickle.dumps(results(), protocol=4))
    save_layers(folder)
    save_models(folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
