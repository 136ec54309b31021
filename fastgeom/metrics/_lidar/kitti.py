"""KITTI's AP in the image, in bird's-eye view and in 3D, and its orientation similarity."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Final, NamedTuple

import numpy as np

from fastgeom._drivers.common.boxes import Boxes
from fastgeom._drivers.scoring.candidates import Candidates
from fastgeom._drivers.scoring.matching import match
from fastgeom._inputs.detections import THRESHOLD_PADDING
from fastgeom._inputs.kinds import spec_of
from fastgeom._inputs.max_pairs import MAX_PAIRS, pair_limit
from fastgeom._kernels.enums import MatchRule
from fastgeom._pickling import public_in
from fastgeom._shapes.reader import read_set
from fastgeom._typing import Array, ArrayLike, ZOrigin
from fastgeom.metrics._lidar.classes import Names, Vocabulary, key_of, settings_by_class
from fastgeom.metrics._lidar.scene import REGION, Objects, Scene, iou_threshold, read_scene
from fastgeom.metrics._tables import aligned, flattened, with_reasons
from fastgeom.metrics._turns import Turns, candidates_of, turns_of

_KITTI: Final = Vocabulary(
    "KITTI",
    {"Car": 0.7, "Pedestrian": 0.5, "Cyclist": 0.5},
    ["Van", "Truck", "Person_sitting", "Tram", "Misc", "DontCare"],
    {"person": "Person_sitting"},  # as the tracking files write it
)
#: A match with the neighbouring class is ignored: neither a true nor a false positive.
_NEIGHBOURS: Final = {"car": "van", "pedestrian": "person_sitting"}
#: The minimum height in the image, and the maximum occlusion and truncation.
_DIFFICULTIES: Final = {"easy": (40, 0, 0.15), "moderate": (25, 1, 0.3), "hard": (25, 2, 0.5)}
_VIEWS: Final = "image", "bev", "3d"
_RECALLS: Final = 41


@public_in("fastgeom.metrics")
@dataclass(frozen=True, repr=False)
class KittiReport:
    """The result of :func:`evaluate_kitti`. ``print`` shows its table, in percent.

    Attributes
    ----------
    ap : dict
        ``ap[name][view][difficulty]``, from 0 to 1, at 40 recall points. A view is ``"image"``, ``"bev"``, ``"3d"`` or
        ``"aos"``. A difficulty is ``"easy"``, ``"moderate"`` or ``"hard"``; or ``"all"``, without truncation, occlusion
        or image boxes.
    ap11 : dict
        The same at 11 recall points, which KITTI used until 2019.
    thresholds : dict
        ``thresholds[name][view]``, the IoU that a match must exceed.
    absent : dict
        The metrics that could not be computed, each with the reason.
    """

    ap: dict[Any, dict[str, dict[str, float]]]
    ap11: dict[Any, dict[str, dict[str, float]]]
    thresholds: dict[Any, dict[str, float]]
    absent: dict[str, str]

    def as_dict(self) -> dict[str, float]:
        """Return a flat dict for logging, with keys such as ``"ap/Car/3d/moderate"`` or ``"ap11/Car/bev/easy"``."""
        return dict([*flattened("ap", self.ap), *flattened("ap11", self.ap11)])

    def __repr__(self) -> str:
        rows = []
        for name, by_view in self.ap.items():
            for view, ap in by_view.items():
                figures = [*ap.values(), *self.ap11[name][view].values()]
                threshold = self.thresholds[name]["image" if view == "aos" else view]
                rows.append([f"{name} {view}", f"{threshold:.2f}", *(f"{100 * one:.2f}" for one in figures)])
        header = ["", "IoU", *(f"{points} {difficulty}" for points in ("R40", "R11") for difficulty in ap)]
        return with_reasons(aligned([header, *rows]), self.absent)


class _Difficulty(NamedTuple):
    is_too_hard: Array  # for each ground-truth box
    is_too_small: Array  # for each detection


def evaluate_kitti(
    boxes: ArrayLike,
    scores: ArrayLike,
    truth: ArrayLike,
    *,
    images: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    truth_images: ArrayLike | None = None,
    truth_labels: ArrayLike | None = None,
    image_boxes: ArrayLike | None = None,
    truth_image_boxes: ArrayLike | None = None,
    truncation: ArrayLike | None = None,
    occlusion: ArrayLike | None = None,
    alphas: ArrayLike | None = None,
    truth_alphas: ArrayLike | None = None,
    classes: Sequence[Any] | None = None,
    thresholds: ArrayLike | Mapping[Any, ArrayLike] | None = None,
    z_origin: ZOrigin = "bottom",
    max_pairs: int = MAX_PAIRS,
    threads: int | None = None,
) -> KittiReport:
    """Compute KITTI's bird's-eye, 3D and image AP and its AOS, as OpenPCDet's evaluator does.

    A detection is ignored if it matches ground truth above the difficulty level, a van (for cars), or a sitting person
    (for pedestrians). KITTI samples at most one recall point per ground-truth box, so a class with fewer than 41 of
    them cannot reach an AP of 1.

    Parameters
    ----------
    boxes, scores, truth : array_like, shapes (N, 7), (N,) and (M, 7)
        The detections, their scores and the ground truth of the whole data set. Boxes are ``x, y, z, dx, dy, dz, yaw``
        in the vehicle's frame, in metres and radians. Rows of zeros are padding.
    images, truth_images : array_like, optional
        The frame id of each box, as a number or a string.
    labels, truth_labels : array_like
        Each box's class name, in any letter case. A ground-truth row named ``"DontCare"`` is a region of the image, as
        in the label files. Detections inside its image box are not false positives, for the image AP only.
    image_boxes, truth_image_boxes : array_like, shapes (N, 4) and (M, 4), optional
        ``x1, y1, x2, y2`` in pixels. The image AP and AOS need both. Their heights count towards the difficulty.
    truncation, occlusion : array_like, shape (M,), optional
        From 0 to 1, and from 0 to 3. With neither, and no image boxes, there is one difficulty.
    alphas, truth_alphas : array_like, shapes (N,) and (M,), optional
        The observation angles in radians, for AOS. By default they are computed as seen from the origin.
    classes : sequence, optional
        The default is the keys of ``thresholds``, or Car, Pedestrian and Cyclist.
    thresholds : float, or three, or a mapping from class to either, optional
        The IoU that a match must exceed. Three are for the image, the bird's-eye view and 3D. The default is 0.7 for
        cars, and 0.5 for the other two.
    z_origin : {"bottom", "center"}
        Whether the z of a box is its bottom face or its centre.
    max_pairs : int
        Raise if more pairs of one class than this pass their threshold.
    threads : int, optional
        Number of CPU threads. Defaults to OpenMP's current maximum.

    Examples
    --------
    >>> cars = [[10 * k, 0, 0, 4, 2, 1.5, 0] for k in range(1, 81)]
    >>> report = fastgeom.metrics.evaluate_kitti(cars[:40], np.linspace(1, 0.5, 40), cars, classes=["Car"])
    >>> report.ap["Car"]["3d"]
    {'all': 0.5}
    """
    limits = {
        name: _limits(name, one) for name, one in settings_by_class(_KITTI, classes, "thresholds", thresholds).items()
    }
    names, groups, max_pairs = (
        Names(_KITTI, list(limits)),
        (images, labels, truth_images, truth_labels),
        pair_limit(max_pairs),
    )
    scene = read_scene(names, boxes, scores, truth, *groups, z_origin, threads)
    found, true, from_above = scene.found, scene.true, spec_of("metrics", "3d", z_origin=z_origin, bev=True)
    flat, true_flat = (
        _image_boxes("image_boxes", image_boxes, found),
        _image_boxes("truth_image_boxes", truth_image_boxes, true),
    )
    if (flat is not None and true_flat is None) or (alphas is None) != (truth_alphas is None):
        raise ValueError("image_boxes needs truth_image_boxes, and alphas and truth_alphas must be given together")
    difficulties = _difficulties(scene, flat, true_flat, truncation, occlusion)
    views = {
        "bev": (Boxes(found.boxes.rows, from_above), Boxes(true.boxes.rows, from_above)),
        "3d": (found.boxes, true.boxes),
    }
    absent = (
        {"easy, moderate and hard": "they need truncation, occlusion or image boxes"} if "all" in difficulties else {}
    )
    if flat is None or true_flat is None:
        absent["image AP and AOS"] = "they need image_boxes and truth_image_boxes"
    else:
        views = {"image": (flat, true_flat)} | views
    angles = _alphas("alphas", alphas, found), _alphas("truth_alphas", truth_alphas, true)
    # A detection that is too small may take a ground-truth box, whatever its class.
    is_ever_small = np.any([one.is_too_small for one in difficulties.values()], 0)

    curves: dict[Any, dict[str, dict[str, Array]]] = {name: {} for name in limits}
    for number, (name, by_view) in enumerate(curves.items()):
        neighbour = names.numbers.get(_NEIGHBOURS.get(key_of(name)), number)
        rows = np.flatnonzero((true.classes == number) | (true.classes == neighbour))
        columns = np.flatnonzero((found.classes == number) | is_ever_small)[::-1]  # so that ties go to the first
        turns = turns_of(true.frames[rows], None, None, scene.team)
        for view, (detections, labelled) in views.items():
            limit = limits[name][view] * THRESHOLD_PADDING
            near = candidates_of(
                labelled[rows], turns, detections[columns], found.frames[columns], None, limit, max_pairs, scene.team
            )
            is_excused = np.zeros(len(columns), bool)
            if view == "image":
                regions = np.flatnonzero(true.classes == names.numbers[REGION])
                is_excused = _lie_in(
                    detections[columns], found.frames[columns], labelled[regions], true.frames[regions], limit, scene
                )
            contest = _ClassMatching(
                scene, near, turns, rows, columns, number, is_excused, angles if view == "image" else None
            )
            results = {level: contest.curves(one) for level, one in difficulties.items()}
            for place, figure in enumerate([view, "aos"] if view == "image" else [view]):
                by_view[figure] = {level: both[place] for level, both in results.items()}

    def means(points: slice) -> dict[Any, dict[str, dict[str, float]]]:
        return {
            name: {
                view: {level: float(one[points].mean()) for level, one in own[view].items()}
                for view in (*_VIEWS, "aos")
                if view in own
            }
            for name, own in curves.items()
        }

    return KittiReport(means(slice(1, None)), means(slice(None, None, 4)), limits, absent)


def _limits(name: Any, value: Any) -> dict[str, float]:
    if np.shape(value) not in ((), (3,)):
        raise ValueError(
            f"thresholds[{name!r}] must be one IoU, or three (image, bird's-eye view and 3D), got {value!r}"
        )
    return {
        view: iou_threshold(f"thresholds[{name!r}]", one)
        for view, one in zip(_VIEWS, np.broadcast_to(value, 3), strict=True)
    }


def _image_boxes(name: str, value: ArrayLike | None, objects: Objects) -> Boxes | None:
    if value is None:
        return None
    boxes = read_set(name, value, spec_of("metrics", "xyxy"))
    if len(boxes) != objects.side.given_count:
        raise ValueError(
            f"{name} must have shape ({objects.side.given_count}, 4), one for each box, got {boxes.rows.shape}"
        )
    return boxes if objects.side.rows is None else boxes[objects.side.rows]


def _alphas(name: str, value: ArrayLike | None, objects: Objects) -> Array:
    """Return the observation angles. Only differences matter, so the default omits KITTI's offset of pi / 2."""
    x, y, *_, yaw = objects.boxes.rows.astype(float).T
    return np.asarray(np.arctan2(y, x) - yaw if value is None else objects.numbers(name, value), float)


def _difficulties(
    scene: Scene, flat: Boxes | None, true_flat: Boxes | None, truncation: ArrayLike | None, occlusion: ArrayLike | None
) -> dict[str, _Difficulty]:
    count, true_count = len(scene.found.boxes), len(scene.true.boxes)
    if true_flat is None and truncation is None and occlusion is None:
        return {"all": _Difficulty(np.zeros(true_count, bool), np.zeros(count, bool))}
    heights, true_heights = (
        np.full(size, np.inf) if one is None else one.rows[:, 3] - one.rows[:, 1]
        for one, size in [(flat, count), (true_flat, true_count)]
    )
    occluded = 0 if occlusion is None else scene.true.numbers("occlusion", occlusion)
    truncated = 0 if truncation is None else scene.true.numbers("truncation", truncation)
    return {
        # The padding keeps a truncation of 0.15 or 0.3 within its limit in float32.
        name: _Difficulty(
            (true_heights <= height) | (occluded > max_occlusion) | (truncated > max_truncation * (1 + 1e-6)),
            np.abs(heights) < height,
        )
        for name, (height, max_occlusion, max_truncation) in _DIFFICULTIES.items()
    }


def _lie_in(boxes: Boxes, frames: Array, regions: Boxes, region_frames: Array, limit: float, scene: Scene) -> Array:
    """Return a mask of the boxes with more than ``limit`` of their area inside some region."""
    turns, are_crowds = turns_of(frames, None, None, scene.team), np.ones(len(regions), bool)
    rows = candidates_of(boxes, turns, regions, region_frames, are_crowds, limit, MAX_PAIRS, scene.team).pairs()[0]
    return np.bincount(rows, minlength=len(boxes)) > 0


class _ClassMatching:
    """The matching of one class in one view. Ground-truth boxes are the rows, and pick detections in row order."""

    def __init__(
        self,
        scene: Scene,
        near: Candidates,
        turns: Turns,
        rows: Array,
        columns: Array,
        number: int,
        is_excused: Array,
        angles: tuple[Array, Array] | None,
    ) -> None:
        self._near, self._places, self._team, self._rows, self._columns = near, turns.places, scene.team, rows, columns
        self._is_of_class, self._is_true_class = (
            scene.found.classes[columns] == number,
            scene.true.classes[rows] == number,
        )
        self._scores, self._is_excused, self._angles = scene.scores[columns].astype(float), is_excused, angles
        _, self._candidates, self._overlaps = near.pairs()

    def _taken(self, preferences: Array, is_withheld: Array) -> Array:
        """Return the detection that each ground-truth box matches, at each score cut-off."""
        self._near.prefer(preferences)
        limits, nothing = np.full((1, is_withheld.shape[1]), -np.inf), np.zeros(len(is_withheld), bool)
        return match(
            MatchRule.BEST_FREE, self._near, self._places, limits, nothing, None, None, self._team, is_withheld
        )[0]

    def curves(self, difficulty: _Difficulty) -> Array:
        """Return the best precision, and the best orientation similarity, from each of 41 recalls on."""
        is_small = difficulty.is_too_small[self._columns]
        counts, is_counted = (
            self._is_true_class & ~difficulty.is_too_hard[self._rows],
            np.append(self._is_of_class & ~is_small, False),
        )
        is_out = ~(self._is_of_class | is_small)[:, None]
        # Each ground-truth box first takes its best score. Those scores are the cut-offs.
        taken = self._taken(np.maximum(self._scores[self._candidates], -1e308), is_out.copy())[counts, 0]
        cutoffs = _cutoffs(np.sort(self._scores[taken[is_counted[taken]]])[::-1], int(counts.sum()))
        curves = np.zeros((2, _RECALLS))
        if not len(cutoffs):
            return curves
        # At each, it takes its best overlap, or else the first detection that is too small.
        taken = self._taken(self._overlaps * ~is_small[self._candidates], is_out | (self._scores[:, None] < cutoffs))
        is_right, can_be_wrong = is_counted[taken] & counts[:, None], is_counted & np.append(~self._is_excused, False)
        passing = np.sort(-self._scores[can_be_wrong[:-1]]).searchsorted(-cutoffs, "right")
        right = np.count_nonzero(is_right, 0)
        total = np.maximum(right + passing - np.count_nonzero(can_be_wrong[taken], 0), 1)
        curves[0, : len(cutoffs)] = right / total
        if self._angles is not None:
            found, true = np.exp(1j * self._angles[0][self._columns]), np.exp(1j * self._angles[1][self._rows])
            cosines = found.real[taken] * true.real[:, None] + found.imag[taken] * true.imag[:, None]
            curves[1, : len(cutoffs)] = (right + cosines.sum(0, where=is_right)) / 2 / total
        return np.maximum.accumulate(curves[:, ::-1], 1)[:, ::-1]


def _cutoffs(falling_scores: Array, true_count: int) -> Array:
    """Return the score cut-offs: for each recall point, the next score nearest to it, and always the last score."""
    places: list[int] = []
    place, last, recall = 0, len(falling_scores) - 1, 0.0
    while place <= last:
        place = min(max(place, int(recall * true_count) - 3), last)
        while place < last and (place + 2) / true_count - recall < recall - (place + 1) / true_count:
            place += 1
        places.append(place)
        place, recall = place + 1, recall + 1 / (_RECALLS - 1)
    return falling_scores[places]
