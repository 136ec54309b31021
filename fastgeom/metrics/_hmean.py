"""ICDAR 2015's measure for text detection."""

from typing import Final, NamedTuple

import numpy as np

from fastgeom._drivers.overlap.sparse import OverlapSearch
from fastgeom._drivers.scoring.matching import match
from fastgeom._inputs.detections import THRESHOLD_PADDING, padded_threshold
from fastgeom._inputs.kinds import spec_of
from fastgeom._inputs.max_pairs import MAX_PAIRS, pair_limit
from fastgeom._inputs.truth import as_images, as_marks, check_some_in_common, check_true_sizes, without_padding
from fastgeom._kernels.enums import MatchRule, Measure
from fastgeom._pickling import public_in
from fastgeom._runtime.threads import team_for
from fastgeom._shapes.reader import read_set
from fastgeom._typing import ArrayLike, Kind, ZOrigin
from fastgeom.metrics._turns import SMALLEST_SPLIT, candidates_of, turns_of

_HALF: Final = 0.5 * THRESHOLD_PADDING


@public_in("fastgeom.metrics")
class HMean(NamedTuple):
    """The result of :func:`hmean`: a named tuple of ``precision``, ``recall`` and their harmonic mean, ``hmean``."""

    precision: float
    recall: float
    hmean: float


def hmean(
    boxes: ArrayLike,
    truth: ArrayLike,
    *,
    kind: Kind = "quadri",
    images: ArrayLike | None = None,
    truth_images: ArrayLike | None = None,
    ignore: ArrayLike | None = None,
    threshold: float = 0.5,
    clockwise: bool = True,
    z_origin: ZOrigin = "bottom",
    bev: bool = False,
    max_pairs: int = MAX_PAIRS,
    threads: int | None = None,
) -> HMean:
    """Compute ICDAR 2015's precision, recall and H-mean, for detections without scores or classes.

    A detection that lies more than half inside an ignored ground-truth box is dropped. Then each remaining ground-truth
    box, in order, is matched to the first unmatched detection whose IoU with it is above the threshold.

    Parameters
    ----------
    boxes, truth : array_like, N and M rows
        The detections and the ground truth of all images. A row of zeros is padding, and does not count.
    kind : {"quadri", "rotated", "xyxy", "polygon", "3d", "cuboid"}
        The box format; see :doc:`conventions`.
    images, truth_images : array_like, shapes (N,) and (M,), optional
        The image id of each shape. Pass both or neither.
    ignore : array_like, shape (M,), optional
        True, or not 0, for the rows of ``truth`` that do not count, such as those transcribed as ``###``.
    threshold : float
        The IoU threshold, from 0 to 1.
    clockwise : bool
        Whether a positive angle rotates a ``"rotated"`` box clockwise, in an image whose y axis points down.
    z_origin : {"bottom", "center"}
        Whether the z of a ``"3d"`` box is its bottom face or its centre.
    bev : bool
        Compare ``"3d"`` boxes in bird's-eye view, ignoring z and height.
    max_pairs : int
        Raise ``ValueError`` if more pairs than this are above the threshold. Each takes 16 bytes while the call runs.
    threads : int, optional
        Number of CPU threads. Defaults to OpenMP's current maximum.

    Returns
    -------
    precision, recall, hmean : float
        A named tuple. A ratio whose denominator is 0 is reported as 0.

    See Also
    --------
    evaluate : Average precision, for detections with scores.

    Examples
    --------
    >>> word, elsewhere = [0, 0, 4, 0, 4, 1, 0, 1], [0, 5, 4, 5, 4, 6, 0, 6]
    >>> fastgeom.metrics.hmean([word, word, elsewhere, elsewhere], [word])
    HMean(precision=0.25, recall=1.0, hmean=0.4)
    >>> fastgeom.metrics.hmean([], [])
    HMean(precision=0.0, recall=0.0, hmean=0.0)
    """
    spec = spec_of("metrics", kind, clockwise, z_origin, bev)
    found = without_padding(read_set("boxes", boxes, spec, threads))
    check_true_sizes(given_truth := read_set("truth", truth, spec, threads))
    true = without_padding(given_truth)
    is_ignored, groups = as_marks("ignore", ignore, true), as_images(found, images, true, truth_images)
    check_some_in_common("images", groups, found, images, true, truth_images)
    min_iou = padded_threshold("threshold", threshold)
    team, count = team_for(threads, len(groups) >= SMALLEST_SPLIT), len(found.boxes)
    is_text, own_groups, true_groups = ~is_ignored, groups[:count], groups[count:]

    holder, share = np.full(count, -1, np.int64), np.zeros(count)
    if count and is_ignored.any():
        ignored = true.boxes[is_ignored], true_groups[is_ignored]
        OverlapSearch(found.boxes, own_groups, *ignored, Measure.IOF, team).fill_best(holder, share)
    is_counted = share <= _HALF
    words, detections = true.boxes[is_text], found.boxes[is_counted]
    turns, none_ignored = turns_of(true_groups[is_text], None, None, team), np.zeros(len(detections), bool)
    near = candidates_of(words, turns, detections, own_groups[is_counted], None, min_iou, pair_limit(max_pairs), team)
    taken, _ = match(MatchRule.FIRST_FREE, near, turns.places, np.array([[min_iou]]), none_ignored, None, None, team)
    matched, count, word_count = int(np.count_nonzero(taken >= 0)), len(detections), len(words)
    return HMean(matched / max(count, 1), matched / max(word_count, 1), 2 * matched / max(count + word_count, 1))
