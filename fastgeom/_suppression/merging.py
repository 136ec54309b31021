"""Merging the boxes that NMS groups together."""

from typing import Final, Literal

from fastgeom._drivers.common.boxes import Boxes
from fastgeom._drivers.fitting.merge import merge
from fastgeom._inputs.detections import as_indices, as_weights, one_per_box
from fastgeom._inputs.kinds import spec_of
from fastgeom._inputs.options import choice
from fastgeom._inputs.rows import result_dtype
from fastgeom._runtime.threads import team_for
from fastgeom._shapes.reader import read_set
from fastgeom._typing import Array, ArrayLike, Kind, ZOrigin

_SMALLEST_SPLIT: Final = 4096  # boxes


def merge_boxes(
    boxes: ArrayLike,
    kept: ArrayLike,
    owner: ArrayLike,
    weights: ArrayLike | None = None,
    *,
    kind: Kind = "rotated",
    method: Literal["mean", "enclose"] = "mean",
    clockwise: bool = True,
    z_origin: ZOrigin = "bottom",
    threads: int | None = None,
) -> Array:
    """Fuse each box that NMS kept with the boxes that it suppressed.

    Parameters
    ----------
    boxes : array_like, N rows
    kept, owner : array_like of int
        The results of :func:`box_nms` with ``return_owner=True``. A box whose owner is not in ``kept`` is left out.
        Every other box counts, even one with no area.
    weights : array_like, shape (N,), optional
        The weights for ``"mean"``, such as the scores. Equal by default. If all of a group's weights are 0, its kept
        box is returned.
    kind : {"rotated", "xyxy", "quadri", "3d"}
        The box format; see :doc:`conventions`.
    method : {"mean", "enclose"}
        ``"mean"`` is weighted box fusion. Each box is first aligned with its group's kept box, by rotating it in steps
        of 90 degrees and swapping its sides, or by reordering its corners. ``"enclose"`` is the minimum-area rectangle
        around the group: axis-aligned for ``"xyxy"``, and spanning the group's height in 3D. Use it for fragments of
        one object.
    clockwise : bool
        Whether a positive angle rotates a ``"rotated"`` box clockwise, in an image whose y axis points down.
    z_origin : {"bottom", "center"}
        Whether the z of a ``"3d"`` box is its bottom face or its centre.
    threads : int, optional
        Number of CPU threads. Defaults to OpenMP's current maximum.

    Returns
    -------
    ndarray, with a row of the same kind for each of ``kept``
        float32 for float32 or float16 boxes, and otherwise float64. Its angle is within 90 degrees of the kept box's.

    See Also
    --------
    box_nms : Computes ``kept`` and ``owner``.

    Examples
    --------
    >>> boxes = [[0, 0, 4, 2, 0], [1, 0, 2, 4, np.pi / 2], [9, 9, 1, 1, 0]]
    >>> kept, owner = fastgeom.box_nms(boxes, [0.9, 0.8, 0.7], 0.5, return_owner=True)
    >>> fastgeom.merge_boxes(boxes, kept, owner)
    array([[0.5, 0. , 4. , 2. , 0. ],
           [9. , 9. , 1. , 1. , 0. ]])
    >>> fastgeom.merge_boxes([], [], []).shape
    (0, 5)
    """
    spec = spec_of("merge", kind, clockwise, z_origin)
    encloses = choice("method", method, {"mean": False, "enclose": True})
    rows = read_set("boxes", boxes, spec).rows
    count = len(rows)
    winners, owners = as_indices("kept", kept, 0, count), as_indices("owner", owner, -1, count)
    one_per_box("owner", owners, count)
    if len(strays := winners[owners[winners] != winners]):
        raise ValueError(f"each box in kept must be its own owner, but owner[{strays[0]}] is {owners[strays[0]]}")
    shares, team = None if weights is None else as_weights(weights, count), team_for(threads, count >= _SMALLEST_SPLIT)
    typed = Boxes(rows.astype(result_dtype(rows, rows), copy=False), spec)  # `[]` is float64 here
    return merge(typed, winners, owners, shares, encloses, team)
