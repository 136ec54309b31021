"""Areas and volumes."""

import numpy as np

from fastgeom._drivers.common.boxes import Boxes
from fastgeom._drivers.overlap.contents import fill_contents
from fastgeom._inputs.kinds import spec_of
from fastgeom._inputs.rows import result_dtype
from fastgeom._shapes.reader import read_boxes
from fastgeom._typing import Array, ArrayLike, Kind, ZOrigin


def box_area(
    boxes: ArrayLike, *, kind: Kind = "rotated", clockwise: bool = True, z_origin: ZOrigin = "bottom"
) -> Array:
    """Compute the area of each 2D shape, or the volume of each 3D box. It is 0 for an empty shape.

    Parameters
    ----------
    boxes : array_like, shape (..., columns)
    kind : {"rotated", "xyxy", "quadri", "polygon", "3d", "cuboid"}
        The box format; see :doc:`conventions`.
    clockwise, z_origin
        Accepted and validated, as in every function that takes ``kind``. They do not affect the result.

    Returns
    -------
    ndarray, shape (...)
        float32 for float32 or float16 input, and otherwise float64.

    See Also
    --------
    box_iou : With ``mode="intersection"``, the area or volume of an intersection.

    Examples
    --------
    >>> fastgeom.box_area([[0, 0, 4, 2, 0.3], [0, 0, -4, -2, 0]])
    array([8., 0.])
    >>> fastgeom.box_area([], kind="3d").shape
    (0,)
    """
    spec = spec_of("area", kind, clockwise, z_origin)
    shapes = read_boxes("boxes", boxes, spec)
    result = np.empty(shapes.rows.shape[:-1], result_dtype(shapes.numbers, shapes.numbers))
    fill_contents(shapes.with_rows(shapes.rows.reshape(-1, shapes.rows.shape[-1])), result)
    return result[()]


def areas_of(shapes: Boxes) -> Array:
    """Return the float64 area or volume of each shape in one set."""
    areas = np.empty(len(shapes))
    fill_contents(shapes, areas)
    return areas
