"""The overlap of aligned pairs, with its gradients."""

from typing import NamedTuple

from fastgeom._drivers.overlap.dense import overlap
from fastgeom._inputs.arrays import allocate
from fastgeom._inputs.boxes import PAIR_NAMES, as_boxes, pair_up, result_dtype
from fastgeom._inputs.kinds import COLUMNS, differentiable_measure, layout_of
from fastgeom._kernels.enums import Layout, Measure
from fastgeom._overlap import share_out
from fastgeom._pickling import public_in
from fastgeom._typing import Array, ArrayLike, GradientMode, Kind, ZOrigin


@public_in("fastgeom")
class OverlapGrad(NamedTuple):
    """The overlap of each pair, and its derivatives by the numbers in the pair's two rows."""

    value: Array
    grad1: Array
    grad2: Array


def box_iou_grad(
    boxes1: ArrayLike,
    boxes2: ArrayLike,
    *,
    kind: Kind = "rotated",
    mode: GradientMode = "iou",
    z_origin: ZOrigin = "bottom",
    bev: bool = False,
    threads: int | None = None,
) -> OverlapGrad:
    """Compute the overlap of box i with box i, and its exact gradients.

    The gradients are always finite. A side that lies on the other shape's outline counts half, and a pair with an empty
    shape has zero gradients. :doc:`training` has the details.

    Parameters
    ----------
    boxes1, boxes2 : array_like, shape (..., N, columns)
        They broadcast as in :func:`box_iou_rotated` with ``aligned=True``.
    kind : {"rotated", "quadri", "3d"}
    mode : {"iou", "iof", "ios", "intersection", "giou"}
        Quadrilaterals have no ``"giou"``.
    z_origin, bev
        For 3D boxes, as in :func:`box_iou_3d`.
    threads : int, optional
        By default, OpenMP's current maximum.

    Returns
    -------
    value : ndarray, shape (..., N)
        With the dtype and the bits that ``box_iou_*`` or ``box_giou_*`` gives.
    grad1, grad2 : ndarray, shape (..., N, columns)
        One row for each pair, also where a box was broadcast. A quadrilateral's row has 8 columns.

    Examples
    --------
    >>> value, grad1, grad2 = fastgeom.box_iou_grad([0, 0, 4, 2, 0], [2, 1, 4, 2, 0], mode="intersection")
    >>> float(value), grad1
    (2.0, array([1. , 2. , 0.5, 1. , 1.5]))
    >>> fastgeom.box_iou_grad([], []).grad2.shape
    (0, 5)
    """
    layout, measure, columns = layout_of(kind, z_origin, bev), differentiable_measure(kind, mode), COLUMNS[kind]
    first, second = as_boxes("boxes1", boxes1, columns), as_boxes("boxes2", boxes2, columns)
    value, grad1, grad2 = gradients_of_rows(first, second, PAIR_NAMES, kind, layout, measure, threads)
    return OverlapGrad(value[()], grad1, grad2)


def gradients_of_rows(
    first: Array,
    second: Array,
    names: tuple[str, str],
    kind: Kind,
    layout: Layout,
    measure: Measure,
    threads: int | None = None,
) -> tuple[Array, Array, Array]:
    dtype, columns = result_dtype(first, second), COLUMNS[kind]
    first, second, shape = pair_up(first, second, True, names)
    grad1, grad2, value = (
        allocate(one, dtype, "pass fewer pairs at a time") for one in ((*shape, columns), (*shape, columns), shape)
    )
    schedule, team = share_out(first, second, value.size, kind, measure, True, threads)
    if value.size:
        overlap(first, second, layout, measure, True, value, False, schedule, team, (grad1, grad2))
    return value, grad1, grad2
