"""Merging the detections of an image's tiles."""

import math
from collections.abc import Mapping
from typing import Any, Final, Literal, NamedTuple

import numpy as np

from fastgeom._conversion.convert import box_convert
from fastgeom._drivers.common.boxes import Boxes
from fastgeom._drivers.fitting.tiles import move_out_of_tiles
from fastgeom._inputs.arrays import as_real
from fastgeom._inputs.detections import as_scores, padded_threshold, threshold_number
from fastgeom._inputs.kinds import reading_of
from fastgeom._inputs.labels import as_labels, small_codes, thresholds_by_row
from fastgeom._inputs.rows import result_dtype
from fastgeom._kernels.enums import Measure
from fastgeom._overlap.areas import areas_of
from fastgeom._overlap.dense import box_iou
from fastgeom._overlap.sparse import best_overlap, overlapping_pairs
from fastgeom._runtime.threads import team_for
from fastgeom._shapes.reader import read_boxes, read_set
from fastgeom._suppression.merging import merge_boxes
from fastgeom._suppression.nms import Threshold, checked_nms
from fastgeom._typing import Array, ArrayLike

_SMALLEST_SPLIT: Final = 2048  # boxes
# Both were chosen on the simulated detector of the tests.
_INSIDE: Final = 0.6  # the share of a fragment that a whole box must hold, to stand for it
_AGREEMENT: Final = 0.3  # how far two detections must overlap where both their tiles see, to be one object


class _Detections(NamedTuple):
    """In the image's coordinates. The steps change ``boxes`` and ``best`` in place."""

    boxes: Boxes
    tiles: Array
    groups: Array
    ranks: Array
    #: The row whose score each row has.
    best: Array
    threshold: float | Array
    #: For the public functions: the kind, its options, and the threads.
    options: dict[str, Any]

    def suppressed(self, rows: Array, groups: Array | None = None) -> Array:
        """Give those of some rising rows that NMS keeps."""
        threshold = self.threshold if isinstance(self.threshold, float) else self.threshold.take(rows)
        ranks, codes = self.ranks.take(self.best.take(rows)), self.groups.take(rows) if groups is None else groups
        threads = self.options["threads"]
        return rows.take(checked_nms(self.boxes[rows], ranks, codes, Measure.IOU, threshold, len(rows), None, threads))

    def best_among(self, rows: Array, others: Array, mode: Literal["iou", "iof"]) -> tuple[Array, Array]:
        first, second = (self.boxes[one].rows for one in (rows, others))
        groups = self.groups.take(rows), self.groups.take(others)
        return best_overlap(first, second, mode=mode, labels1=groups[0], labels2=groups[1], **self.options)

    def seen_area(self, rows: Array, viewers: Array) -> Array:
        """Give the area of each row that lies in the tile of another."""
        windows = box_convert(self.tiles[viewers], "xyxy", self.options["kind"])
        return box_iou(self.boxes[rows].rows, windows, mode="intersection", aligned=True, **self.options)

    def pass_on_scores(self, givers: Array, takers: Array) -> None:
        is_higher = self.ranks[self.best[givers]] > self.ranks[self.best[takers]]
        sources, takers = self.best[givers[is_higher]], takers[is_higher]
        order = np.argsort(self.ranks[sources], kind="stable")[::-1]
        takers, first = np.unique(takers[order], return_index=True)
        self.best[takers] = sources[order[first]]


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
    threads: int | None = None,
) -> tuple[Array, Array, Array]:
    """Merge the detections of overlapping tiles, and rejoin the objects that the tiles' edges have cut.

    A cut detection gives way to a whole one of the same object. Where no tile saw the object whole, its fragments
    become the least rectangle round them. Either way the result has the best of their scores. The rest is NMS.

    Parameters
    ----------
    boxes : array_like, N rows
        In their tile's coordinates, at the image's scale. A row of zeros is padding, and stays zeros.
    scores : array_like, shape (N,)
    tiles : array_like, shape (N, 4) or (4,)
        Each detection's window in its image, as ``x1, y1, x2, y2``.
    iou_threshold : float, or a mapping from each label to one
        Of the NMS.
    kind : {"rotated", "quadri", "xyxy"}
        What one row holds; see :doc:`conventions`.
    labels, images : array_like, shape (N,), optional
        Each detection's class and image, as integers or strings. Only those with both equal are merged.
    margin : float
        A detection counts as cut within this distance of an edge of its tile, unless no tile goes beyond that edge.
    clockwise : bool
        Whether a positive angle turns a ``"rotated"`` box clockwise, on an image whose y points down.
    threads : int, optional
        By default, OpenMP's current maximum.

    Returns
    -------
    boxes : ndarray, K rows
        In the image's coordinates, by falling score. float32 if both ``boxes`` and ``tiles`` are, and else float64.
    scores : ndarray, shape (K,)
    index : ndarray of int64, shape (K,)
        The detection that each row stands for, so that its class is ``labels[index]``.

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
    reading = reading_of("tiles", kind, clockwise)
    given = read_set("boxes", boxes, reading)
    count, reach = len(given), threshold_number("margin", margin)
    if not 0 <= reach < math.inf:
        raise ValueError(f"margin must be finite and not negative, got {reach}")
    ranks, windows = as_scores(scores, count), _as_tiles(tiles, count)
    image_of, image_count = _numbers("images", images, count)
    class_of, class_count = _numbers("labels", labels, count)
    if isinstance(iou_threshold, Mapping):
        threshold: float | Array = thresholds_by_row(iou_threshold, labels, class_of)
    else:
        threshold = padded_threshold("iou_threshold", iou_threshold)

    moved = np.empty(given.rows.shape, result_dtype(given.rows, windows.rows))
    team = team_for(threads, count >= _SMALLEST_SPLIT)
    is_cut = move_out_of_tiles(given, windows, image_of, image_count, reach, moved, team)
    options = {"kind": kind, "clockwise": clockwise, "threads": threads}
    groups, best = image_of * class_count + class_of, np.arange(count, dtype=np.int64)
    found = _Detections(given.with_rows(moved), windows.rows, groups, ranks, best, threshold, options)

    index = found.suppressed(np.flatnonzero(~is_cut))
    if is_cut.any():
        is_left = np.zeros(count, bool)
        is_left[index] = True
        whole = np.flatnonzero(is_left)
        joined, lone = _rejoined(found, _not_seen_whole(found, np.flatnonzero(is_cut), whole))
        limits = threshold if isinstance(threshold, float) else threshold[lone]
        is_left[joined], is_left[lone] = True, found.best_among(lone, whole, "iou")[1] <= limits
        index = found.suppressed(np.flatnonzero(is_left))
    new_scores = as_real("scores", scores).reshape(-1).take(best.take(index))
    return moved.take(index, 0), new_scores, index.astype(np.int64, copy=False)


def _as_tiles(value: ArrayLike, count: int) -> Boxes:
    tiles = read_boxes("tiles", value, reading_of("tiles", "xyxy"))
    if tiles.rows.shape not in ((4,), (count, 4)):
        raise ValueError(f"tiles must have shape ({count}, 4), one for each box, or (4,), got {tiles.rows.shape}")
    return tiles.with_rows(np.broadcast_to(tiles.rows, (count, 4)))


def _numbers(name: str, value: ArrayLike | None, count: int) -> tuple[Array, int]:
    """Give labels as new numbers from 0, and a number above them all."""
    if value is None:
        return np.zeros(count, np.int64), 1
    codes = small_codes(as_labels((name, value, count))[0].copy(), count + 1)
    return codes, int(codes.max(initial=0)) + 1


def _not_seen_whole(found: _Detections, cut: Array, whole: Array) -> Array:
    """Let each fragment that is its tile's view of a whole box pass on its score, and give the others."""
    holder, share = found.best_among(cut, whole, "iof")
    is_inside = share > _INSIDE
    inside, objects = cut[is_inside], whole[holder[is_inside]]
    shared = share[is_inside] * areas_of(found.boxes[inside])
    is_inside[is_inside] = shared > _AGREEMENT * found.seen_area(objects, inside)
    found.pass_on_scores(cut[is_inside], whole[holder[is_inside]])
    return cut[~is_inside]


def _rejoined(found: _Detections, cut: Array) -> tuple[Array, Array]:
    """Give the best fragment of each joined object, whose box now encloses the others; and the lone fragments."""
    keys = found.groups[cut], *found.tiles[cut].T
    order, same_tile = np.lexsort(keys), np.zeros(len(cut), np.int64)
    same_tile[order[1:]] = np.cumsum(np.any([np.diff(key[order]) != 0 for key in keys], axis=0))
    rows = found.suppressed(cut, same_tile)  # by falling score
    fragments = found.boxes[rows].rows
    owner = _lowest_linked(len(rows), *_links(found, fragments, rows))
    sizes = np.bincount(owner, minlength=len(rows))
    grown = np.flatnonzero(sizes > 1)
    found.boxes.rows[rows[grown]] = merge_boxes(fragments, grown, owner, method="enclose", **found.options)
    return rows[grown], rows[sizes == 1]


def _links(found: _Detections, fragments: Array, rows: Array) -> tuple[Array, Array]:
    """Give the pairs of fragments from different tiles that agree where both tiles see."""
    first, second, shared = overlapping_pairs(
        fragments, mode="intersection", labels1=found.groups[rows], max_pairs=2**62, **found.options
    )
    one, other = rows[first], rows[second]
    union = found.seen_area(one, other) + found.seen_area(other, one) - shared
    is_linked = (shared > _AGREEMENT * union) & (found.tiles[one] != found.tiles[other]).any(axis=1)
    return first[is_linked], second[is_linked]


def _lowest_linked(count: int, first: Array, second: Array) -> Array:
    """Give each row the lowest that a chain of links leads to."""
    lowest = np.arange(count)
    while (is_apart := lowest[first] != lowest[second]).any():
        first, second = lowest[first[is_apart]], lowest[second[is_apart]]
        np.minimum.at(lowest, np.maximum(first, second), np.minimum(first, second))
        while not np.array_equal(further := lowest[lowest], lowest):
            lowest = further
    return lowest
