"""Average precision."""

from typing import Final, Literal, NamedTuple

import numpy as np

from fastgeom._drivers.common.ordering import falling_keys, sorted_rows
from fastgeom._drivers.scoring.precision import average_precision
from fastgeom._inputs.arrays import as_real
from fastgeom._inputs.detections import THRESHOLD_PADDING, as_scores
from fastgeom._inputs.kinds import reading_of
from fastgeom._inputs.options import choice, integer
from fastgeom._inputs.truth import Side, as_classes, as_ignored, as_images, as_thresholds, without_padding
from fastgeom._kernels.enums import MatchRule
from fastgeom._runtime.threads import team_for
from fastgeom._shapes.reader import read_set
from fastgeom._typing import Array, ArrayLike, Kind, ZOrigin
from fastgeom.metrics._matching import SMALLEST_SPLIT, Grouped, match_greedily, starts_of
from fastgeom.metrics._report import Ranking, Report


class _Protocol(NamedTuple):
    rule: MatchRule
    thresholds: Array
    #: Whether an IoU of exactly the threshold matches.
    is_inclusive: bool
    #: Each is computed as its own kit does: the fourth of VOC's is a little over 0.3.
    recall_levels: Array


_PROTOCOLS: Final = {
    "voc07": _Protocol(MatchRule.BEST_OF_ALL, np.array([0.5]), False, np.arange(0, 1.1, 0.1)),
    "voc12": _Protocol(MatchRule.BEST_OF_ALL, np.array([0.5]), False, np.empty(0)),
    "coco": _Protocol(MatchRule.BEST_FREE, np.arange(50, 100, 5) / 100, True, np.linspace(0, 1, 101)),
}


def evaluate(
    boxes: ArrayLike,
    scores: ArrayLike,
    truth: ArrayLike,
    *,
    protocol: Literal["voc07", "voc12", "coco"] = "voc07",
    kind: Kind = "rotated",
    images: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    truth_images: ArrayLike | None = None,
    truth_labels: ArrayLike | None = None,
    ignore: ArrayLike | None = None,
    thresholds: ArrayLike | None = None,
    max_detections: int | None = None,
    clockwise: bool = True,
    z_origin: ZOrigin = "bottom",
    bev: bool = False,
    threads: int | None = None,
) -> Report:
    """Compute the average precision of each class, and their mean.

    Parameters
    ----------
    boxes, scores : array_like, N rows
        The detections of all images. Equal scores go by rising index.
    truth : array_like, M rows
        On either side, a row of zeros is padding, and does not count.
    protocol : {"voc07", "voc12", "coco"}
        :doc:`scoring` has their rules. ``"voc07"`` is DOTA's.
    kind : {"rotated", "xyxy", "quadri", "polygon", "3d", "cuboid"}
        What one row holds; see :doc:`conventions`.
    images, labels : array_like, shape (N,), optional
        Each detection's image and class, as integers, strings, enums, paths, UUIDs or dates.
    truth_images, truth_labels : array_like, shape (M,), optional
        The same for the truth. Give each for both sides or for neither.
    ignore : array_like, shape (M,), optional
        True, or not 0, for the rows of ``truth`` that do not count, such as DOTA's ``difficult``.
    thresholds : float or array_like, optional
        Of the IoU, in the place of the protocol's own.
    max_detections : int, optional
        Count only this many of the best detections of each image and class.
    clockwise : bool
        Whether a positive angle turns a ``"rotated"`` box clockwise, on an image whose y points down.
    z_origin : {"bottom", "center"}
        Where in a ``"3d"`` box z lies.
    bev : bool
        Compare only the footprints of ``"3d"`` boxes.
    threads : int, optional
        By default, OpenMP's current maximum.

    Returns
    -------
    Report

    See Also
    --------
    hmean : The measure for text, which needs no scores.

    Examples
    --------
    >>> truth = [[0, 0, 4, 2, 0], [9, 9, 4, 2, 1]]
    >>> report = fastgeom.metrics.evaluate([[5, 0, 4, 2, 0], [0, 0, 4, 2, 0.1]], [0.9, 0.8], truth, protocol="voc12")
    >>> report.mean_ap, report.match.ravel()
    (0.25, array([-1,  0]))
    >>> fastgeom.metrics.evaluate([], [], truth).mean_ap
    0.0
    """
    if str(protocol) == "hmean":
        raise ValueError("protocol 'hmean' takes no scores, so it is a function of its own: fastgeom.metrics.hmean")
    rules, reading = choice("protocol", protocol, _PROTOCOLS), reading_of("scoring", kind, clockwise, z_origin, bev)
    found = without_padding(read_set("boxes", boxes, reading, threads))
    true = without_padding(read_set("truth", truth, reading, threads))
    count, truth_count = len(found.boxes), len(true.boxes)
    ranks, is_ignored = found.select(as_scores(scores, found.given_count)), as_ignored(ignore, true)
    levels = as_thresholds(rules.thresholds if thresholds is None else thresholds, not rules.is_inclusive)
    most = count if max_detections is None else min(integer("max_detections", max_detections, 0), count)
    team = team_for(threads, count + truth_count >= SMALLEST_SPLIT)
    classes, class_of = as_classes(found, labels, true, truth_labels)
    groups = as_images(found, images, true, truth_images) * len(classes) + class_of

    by_score = sorted_rows(falling_keys(ranks))
    takers, targets = Grouped(found.boxes, groups[:count]), Grouped(true.boxes, groups[count:])
    limits = levels / THRESHOLD_PADDING if rules.is_inclusive else levels * THRESHOLD_PADDING
    match, verdicts = match_greedily(rules.rule, takers, by_score, most, targets, is_ignored, limits, team)

    by_class = sorted_rows(class_of, by_score)
    ranking = Ranking(
        verdicts=verdicts.take(by_class, axis=0),
        scores=as_real("scores", scores).reshape(-1)[found.given_rows(by_class)],
        starts=starts_of(class_of[:count], len(classes)),
        label_counts=np.diff(starts_of(class_of[count:][~is_ignored], len(classes))),
    )
    ap, recall = average_precision(ranking.verdicts, ranking.starts, ranking.label_counts, rules.recall_levels, team)
    return Report(classes, levels, ap, recall, _by_given_rows(match, found, true), ranking)


def _by_given_rows(match: Array, found: Side, true: Side) -> Array:
    if true.rows is not None:
        match = np.append(true.rows, -1)[match]
    if found.rows is None:
        return match
    padded = np.full((found.given_count, match.shape[1]), -1, np.int64)
    padded[found.rows] = match
    return padded
