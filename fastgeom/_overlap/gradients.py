"""The overlap of aligned pairs, with its gradients."""

from typing import NamedTuple

from fastgeom._drivers.common.boxes import Boxes
from fastgeom._drivers.overlap.dense import overlap
from fastgeom._inputs.arrays import allocate
from fastgeom._inputs.kinds import POLYGON, measure_of, spec_of
from fastgeom._inputs.pairing import PAIR_NAMES, pair_up
from fastgeom._inputs.rows import result_dtype
from fastgeom._kernels.enums import Measure
from fastgeom._overlap.dense import plan_call
from fastgeom._overlap.polygon_gradients import polygon_gradients
from fastgeom._pickling import public_in
from fastgeom._shapes.reader import read_boxes
from fastgeom._typing import Array, ArrayLike, Kind, Mode, ZOrigin


@public_in("fastgeom")
class OverlapGrad(NamedTuple):
    """The result of :func:`box_iou_grad`, as a named tuple.

    Attributes
    ----------
    value : ndarray, shape (..., N)
        The overlap of each pair.
    grad1, grad2 : ndarray, shape (..., N, columns)
        The gradient of ``value`` with respect to the first and the second box of each pair.
    """

    value: Array
    grad1: Array
    grad2: Array


def box_iou_grad(
    boxes1: ArrayLike,
    boxes2: ArrayLike,
    *,
    kind: Kind = "rotated",
    mode: Mode = "iou",
    clockwise: bool = True,
    z_origin: ZOrigin = "bottom",
    bev: bool = False,
    threads: int | None = None,
) -> OverlapGrad:
    """Compute the IoU of each pair ``boxes1[i]``, ``boxes2[i]``, and its exact gradients.

    The gradients are always finite. An edge that lies on the other shape's outline contributes half its gradient, and a
    pair with an empty shape has zero gradients. :doc:`training` has the details.

    Parameters
    ----------
    boxes1, boxes2 : array_like, shape (..., N, columns)
        Batch axes broadcast, and a single row is compared with every row of the other set. Polygons have the shape
        (N, K, 2), and K may differ between the sets.
    kind : {"rotated", "xyxy", "quadri", "polygon", "3d"}
        The box format; see :doc:`conventions`.
    mode : {"iou", "iof", "ios", "intersection", "giou"}
        The intersection over the union, over the first shape, over the smaller shape, or as an area or volume.
        ``"giou"`` is the generalised IoU, which is not available for quadrilaterals or polygons.
    clockwise : bool
        Whether a positive angle rotates a ``"rotated"`` box clockwise, in an image whose y axis points down.
    z_origin : {"bottom", "center"}
        Whether the z of a ``"3d"`` box is its bottom face or its centre.
    bev : bool
        Compare ``"3d"`` boxes in bird's-eye view, ignoring z and height.
    threads : int, optional
        Number of CPU threads. Defaults to OpenMP's current maximum.

    Returns
    -------
    value : ndarray, shape (..., N)
        Bit-identical to :func:`box_iou` with ``aligned=True``.
    grad1, grad2 : ndarray, shape (..., N, columns)
        The gradients with respect to ``boxes1`` and ``boxes2``: one row per pair, even where a box was broadcast. A
        quadrilateral's row has 8 columns, and a polygon's the shape (K, 2).

    See Also
    --------
    box_iou : The value alone.
    fastgeom.torch.iou_loss : The same gradients, in PyTorch.

    Examples
    --------
    >>> value, grad1, grad2 = fastgeom.box_iou_grad([0, 0, 4, 2, 0], [2, 1, 4, 2, 0], mode="intersection")
    >>> float(value), grad1
    (2.0, array([1. , 2. , 0.5, 1. , 1.5]))
    >>> fastgeom.box_iou_grad([], []).grad2.shape
    (0, 5)
    """
    spec = spec_of("gradient", kind, clockwise, z_origin, bev)
    measure = measure_of(spec, mode)
    if spec.kind is POLYGON:
        return OverlapGrad(*polygon_gradients(boxes1, boxes2, measure, threads))
    first, second = read_boxes("boxes1", boxes1, spec), read_boxes("boxes2", boxes2, spec)
    value, grad1, grad2 = gradients_of(first, second, measure, threads)
    return OverlapGrad(value[()], grad1, grad2)


def gradients_of(
    first: Boxes, second: Boxes, measure: Measure, threads: int | None = None, names: tuple[str, str] = PAIR_NAMES
) -> tuple[Array, Array, Array]:
    dtype, columns = result_dtype(first.rows, second.rows), first.rows.shape[-1]
    first, second, shape = pair_up(first, second, True, names)
    grad1, grad2, value = (
        allocate(one, dtype, "pass fewer pairs at a time") for one in ((*shape, columns), (*shape, columns), shape)
    )
    schedule, team = plan_call(first, second, value.size, measure, True, threads)
    if value.size:
        overlap(first, second, measure, True, value, False, schedule, team, (grad1, grad2))
    return value, grad1, grad2
