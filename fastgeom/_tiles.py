"""Merging the detections of an image's tiles."""

import math
from collections.abc import Mapping
from typing import Final, Literal

import numpy as np

from fastgeom._drivers.common.boxes import Boxes
from fastgeom._drivers.common.ordering import falling_keys, sorted_rows
from fastgeom._drivers.common.team import Team
from fastgeom._drivers.fitting.merge import merge
from fastgeom._drivers.fitting.tile_matching import TileMatching
from fastgeom._drivers.fitting.tiles import move_out_of_tiles
from fastgeom._drivers.overlap.sparse import OverlapSearch
from fastgeom._inputs.arrays import FLOAT64, as_real
from fastgeom._inputs.detections import as_scores, padded_threshold, threshold_number
from fastgeom._inputs.kinds import spec_of
from fastgeom._inputs.labels import as_labels, small_codes, thresholds_by_row
from fastgeom._inputs.max_pairs import MAX_PAIRS, pair_limit, too_many_pairs
from fastgeom._inputs.rows import result_dtype
from fastgeom._kernels.enums import Measure
from fastgeom._overlap.areas import areas_of
from fastgeom._runtime.threads import team_for
from fastgeom._shapes.reader import read_boxes, read_set
from fastgeom._suppression.nms import Threshold
from fastgeom._typing import Array, ArrayLike

_SMALLEST_SPLIT: Final = 2048  # boxes


def merge_tiles(
    boxes: ArrayLike,
    scores: ArrayLike,
    tiles: ArrayLike,
    iou_threshold: Threshold = 0.1,
    *,
    kind: Literal["rotated", "quadri", "xyxy"] = "rotated",
    labels: ArrayLike | None = None,
    images: ArrayLike | None = None,
    margin: float = 3,
    clockwise: bool = True,
    max_pairs: int = MAX_PAIRS,
    threads: int | None = None,
) -> tuple[Array, Array, Array]:
    """Merge detections from overlapping image tiles, and rejoin objects that were cut by tile edges.

    Detections of different tiles are matched one to one, by their IoU within the region that both tiles cover. Each
    object gets its largest whole box, or else the minimum-area rectangle around its fragments, and the highest of their
    scores. :doc:`detections` has the method.

    Parameters
    ----------
    boxes : array_like, N rows
        In their tile's coordinates, at the image's scale, and after the detector's own NMS: two detections of one tile
        are two objects. A row of zeros is padding, and stays zeros.
    scores : array_like, shape (N,)
    tiles : array_like, shape (N, 4) or (4,)
        Each detection's window in its image, as ``x1, y1, x2, y2``.
    iou_threshold : float, or a mapping from label to float
        Two detections of different tiles can match above this IoU. A fragment needs at least 0.3.
    kind : {"rotated", "quadri", "xyxy"}
        The box format; see :doc:`conventions`.
    labels, images : array_like, shape (N,), optional
        Each detection's class and image, as integers or strings. Only those with both equal are merged.
    margin : float
        A detection is a fragment within this distance of an edge of its tile, unless no tile goes beyond that edge.
    clockwise : bool
        Whether a positive angle rotates a ``"rotated"`` box clockwise, in an image whose y axis points down.
    max_pairs : int
        Raise ``ValueError`` if more pairs of detections than this overlap. Each takes up to 80 bytes.
    threads : int, optional
        Number of CPU threads. Defaults to OpenMP's current maximum.

    Returns
    -------
    boxes : ndarray, K rows
        In the image's coordinates, by descending score. float32 if both ``boxes`` and ``tiles`` are, and else float64.
    scores : ndarray, shape (K,)
    index : ndarray of int64, shape (K,)
        The input detection that each row represents, so its class is ``labels[index]``.

    See Also
    --------
    merge_boxes : Fuse the detections of several models, or of flips of one image.

    Examples
    --------
    >>> parts, tiles = [[60, 10, 100, 20], [0, 10, 70, 20]], [[0, 0, 100, 100], [80, 0, 180, 100]]
    >>> fastgeom.merge_tiles(parts, [0.8, 0.9], tiles, kind="xyxy")
    (array([[ 60.,  10., 150.,  20.]]), array([0.9]), array([1]))
    >>> fastgeom.merge_tiles([], [], [])[0].shape
    (0, 5)
    """
    given = read_set("boxes", boxes, spec_of("tiles", kind, clockwise))
    count, reach, max_pairs = len(given), threshold_number("margin", margin), pair_limit(max_pairs)
    if not 0 <= reach < math.inf:
        raise ValueError(f"margin must be finite and not negative, got {reach}")
    keys, windows = falling_keys(as_scores(scores, count)), _as_tiles(tiles, count)
    image_of, image_count = _numbers("images", images, count)
    class_of, class_count = _numbers("labels", labels, count)
    if isinstance(iou_threshold, Mapping):
        thresholds = thresholds_by_row(iou_threshold, labels, class_of)
    else:
        thresholds = np.array([padded_threshold("iou_threshold", iou_threshold)])

    moved = given.with_rows(np.empty(given.rows.shape, result_dtype(given.rows, windows.rows)))
    team = team_for(threads, count >= _SMALLEST_SPLIT)
    bounds, cut_sides, were_moved = move_out_of_tiles(given, windows, image_of, image_count, reach, moved.rows, team)
    if were_moved:
        row = ((bounds[:, :2] >= windows.rows[:, 2:]) & (bounds[:, :2] < bounds[:, 2:])).any(axis=1).argmax()
        raise ValueError(
            f"boxes must be in their tiles' coordinates, but they fit the image's: row {row}, "
            f"{given.rows[row].tolist()}, lies wholly outside its tile, {windows.rows[row].tolist()}; subtract each "
            "tile's x1 and y1"
        )

    first, second, shared = _overlapping(moved, image_of * class_count + class_of, max_pairs, team)
    matching = TileMatching(moved, windows, bounds, cut_sides, areas_of(moved))
    agreements = matching.agreements(first, second, shared, thresholds, team)
    order = sorted_rows(falling_keys(agreements), _rows_where(agreements > 0), team)
    leader, best, enclosed_by = matching.objects(first.take(order), second.take(order), keys, reach)

    index = sorted_rows(keys.take(best), _rows_where(leader == np.arange(count)), team)
    if len(grown := index[enclosed_by.take(index) >= 0]):
        moved.rows[grown] = merge(moved, grown, enclosed_by, None, True, team)
    return moved.rows.take(index, 0), as_real("scores", scores).reshape(-1).take(best.take(index)), index


def _as_tiles(value: ArrayLike, count: int) -> Boxes:
    tiles = read_boxes("tiles", value, spec_of("tiles", "xyxy"))
    if tiles.rows.shape not in ((4,), (count, 4)):
        raise ValueError(f"tiles must have shape ({count}, 4), one for each box, or (4,), got {tiles.rows.shape}")
    return tiles.with_rows(np.broadcast_to(tiles.rows, (count, 4)))


def _numbers(name: str, value: ArrayLike | None, count: int) -> tuple[Array, int]:
    """Return the labels as integer codes from 0, and an exclusive upper bound on the codes."""
    if value is None:
        return np.zeros(count, np.int64), 1
    codes = small_codes(as_labels((name, value, count))[0].copy(), count + 1)
    return codes, int(codes.max(initial=0)) + 1


def _overlapping(boxes: Boxes, groups: Array, max_pairs: int, team: Team) -> tuple[Array, Array, Array]:
    """Return the pairs within each group that overlap, and the areas that they share."""
    if not len(boxes):
        return groups, groups, np.empty(0)
    pairs = OverlapSearch(boxes, groups, None, None, Measure.INTERSECTION, team).pairs(0, max_pairs, FLOAT64)
    if pairs is None:
        raise too_many_pairs(max_pairs, "pairs of detections overlap", "pass images, run box_nms on each tile first")
    return pairs


def _rows_where(mask: Array) -> Array:
    return np.flatnonzero(mask).astype(np.int64, copy=False)
