"""nuScenes' mAP, true-positive errors and detection score."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Final

import numpy as np

from fastgeom._drivers.common.boxes import Boxes
from fastgeom._drivers.common.ordering import falling_keys, sorted_rows
from fastgeom._drivers.scoring.matching import match
from fastgeom._inputs.arrays import as_exact_array, as_real
from fastgeom._inputs.detections import one_per_box, threshold_number
from fastgeom._inputs.kinds import spec_of
from fastgeom._inputs.labels import dense_codes
from fastgeom._inputs.max_pairs import MAX_PAIRS, pair_limit
from fastgeom._inputs.options import integer
from fastgeom._kernels.enums import MatchRule
from fastgeom._pickling import public_in
from fastgeom._typing import Array, ArrayLike, ZOrigin
from fastgeom.metrics._lidar.classes import Names, Vocabulary, key_of, settings_by_class
from fastgeom.metrics._lidar.scene import Objects, Scene, read_scene, rising_distances
from fastgeom.metrics._tables import aligned, flattened, with_reasons
from fastgeom.metrics._turns import candidates_of, turns_of

_NUSCENES: Final = Vocabulary(
    "nuScenes",
    dict.fromkeys(["car", "truck", "bus", "trailer", "construction_vehicle"], 50)
    | dict.fromkeys(["pedestrian", "motorcycle", "bicycle"], 40)
    | dict.fromkeys(["traffic_cone", "barrier"], 30),
    [
        *(f"human.pedestrian.{one}" for one in ("personal_mobility", "stroller", "wheelchair")),
        *(f"movable_object.{one}" for one in ("debris", "pushable_pullable")),
        *(f"vehicle.emergency.{one}" for one in ("ambulance", "police")),
        "animal",
        "static_object.bicycle_rack",
        "ignore",  # OpenPCDet's name for all of those
    ],
    {f"vehicle.{name}": name for name in ("bicycle", "car", "motorcycle", "trailer", "truck")}
    | {f"human.pedestrian.{one}": "pedestrian" for one in ("adult", "child", "construction_worker", "police_officer")}
    | {"vehicle.bus.bendy": "bus", "vehicle.bus.rigid": "bus", "vehicle.construction": "construction_vehicle"}
    | {"movable_object.barrier": "barrier", "movable_object.trafficcone": "traffic_cone"},
)
_ERRORS: Final = {"translation": "ATE", "scale": "ASE", "orientation": "AOE", "velocity": "AVE", "attribute": "AAE"}
_UNDEFINED: Final = {"traffic_cone": ("orientation", "velocity", "attribute"), "barrier": ("velocity", "attribute")}
_RECALLS: Final = np.linspace(0, 1, 101)
_FIRST_RECALL, _MIN_PRECISION = 11, 0.1  # the curve counts above a recall and a precision of 0.1
_AP_WEIGHT: Final = 5


@public_in("fastgeom.metrics")
@dataclass(frozen=True, repr=False)
class NuScenesReport:
    """The result of :func:`evaluate_nuscenes`. ``print`` shows its table.

    Attributes
    ----------
    mean_ap : float
        Over the classes and the distances. As in the devkit, a class with no ground-truth box counts as 0.
    nds : float or None
        The nuScenes detection score. It needs all five errors.
    ap : dict
        ``ap[name][distance]``.
    errors : dict
        ``errors[name][error]``, for ``"translation"``, ``"scale"``, ``"orientation"``, ``"velocity"`` and
        ``"attribute"``. A cone lacks the last three, and a barrier the last two.
    mean_errors : dict
        Each error's mean over the classes that have it.
    absent : dict
        The metrics that could not be computed, each with the reason.
    """

    mean_ap: float
    nds: float | None
    ap: dict[Any, dict[float, float]]
    errors: dict[Any, dict[str, float]]
    mean_errors: dict[str, float]
    absent: dict[str, str]

    def as_dict(self) -> dict[str, float]:
        """Return a flat dict for logging, with keys such as ``"ap/car/0.5"`` or ``"errors/car/scale"``."""
        names = "mean_ap", "nds", "mean_errors", "ap", "errors"
        return {
            key: value for name in names for key, value in flattened(name, getattr(self, name)) if value is not None
        }

    def __repr__(self) -> str:
        means = {
            "mAP": self.mean_ap,
            **{f"m{_ERRORS[name]}": one for name, one in self.mean_errors.items()},
            "NDS": self.nds,
        }
        rows = [["Object Class", "AP", *map(_ERRORS.__getitem__, self.mean_errors)]]
        for name, errors in self.errors.items():
            cells = [f"{errors[one]:.3f}" if one in errors else "-" for one in self.mean_errors]
            rows.append([str(name), f"{np.mean(list(self.ap[name].values())):.3f}", *cells])
        lines = [f"{name}: {value:.4f}" for name, value in means.items() if value is not None]
        return with_reasons([*lines, "", *aligned(rows)], self.absent)


def evaluate_nuscenes(
    boxes: ArrayLike,
    scores: ArrayLike,
    truth: ArrayLike,
    *,
    images: ArrayLike | None = None,
    labels: ArrayLike | None = None,
    truth_images: ArrayLike | None = None,
    truth_labels: ArrayLike | None = None,
    velocities: ArrayLike | None = None,
    attributes: ArrayLike | None = None,
    truth_velocities: ArrayLike | None = None,
    truth_attributes: ArrayLike | None = None,
    truth_points: ArrayLike | None = None,
    classes: Sequence[Any] | None = None,
    ranges: float | Mapping[Any, float] | None = None,
    thresholds: ArrayLike = (0.5, 1, 2, 4),
    error_threshold: float = 2,
    max_detections: int | None = 500,
    z_origin: ZOrigin = "bottom",
    max_pairs: int = MAX_PAIRS,
    threads: int | None = None,
) -> NuScenesReport:
    """Compute nuScenes' mAP, its five true-positive errors and the detection score NDS, as its devkit does.

    By descending score, each detection is matched to the unmatched ground-truth box of its frame and class whose centre
    is nearest in the ground plane. For equal scores, the later row goes first.

    Parameters
    ----------
    boxes, scores, truth : array_like, shapes (N, 7), (N,) and (M, 7)
        The detections, their scores and the ground truth of the whole data set. Boxes are ``x, y, z, dx, dy, dz, yaw``
        in the vehicle's frame, in metres and radians. Rows of zeros are padding.
    images, truth_images : array_like, optional
        The frame id of each box, as a number or a string.
    labels, truth_labels : array_like
        Each box's class name, in any letter case. The data set's categories, such as ``"vehicle.car"``, work too.
    velocities, truth_velocities : array_like, shapes (N, 2) and (M, 2), optional
        Along x and y. NaN means unknown.
    attributes, truth_attributes : array_like, shapes (N,) and (M,), optional
        Names, or numbers. An empty name, None, NaN or a negative number means none.
    truth_points : array_like, shape (M,), optional
        The number of LiDAR and radar points in each ground-truth box. A box with none is dropped.
    classes : sequence, optional
        The default is the keys of ``ranges``, or nuScenes' ten classes.
    ranges : float, or a mapping from class to float, optional
        Only evaluate boxes closer than this to the origin in the ground plane, in metres. The default is 30 to 50, by
        class.
    thresholds : array_like
        The centre distances below which a detection matches, in metres and in ascending order.
    error_threshold : float
        The centre distance threshold at which the true-positive errors are measured.
    max_detections : int or None
        Raise if a frame has more detections, as the devkit does.
    z_origin : {"bottom", "center"}
        Whether the z of a box is its bottom face or its centre. No metric depends on it.
    max_pairs : int
        Raise if more pairs of one class than this lie near each other.
    threads : int, optional
        Number of CPU threads. Defaults to OpenMP's current maximum.

    Examples
    --------
    >>> cars = np.array([[10, 0, 0, 4, 2, 1.5, 0]])
    >>> report = fastgeom.metrics.evaluate_nuscenes(cars + [0.7, 0, 0, 0, 0, 0, 0], [0.9], cars, classes=["car"])
    >>> round(report.mean_ap, 3), round(report.errors["car"]["translation"], 3), report.nds
    (0.75, 0.7, None)
    """
    settings, max_pairs = settings_by_class(_NUSCENES, classes, "ranges", ranges), pair_limit(max_pairs)
    reaches = [
        rising_distances(f"ranges[{name!r}]", threshold_number("ranges", one))[0] for name, one in settings.items()
    ]
    distances = rising_distances("thresholds", thresholds)
    limits = [*distances, *rising_distances("error_threshold", threshold_number("error_threshold", error_threshold))]
    if not distances or math.inf in limits:
        raise ValueError(
            "thresholds and error_threshold must be one or more finite distances, "
            f"got {thresholds!r} and {error_threshold!r}"
        )
    groups = images, labels, truth_images, truth_labels
    scene = read_scene(Names(_NUSCENES, list(settings)), boxes, scores, truth, *groups, z_origin, threads)
    _check_frames(scene.found.frames, max_detections)
    has_points = True if truth_points is None else scene.true.numbers("truth_points", truth_points) != 0
    extras: dict[str, tuple[Array | None, Array | None]] = {
        "velocity": (
            _velocities("velocities", velocities, scene.found),
            _velocities("truth_velocities", truth_velocities, scene.true),
        ),
        "attribute": (
            _attributes("attributes", attributes, scene.found),
            _attributes("truth_attributes", truth_attributes, scene.true),
        ),
    }
    given = {name: (one, other) for name, (one, other) in extras.items() if one is not None and other is not None}

    ap, errors = {}, {}
    for number, (name, reach) in enumerate(zip(settings, reaches, strict=True)):
        rows, columns = _within(scene.found, number, reach, True), _within(scene.true, number, reach, has_points)
        rows, taken = _matches(scene, rows, columns, limits, max_pairs)
        ranked, hits = scene.scores[rows].astype(float), [np.flatnonzero(one >= 0) for one in taken.T]
        ap[name] = {
            one: _average_precision(own, len(rows), len(columns)) for one, own in zip(distances, hits, strict=False)
        }
        each = _errors_of_pairs(scene, rows[hits[-1]], taken[hits[-1], -1], given, key_of(name))
        errors[name] = {kind: _mean_error(one, hits[-1], ranked, len(columns)) for kind, one in each.items()}

    by_kind = {kind: [one[kind] for one in errors.values() if kind in one] for kind in _ERRORS}
    mean_errors = {kind: float(np.mean(values)) for kind, values in by_kind.items() if values}
    mean_ap, needs = (
        float(np.mean([list(one.values()) for one in ap.values()])),
        {"velocity": "velocities", "attribute": "attributes"},
    )
    absent = {
        _ERRORS[kind]: f"it needs {needs[kind]} and truth_{needs[kind]}"
        if kind in extras.keys() - given
        else "no class has it"
        for kind in _ERRORS
        if kind not in mean_errors
    }
    if absent:
        return NuScenesReport(
            mean_ap, None, ap, errors, mean_errors, absent | {"NDS": f"it needs {' and '.join(absent)}"}
        )
    nds = (_AP_WEIGHT * mean_ap + sum(max(1 - one, 0) for one in mean_errors.values())) / (_AP_WEIGHT + len(_ERRORS))
    return NuScenesReport(mean_ap, nds, ap, errors, mean_errors, absent)


def _check_frames(frames: Array, max_detections: int | None) -> None:
    limit = math.inf if max_detections is None else integer("max_detections", max_detections, 0)
    if (fullest := np.bincount(dense_codes(frames)[0]).max(initial=0)) > limit:
        raise ValueError(
            f"nuScenes allows {limit} detections per frame, but one has {fullest}; keep each frame's best, "
            "pass images, or pass max_detections=None"
        )


def _velocities(name: str, value: ArrayLike | None, objects: Objects) -> Array | None:
    if value is None:
        return None
    given, count = as_real(name, value), objects.side.given_count
    if given.shape != (count, 2) and (count or given.size):
        raise ValueError(f"{name} must have shape ({count}, 2), along x and y, got {given.shape}")
    return objects.side.select(given.reshape(count, 2))


def _attributes(name: str, value: ArrayLike | None, objects: Objects) -> Array | None:
    if value is None:
        return None
    return objects.side.select(one_per_box(name, as_exact_array(name, value), objects.side.given_count))


def _within(objects: Objects, number: int, reach: float, is_kept: Array | bool) -> Array:
    rows = np.flatnonzero((objects.classes == number) & is_kept)
    x, y = (objects.boxes.rows[rows, axis].astype(float) for axis in (0, 1))
    return np.compress(np.sqrt(x * x + y * y) < reach, rows)


def _matches(scene: Scene, rows: Array, columns: Array, limits: list[float], max_pairs: int) -> tuple[Array, Array]:
    """Return the detections by descending score, and the ground-truth box that each takes at each limit, or -1."""
    # In reverse, the later of equal scores goes first, and the earlier of equally near boxes is taken.
    team, rows, columns = scene.team, rows[::-1], columns[::-1]
    order = sorted_rows(falling_keys(scene.scores[rows]), None, team)
    centres = scene.found.boxes.rows[rows, :2].astype(float), scene.true.boxes.rows[columns, :2].astype(float)
    half, spec = 0.501 * max(limits), spec_of("metrics", "xyxy")
    # These squares overlap wherever the centres are near enough.
    found, true = (Boxes(np.hstack([one - half, one + half]), spec) for one in centres)
    turns = turns_of(scene.found.frames[rows], order, None, team)
    near = candidates_of(found, turns, true, scene.true.frames[columns], None, 0, max_pairs, team)
    first, second, _ = near.pairs()
    near.prefer(-np.linalg.norm(centres[0][first] - centres[1][second], axis=1))
    nothing = np.zeros(len(columns), bool)
    taken, _ = match(MatchRule.BEST_FREE, near, turns.places, -np.array([limits]), nothing, None, None, team)
    return rows[order], np.append(columns, -1)[taken.take(order, 0)]


def _at_recalls(hits: Array, count: int, true_count: int) -> tuple[Array, Array, Array]:
    """Return the places in the ranking that an interpolation can read, and the hits and the recall up to each."""
    places = np.unique(np.concatenate([hits, np.maximum(hits - 1, 0), [count - 1]]))
    right = hits.searchsorted(places, "right")
    return places, right, right / true_count


def _average_precision(hits: Array, count: int, true_count: int) -> float:
    if not len(hits):
        return 0.0
    places, right, recalls = _at_recalls(hits, count, true_count)
    precisions = np.interp(_RECALLS, recalls, right / (places + 1), right=0)[_FIRST_RECALL:]
    return min(float(np.maximum(precisions - _MIN_PRECISION, 0).mean()) / (1 - _MIN_PRECISION), 1.0)


def _errors_of_pairs(
    scene: Scene, rows: Array, columns: Array, extras: dict[str, tuple[Array, Array]], name: Any
) -> dict[str, Array]:
    found, true = scene.found.boxes.rows[rows].astype(float), scene.true.boxes.rows[columns].astype(float)
    sizes, period = (found[:, 3:6].clip(0), true[:, 3:6]), math.pi if name == "barrier" else 2 * math.pi
    shared = np.minimum(*sizes).prod(1)
    errors = {
        "translation": np.linalg.norm(found[:, :2] - true[:, :2], axis=1),
        "scale": 1 - shared / np.where(shared > 0, sizes[0].prod(1) + sizes[1].prod(1) - shared, 1),
        "orientation": np.abs((true[:, 6] - found[:, 6] + period / 2) % period - period / 2),
    }
    if "velocity" in extras:
        errors["velocity"] = np.linalg.norm(
            extras["velocity"][0][rows].astype(float) - extras["velocity"][1][columns], axis=1
        )
    if "attribute" in extras:
        errors["attribute"] = _attribute_errors(
            extras["attribute"][0][rows].tolist(), extras["attribute"][1][columns].tolist()
        )
    return {kind: values for kind, values in errors.items() if kind not in _UNDEFINED.get(name, ())}


def _attribute_errors(found: list[Any], true: list[Any]) -> Array:
    def error(one: Any, right: Any) -> float:
        one, right = (
            key if isinstance(key, str) or (key is not None and key >= 0) else ""
            for key in (key_of(one), key_of(right))
        )
        if "" not in (one, right) and isinstance(one, str) != isinstance(right, str):
            raise TypeError(
                f"attributes and truth_attributes must both be names, or both numbers, got {one!r} and {right!r}"
            )
        return math.nan if right == "" else float(one != right)

    errors = {pair: error(*pair) for pair in set(zip(found, true, strict=True))}
    return np.array([errors[pair] for pair in zip(found, true, strict=True)])


def _mean_error(errors: Array, hits: Array, scores: Array, true_count: int) -> float:
    """Average the running mean of the errors over the recalls that were reached, reading it at each one's score."""
    is_known = ~np.isnan(errors)
    if not is_known.any():
        return 1.0
    places, _, recalls = _at_recalls(hits, len(scores), true_count)
    cutoffs = np.interp(_RECALLS, recalls, scores[places], right=0)
    reached = np.trim_zeros(cutoffs, "b")[_FIRST_RECALL:]
    running = np.nancumsum(errors) / np.maximum(is_known.cumsum(), 1)
    return float(np.interp(reached, scores[hits][::-1], running[::-1]).mean()) if len(reached) else 1.0
