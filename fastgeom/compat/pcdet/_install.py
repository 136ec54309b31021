"""Patch an unbuilt checkout of OpenPCDet with fastgeom's functions."""

import functools
import importlib
import importlib.util
import sys
from pathlib import Path
from types import ModuleType
from typing import Any, Final

from fastgeom.compat import _bev_fusion, _scatter, _sparse_provider, kitti, mmcv
from fastgeom.compat._stand_ins import StandIn, load_or_stand_in, repeat_in_spawned_children
from fastgeom.compat.mmcv._extension import iou3d_boxes_overlap_bev_forward
from fastgeom.compat.pcdet import _boxes, _neighbourhoods, _points

_EVALUATOR_KERNELS: Final = (
    "pcdet.datasets.kitti.kitti_object_eval_python.rotate_iou",
    "pcdet.datasets.once.once_eval.iou_utils",
)
_OVERLAP_EXTENSION: Final = "pcdet.ops.iou3d_nms.iou3d_nms_cuda"

#: For modules of ``pcdet.ops``: the functions that are replaced even where it is built, as ours are exact.
_GEOMETRY: Final = {
    "iou3d_nms.iou3d_nms_utils": (
        _boxes.boxes_aligned_iou3d_gpu,
        _boxes.boxes_bev_iou_cpu,
        _boxes.boxes_iou3d_gpu,
        _boxes.boxes_iou_bev,
        _boxes.nms_gpu,
        _boxes.nms_normal_gpu,
        _boxes.paired_boxes_iou3d_gpu,
    ),
    "roiaware_pool3d.roiaware_pool3d_utils": (_boxes.points_in_boxes_cpu, _boxes.points_in_boxes_gpu),
}

#: For each folder of ``pcdet.ops``: its compiled module, the Python module to patch, and our functions.
#: A dotted function name selects a different module to patch.
_OPERATORS: Final[dict[str, tuple[str, str, dict[str, Any]]]] = {
    "bev_pool": ("bev_pool_ext", "bev_pool_ext", _bev_fusion.POOLING),
    "ingroup_inds": ("ingroup_inds_cuda", "ingroup_inds_cuda", {"forward": _neighbourhoods.ingroup_inds}),
    "iou3d_nms": ("iou3d_nms_cuda", "", {}),
    "pointnet2.pointnet2_batch": (
        "pointnet2_batch_cuda",
        "pointnet2_utils",
        {
            "ball_query": _points.ball_query,
            "farthest_point_sample": mmcv.furthest_point_sample,
            "furthest_point_sample": mmcv.furthest_point_sample,
            "gather_operation": mmcv.gather_points,
            "grouping_operation": mmcv.grouping_operation,
            "three_interpolate": mmcv.three_interpolate,
            "three_nn": mmcv.three_nn,
        },
    ),
    "pointnet2.pointnet2_stack": (
        "pointnet2_stack_cuda",
        "pointnet2_utils",
        {
            "ball_query": _points.stacked_ball_query,
            "farthest_point_sample": mmcv.furthest_point_sample,
            "furthest_point_sample": mmcv.furthest_point_sample,
            "grouping_operation": _points.stacked_grouping,
            "stack_farthest_point_sample": _points.stacked_farthest_points,
            "three_interpolate": _points.stacked_three_interpolate,
            "three_nn": _points.stacked_three_nn,
            "three_nn_for_vector_pool_by_two_step": _neighbourhoods.three_nn_for_vector_pool,
            "vector_pool_with_voxel_query_op": _neighbourhoods.vector_pool,
            "voxel_query_utils.voxel_query": _neighbourhoods.voxel_query,
        },
    ),
    "roiaware_pool3d": (
        "roiaware_pool3d_cuda",
        "roiaware_pool3d_utils",
        {"RoIAwarePool3dFunction": _points.pool_voxels},
    ),
    "roipoint_pool3d": (
        "roipoint_pool3d_cuda",
        "roipoint_pool3d_utils",
        {"RoIPointPool3dFunction": _points.pool_points},
    ),
}


def install() -> None:
    """Patch a checkout of OpenPCDet so that it runs with no build and no edits.

    Call it once ``pcdet`` is on ``sys.path``, and before importing its models or evaluators. A second call does
    nothing. Processes that ``multiprocessing`` starts later are patched automatically.

    IoU, NMS, points-in-boxes and the kernels of the KITTI and ONCE evaluators are always replaced. Other point-cloud
    operators are replaced only if they are not compiled. Any that fastgeom lacks raises ``NotImplementedError`` when
    called.

    The sparse convolution backend is chosen as in :func:`fastgeom.compat.install`. If torch_scatter is not installed,
    its sum, mean, max and min reductions are supplied.

    Raises
    ------
    RuntimeError
        If OpenPCDet's models or one of its evaluators are already imported.
    ModuleNotFoundError
        If ``pcdet`` cannot be found.
    """
    if sys.modules.get(_EVALUATOR_KERNELS[0]) is kitti:
        return
    if _is_too_late():
        raise RuntimeError(
            "fastgeom.compat.pcdet.install() must come before the import of OpenPCDet's evaluators and models"
        )
    spec = importlib.util.find_spec("pcdet")
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError(
            "fastgeom.compat.pcdet.install() needs OpenPCDet's checkout on sys.path", name="pcdet"
        )
    if not Path(spec.origin).with_name("version.py").exists():  # only its build writes that
        vars(sys.modules.setdefault("pcdet.version", ModuleType("pcdet.version")))["__version__"] = "0"

    _sparse_provider.install()
    _serve_torch_scatter()
    for folder, (extension, wrapper, functions) in _OPERATORS.items():
        if _is_built(Path(spec.origin).parent, folder, extension):
            continue
        for path, function in functions.items():
            home, _, name = path.rpartition(".")
            names = vars(importlib.import_module(f"pcdet.ops.{folder}.{home or wrapper}"))
            if isinstance(names.get(name), type):
                names[name].apply = staticmethod(function)
            else:
                names[name] = function
    for module, geometry in _GEOMETRY.items():
        vars(importlib.import_module(f"pcdet.ops.{module}")).update({one.__name__: one for one in geometry})
    vars(sys.modules[_OVERLAP_EXTENSION])["boxes_overlap_bev_gpu"] = iou3d_boxes_overlap_bev_forward  # for TransFusion
    sys.modules.update(dict.fromkeys(_EVALUATOR_KERNELS, kitti))
    repeat_in_spawned_children(_install_in_child)


def _is_built(package: Path, folder: str, extension: str) -> bool:
    """Whether a compiled module loads. A missing one is stubbed first, as its package's ``__init__`` may import it."""
    name = f"pcdet.ops.{folder}.{extension}"
    if not any(package.joinpath("ops", *folder.split(".")).glob(f"{extension}.*")):
        sys.modules[name] = StandIn(name, functools.partial(_why_missing, name))
    return load_or_stand_in(name, functools.partial(_why_missing, name))


def _serve_torch_scatter() -> None:
    if not load_or_stand_in(
        "torch_scatter", "fastgeom does not supply torch_scatter.{}; pip install torch_scatter".format
    ):
        vars(sys.modules["torch_scatter"]).update(_scatter.FUNCTIONS)


def _why_missing(module: str, name: str) -> str:
    return f"fastgeom does not supply OpenPCDet's operator {module}.{name}. It needs OpenPCDet's own build, and a GPU"


def _install_in_child() -> None:
    # If the child's main module has imported an evaluator, an error here would make a pool restart it for ever.
    if not _is_too_late():
        install()


def _is_too_late() -> bool:
    return any(name in sys.modules for name in (*_EVALUATOR_KERNELS, "pcdet.utils.spconv_utils"))
