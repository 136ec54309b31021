"""The Waymo Open Dataset's AP and APH."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Final

import numpy as np

from fastgeom._drivers.common.ordering import sorted_rows
from fastgeom._drivers.scoring.assignment import assign
from fastgeom._inputs.detections import THRESHOLD_PADDING
from fastgeom._inputs.max_pairs import MAX_PAIRS, pair_limit
from fastgeom._inputs.truth import as_marks
from fastgeom._pickling import public_in
from fastgeom._typing import Array, ArrayLike, ZOrigin
from fastgeom.metrics._lidar.classes import Names, Vocabulary, key_of, settings_by_class
from fastgeom.metrics._lidar.scene import Objects, Scene, iou_threshold, read_scene, rising_distances
from fastgeom.metrics._tables import aligned, flattened, with_reasons
from fastgeom.metrics._turns import candidates_of, turns_of

_CLASSES: Final = {"vehicle": 0.7, "pedestrian": 0.5, "sign": 0.5, "cyclist": 0.5}
_WAYMO: Final = Vocabulary("Waymo", _CLASSES, ["unknown"], {f"type_{name}": name for name in [*_CLASSES, "unknown"]})
_CUTOFFS: Final = (np.arange(101) * 0.01).astype(np.float32)
_RECALL_STEP: Final = np.float32(0.05)
_FEW_POINTS: Final = 5  # a box with no more is of level 2
_MAX_RANGES: Final = 100


@public_in("fastgeom.metrics")
@dataclass(frozen=True, repr=False)
class WaymoReport:
    """The result of :func:`evaluate_waymo`. ``print`` shows its table.

    Attributes
    ----------
    ap, aph : dict
        ``ap[name][level]``, for the levels 1 and 2. APH weights each match by the accuracy of its heading.
    ap_by_range, aph_by_range : dict
        ``ap_by_range[name]["30-50"][level]``.
    mean_ap, mean_aph : dict
        By level, over the classes. As on Waymo's leaderboard, signs are left out, unless there is no other class.
    absent : dict
        The metrics that could not be computed, each with the reason.
    """

    ap: dict[Any, dict[int, float]]
    aph: dict[Any, dict[int, float]]
    ap_by_range: dict[Any, dict[str, dict[int, float]]]
    aph_by_range: dict[Any, dict[str, dict[int, float]]]
    mean_ap: dict[int, float]
    mean_aph: dict[int, float]
    absent: dict[str, str]

    def as_dict(self) -> dict[str, float]:
        """Return a flat dict for logging, with keys such as ``"aph/vehicle/2"`` or ``"ap/vehicle/30-50/1"``."""
        parts = {"mean_ap": [self.mean_ap], "mean_aph": [self.mean_aph]}
        parts |= {"ap": [self.ap, self.ap_by_range], "aph": [self.aph, self.aph_by_range]}  # type: ignore[list-item]
        return {key: value for name, tables in parts.items() for one in tables for key, value in flattened(name, one)}

    def __repr__(self) -> str:
        rows = [(str(name), self.ap[name], self.aph[name]) for name in self.ap] + [
            ("mean", self.mean_ap, self.mean_aph)
        ]
        for name, by_range in self.ap_by_range.items():
            rows += [(f"{name} {span} m", ap, self.aph_by_range[name][span]) for span, ap in by_range.items()]
        header = ["", *(f"{figure} L{level}" for level in self.mean_ap for figure in ("mAP", "mAPH"))]
        cells = [[name, *(f"{one[level]:.4f}" for level in ap for one in (ap, aph))] for name, ap, aph in rows]
        return with_reasons(aligned([header, *cells]), self.absent)


def evaluate_waymo(
    boxes: ArrayLike,
    scores: ArrayLike,
    truth: ArrayLike,
    *,
    images: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    truth_images: ArrayLike | None = None,
    truth_labels: ArrayLike | None = None,
    truth_points: ArrayLike | None = None,
    truth_levels: ArrayLike | None = None,
    in_no_label_zone: ArrayLike | None = None,
    classes: Sequence[Any] | None = None,
    thresholds: float | Mapping[Any, float] | None = None,
    ranges: ArrayLike = (30, 50),
    z_origin: ZOrigin = "bottom",
    max_pairs: int = MAX_PAIRS,
    threads: int | None = None,
) -> WaymoReport:
    """Compute the Waymo Open Dataset's 3D AP and APH, as the official tool does.

    At each of 101 score cut-offs, the detections of a frame and class are matched to the ground truth so as to maximise
    the total IoU.

    Parameters
    ----------
    boxes, scores, truth : array_like, shapes (N, 7), (N,) and (M, 7)
        The detections, their scores and the ground truth of the whole data set. Boxes are ``x, y, z, dx, dy, dz, yaw``
        in the vehicle's frame, in metres and radians. The scores are from 0 to 1. Rows of zeros are padding.
    images, truth_images : array_like, optional
        The frame id of each box, as a number or a string.
    labels, truth_labels : array_like
        Each box's class name, in any letter case.
    truth_points : array_like, shape (M,), optional
        The number of LiDAR points in each ground-truth box. A box with none is dropped, and one with up to five is
        level 2.
    truth_levels : array_like, shape (M,), optional
        The labelled difficulty, 1 or 2. Where it is 0, ``truth_points`` decides. With neither argument, there is only
        level 2, which includes every box.
    in_no_label_zone : array_like of bool, shape (N,), optional
        True for detections in a no-label zone, which are not counted as false positives.
    classes : sequence, optional
        The default is the keys of ``thresholds``, or vehicle, pedestrian, sign and cyclist.
    thresholds : float, or a mapping from class to float, optional
        The minimum IoU of a match. The default is 0.7 for vehicles, and 0.5 for the other three.
    ranges : array_like
        The boundaries of the breakdown by range, in metres from the origin.
    z_origin : {"bottom", "center"}
        Whether the z of a box is its bottom face or its centre. Waymo's own boxes have it at the **centre**.
    max_pairs : int
        Raise if more pairs of one class than this pass their threshold.
    threads : int, optional
        Number of CPU threads. Defaults to OpenMP's current maximum.

    Examples
    --------
    >>> cars = [[10, 0, 0, 4, 2, 1.5, 0], [40, 5, 0, 4, 2, 1.5, 0]]
    >>> report = fastgeom.metrics.evaluate_waymo(cars[:1], [0.9], cars, classes=["vehicle"], truth_points=[80, 3])
    >>> {level: round(ap, 4) for level, ap in report.ap["vehicle"].items()}
    {1: 1.0, 2: 0.5}
    """
    settings = settings_by_class(_WAYMO, classes, "thresholds", thresholds)
    limits = [iou_threshold(f"thresholds[{name!r}]", one) / THRESHOLD_PADDING for name, one in settings.items()]
    edges, max_pairs = rising_distances("ranges", ranges), pair_limit(max_pairs)
    if len(edges) > _MAX_RANGES:
        raise ValueError(f"ranges must have at most {_MAX_RANGES} distances, got {len(edges)}")
    groups = images, labels, truth_images, truth_labels
    scene = read_scene(Names(_WAYMO, list(settings)), boxes, scores, truth, *groups, z_origin, threads)
    if not 0 <= scene.scores.min(initial=0) <= scene.scores.max(initial=0) <= 1:
        raise ValueError(
            f"scores must lie from 0 to 1, as Waymo's cut-offs do, got {scene.scores.min()} to {scene.scores.max()}; "
            "apply a sigmoid to logits"
        )
    levels = _levels(scene.true, truth_points, truth_levels)
    is_excused = as_marks("in_no_label_zone", in_no_label_zone, scene.found.side)
    options = levels, is_excused, edges, z_origin, max_pairs
    figures = np.array([_of_class(scene, number, limit, *options) for number, limit in enumerate(limits)])

    has_levels = truth_points is not None or truth_levels is not None
    spans = [f"{near:g}-{far:g}" for near, far in itertools.pairwise([0, *edges, math.inf])]
    is_in_mean = [key_of(name) != "sign" or len(settings) == 1 for name in settings]

    def by_level(both: Array) -> dict[int, float]:
        return {level: float(both[level - 1]) for level in ((1, 2) if has_levels else (2,))}

    by_class = [dict(zip(settings, one, strict=True)) for one in figures.transpose(3, 0, 1, 2)]
    ap, aph = ({name: by_level(one[0]) for name, one in table.items()} for table in by_class)
    ap_by_range, aph_by_range = (
        {name: dict(zip(spans, map(by_level, one[1:]), strict=True)) for name, one in table.items()}
        for table in by_class
    )
    mean_ap, mean_aph = map(by_level, figures[is_in_mean, 0].mean(0).T)
    absent = {} if has_levels else {"level 1": "it needs truth_points or truth_levels"}
    return WaymoReport(ap, aph, ap_by_range, aph_by_range, mean_ap, mean_aph, absent)


def _levels(true: Objects, points: ArrayLike | None, labelled: ArrayLike | None) -> Array:
    """Return 1 or 2 for each ground-truth box, or 0 if it is left out."""
    levels = np.zeros(len(true.boxes)) if labelled is None else true.numbers("truth_levels", labelled)
    if (is_wrong := ~np.isin(levels, (0, 1, 2))).any():
        raise ValueError(f"truth_levels must be 0, 1 or 2, got {levels[is_wrong][0]:g}")
    counts = np.inf if points is None else true.numbers("truth_points", points)
    return (np.where(levels > 0, levels, 1 + (counts <= _FEW_POINTS)) * (counts > 0)).astype(np.int8)


def _range_numbers(rows: Array, edges: list[float], z_origin: ZOrigin) -> Array:
    squares = np.square(rows[:, 2] + rows[:, 5].astype(float) / 2 if z_origin == "bottom" else rows[:, 2], dtype=float)
    for axis in (0, 1):
        squares += np.square(rows[:, axis], dtype=float)
    return sum((squares >= edge**2 for edge in edges), np.zeros(len(rows), np.int8))


def _of_class(
    scene: Scene,
    number: int,
    limit: float,
    levels: Array,
    is_excused: Array,
    edges: list[float],
    z_origin: ZOrigin,
    max_pairs: int,
) -> Array:
    """Return AP and APH at both levels: over all distances, and then in each range."""
    rows, columns = (
        np.flatnonzero(scene.found.classes == number),
        np.flatnonzero((scene.true.classes == number) & (levels > 0)),
    )
    found, true, is_easy = scene.found.boxes[rows], scene.true.boxes[columns], levels[columns] == 1
    # The first cut-off, from the top, that each detection passes.
    entries = len(_CUTOFFS) - _CUTOFFS.searchsorted(scene.scores[rows].astype(np.float32), "right")
    turns = turns_of(scene.found.frames[rows], sorted_rows(entries, None, scene.team), None, scene.team)
    near = candidates_of(found, turns, true, scene.true.frames[columns], None, limit, max_pairs, scene.team)
    headings = [one.rows[:, 6].astype(float) for one in (found, true)]
    spans, true_spans = (_range_numbers(one.rows, edges, z_origin) for one in (found, true))
    entries, can_be_false = entries[turns.rows], np.append(~is_excused[rows][turns.rows], False)
    del rows, found, true

    def figures(by_range: bool) -> list[Any]:
        parts = (spans, true_spans) if by_range else (None, None)
        gained, dropped, heading_gains = assign(near, parts[0], parts[1], headings[0], headings[1], scene.team)
        count = 1 + len(edges) * by_range
        cells = entries + spans[turns.rows].astype(np.int64) * len(_CUTOFFS) if by_range else entries
        changes = gained >= 0, np.append(is_easy, False)[gained], can_be_false[dropped], heading_gains
        totals = [np.bincount(cells, one, count * len(_CUTOFFS)).reshape(count, -1).cumsum(1) for one in changes]
        sizes = [np.bincount(true_spans[chosen] * by_range, minlength=count) for chosen in (is_easy, slice(None))]
        return [
            # At level 1, a match with a harder box is still a true positive.
            [
                [_area(right, wrong, missed, credit) for credit in (right, heading)]
                for missed in (easy - right_easy, every - right)
            ]
            for right, right_easy, wrong, heading, easy, every in zip(*totals, *sizes, strict=True)
        ]

    return np.array(figures(False) + figures(True))


def _area(right: Array, wrong: Array, missed: Array, credit: Array) -> float:
    """The area under the curve, in the tool's float32. A gap in the recall is filled at the lower precision."""
    recalls = (right / np.maximum(right + missed, 1)).astype(np.float32)
    precisions = (credit / np.maximum(right + wrong, 1)).astype(np.float32)
    points: list[tuple[Any, Any]] = []
    best = np.float32(0)
    for recall in np.unique(np.append(recalls, np.float32(0)))[::-1]:
        while points and points[-1][0] - recall > _RECALL_STEP + np.float32(1e-6):
            points.append((points[-1][0] - _RECALL_STEP, best))
        best = max(best, precisions[recalls == recall].max()) if recall else best
        points.append((recall, best))
    area = np.float32(0)
    for (right_end, low), (left_end, high) in itertools.pairwise(points):
        area = np.float32(float(area) + 0.5 * float(right_end - left_end) * float(low + high))
    return min(float(area), 1.0)
