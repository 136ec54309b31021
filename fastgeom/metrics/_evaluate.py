"""Average precision."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

import numpy as np

from fastgeom._drivers.common.ordering import falling_keys, sorted_rows
from fastgeom._drivers.scoring.matching import match
from fastgeom._drivers.scoring.precision import average_precision
from fastgeom._inputs.arrays import as_real
from fastgeom._inputs.detections import as_scores
from fastgeom._inputs.kinds import BoxSpec, spec_of
from fastgeom._inputs.max_pairs import MAX_PAIRS
from fastgeom._inputs.truth import (
    Side,
    as_classes,
    as_images,
    as_marks,
    check_some_in_common,
    check_true_sizes,
    stated_areas,
    without_padding,
)
from fastgeom._runtime.threads import team_for
from fastgeom._shapes.reader import read_set
from fastgeom._typing import Array, ArrayLike, Kind, ZOrigin
from fastgeom.metrics._areas import Areas
from fastgeom.metrics._report import Ranking, Report
from fastgeom.metrics._rules import Rules, rules_of
from fastgeom.metrics._turns import SMALLEST_SPLIT, candidates_of, turns_of


class DataSet(NamedTuple):
    """The arguments of ``evaluate`` that have these names."""

    boxes: ArrayLike
    scores: ArrayLike
    truth: ArrayLike
    images: ArrayLike | None
    truth_images: ArrayLike | None
    labels: ArrayLike | None
    truth_labels: ArrayLike | None
    ignore: ArrayLike | None
    crowd: ArrayLike | None
    truth_areas: ArrayLike | None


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
    crowd: ArrayLike | None = None,
    thresholds: ArrayLike | Mapping[Any, float] | None = None,
    max_detections: int | None = None,
    area_ranges: Mapping[Any, tuple[float, float]] | None = None,
    truth_areas: ArrayLike | None = None,
    clockwise: bool = True,
    z_origin: ZOrigin = "bottom",
    bev: bool = False,
    max_pairs: int = MAX_PAIRS,
    threads: int | None = None,
) -> Report:
    """Compute the average precision (AP) of each class, and their mean (mAP).

    Parameters
    ----------
    boxes, scores : array_like, N rows
        The detections of all images. Ties in score are broken by index, and for ``"coco"`` first by image.
    truth : array_like, M rows
        The ground-truth boxes of all images. Sizes must not be negative. Here and in ``boxes``, a row of zeros is
        padding, unless it has a score above 0.
    protocol : {"voc07", "voc12", "coco"}
        :doc:`scoring` has their rules. ``"voc07"`` is DOTA's.
    kind : {"rotated", "xyxy", "quadri", "polygon", "3d", "cuboid"}
        The box format; see :doc:`conventions`.
    images, labels : array_like, shape (N,), optional
        Each detection's image and class, as integers, strings, enums, paths, UUIDs or dates.
    truth_images, truth_labels : array_like, shape (M,), optional
        The same for the ground truth. Pass each for both detections and ground truth, or for neither.
    ignore : array_like, shape (M,), optional
        True, or not 0, for the rows of ``truth`` that do not count, such as DOTA's ``difficult``.
    crowd : array_like, shape (M,), optional
        The same for regions that do not count and that any number of detections may match, such as COCO's ``iscrowd``.
        The overlap with a crowd region is the intersection over the detection's area.
    thresholds : float, array_like, or a mapping from each class to a float, optional
        IoU thresholds to use instead of the protocol's.
    max_detections : int, optional
        Keep only this many top-scoring detections per image and class. The default is 100 for
        ``"coco"``, and otherwise all.
    area_ranges : mapping from a name to (min, max), optional
        Also evaluate each inclusive range of areas, into ``report.by_area``. Ground truth outside the range is ignored,
        and so is a detection outside it that matches nothing. The size of a 3D shape is its volume, unless ``bev``.
    truth_areas : array_like, shape (M,), optional
        Areas to use instead of those of the ground-truth boxes, such as COCO's ``area``, which is the mask's.
    clockwise : bool
        Whether a positive angle rotates a ``"rotated"`` box clockwise, in an image whose y axis points down.
    z_origin : {"bottom", "center"}
        Whether the z of a ``"3d"`` box is its bottom face or its centre.
    bev : bool
        Compare ``"3d"`` boxes in bird's-eye view, ignoring z and height.
    max_pairs : int
        Raise ``ValueError`` if more pairs than this are above the lowest threshold. Each takes 16 bytes while the call
        runs.
    threads : int, optional
        Number of CPU threads. Defaults to OpenMP's current maximum.

    Returns
    -------
    Report

    See Also
    --------
    Evaluator : The same, one image at a time.
    hmean : The metric for text detection, which needs no scores.

    Examples
    --------
    >>> truth = [[0, 0, 4, 2, 0], [9, 9, 4, 2, 1]]
    >>> report = fastgeom.metrics.evaluate([[5, 0, 4, 2, 0], [0, 0, 4, 2, 0.1]], [0.9, 0.8], truth, protocol="voc12")
    >>> report.mean_ap, report.match.ravel()
    (0.25, array([-1,  0]))
    >>> fastgeom.metrics.evaluate([], [], truth).mean_ap
    0.0
    """
    rules = rules_of(protocol, thresholds, max_detections, area_ranges, max_pairs)
    data = DataSet(boxes, scores, truth, images, truth_images, labels, truth_labels, ignore, crowd, truth_areas)
    return report_on(data, rules, spec_of("metrics", kind, clockwise, z_origin, bev), threads)


def report_on(data: DataSet, rules: Rules, spec: BoxSpec, threads: int | None, is_collected: bool = False) -> Report:
    """Evaluate a data set. ``is_collected`` skips the checks that an ``Evaluator`` has made image by image."""
    boxes, truth = read_set("boxes", data.boxes, spec, threads), read_set("truth", data.truth, spec, threads)
    if not is_collected:
        check_true_sizes(truth)
    given_ranks = as_scores(data.scores, len(boxes))
    found, true = without_padding(boxes, data.scores), without_padding(truth)
    count, ranks = len(found.boxes), found.select(given_ranks)
    crowds = as_marks("crowd", data.crowd, true)
    is_ignored, is_crowd = as_marks("ignore", data.ignore, true) | crowds, crowds if crowds.any() else None
    stated = None if data.truth_areas is None else true.select(stated_areas(data.truth_areas, true))
    team = team_for(threads, count + len(true.boxes) >= SMALLEST_SPLIT)
    classes, class_of = as_classes(found, data.labels, true, data.truth_labels)
    groups = as_images(found, data.images, true, data.truth_images)
    if not is_collected:
        check_some_in_common("images", groups, found, data.images, true, data.truth_images)
    needs_sort = rules.protocol.breaks_ties_by_image and (groups[:count][1:] < groups[:count][:-1]).any()
    by_image = sorted_rows(groups[:count], None, team) if needs_sort else None
    groups *= len(classes)
    groups += class_of
    if data.labels is None and data.truth_labels is None:
        rules.check_needs_no_labels()
    levels = rules.thresholds_for(classes.tolist())
    limits = rules.limits(levels[None] if levels.ndim == 1 else levels[class_of[:count]])

    sorted_classes = np.empty(count, np.int64)
    by_class = sorted_rows(class_of, sorted_rows(falling_keys(ranks), by_image, team), team, sorted_classes)
    starts = np.searchsorted(sorted_classes, np.arange(len(classes) + 1)).astype(np.int64, copy=False)
    sorted_scores = as_real("scores", data.scores).reshape(-1).take(found.given_rows(by_class))
    turns, lowest = turns_of(groups[:count], by_class, rules.max_detections, team), limits.min(initial=1)
    near = candidates_of(found.boxes, turns, true.boxes, groups[count:], is_crowd, lowest, rules.max_pairs, team)
    del by_image, by_class, sorted_classes, groups  # the results reuse their memory, as new pages are slow

    def report_of(ignored: Array, is_excused: Array | None) -> Report:
        taken, verdicts = match(rules.protocol.rule, near, turns.places, limits, ignored, is_crowd, is_excused, team)
        label_counts = _counts(class_of[count:], ignored, len(classes))
        in_range = None if is_excused is None else _counts(class_of[:count], is_excused, len(classes))
        ap, recall = average_precision(verdicts, starts, label_counts, rules.protocol.recall_levels, team)
        ranking = Ranking(verdicts, sorted_scores, starts, label_counts, in_range)
        return Report(classes, levels, ap, recall, _by_given_rows(taken, found, true), ranking)

    report = report_of(is_ignored, None)
    if rules.area_ranges:
        areas, true_areas = Areas(found.boxes), Areas(true.boxes, stated)
        for name, ends in rules.area_ranges.items():
            report.by_area[name] = report_of(is_ignored | true_areas.are_outside(*ends), areas.are_outside(*ends))
    return report


def _counts(class_of: Array, is_left_out: Array, class_count: int) -> Array:
    counted = class_of.compress(~is_left_out) if is_left_out.any() else class_of
    return np.bincount(counted, minlength=class_count).astype(np.int64, copy=False)


def _by_given_rows(taken: Array, found: Side, true: Side) -> Array:
    if true.rows is not None:
        taken = np.append(true.rows, -1)[taken]
    if found.rows is None:
        return taken
    padded = np.full((found.given_count, taken.shape[1]), -1, np.int64)
    padded[found.rows] = taken
    return padded
