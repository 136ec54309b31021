"""The detections and the ground truth of a LiDAR data set, validated and without padding."""

from typing import Any, Final, NamedTuple

import numpy as np

from fastgeom._drivers.common.boxes import Boxes
from fastgeom._drivers.common.team import Team
from fastgeom._inputs.arrays import as_exact_array, as_real
from fastgeom._inputs.detections import as_scores, one_per_box, threshold_number
from fastgeom._inputs.kinds import spec_of
from fastgeom._inputs.truth import Side, as_images, check_some_in_common, check_true_sizes, without_padding
from fastgeom._runtime.threads import team_for
from fastgeom._shapes.reader import read_set
from fastgeom._typing import Array, ArrayLike, ZOrigin
from fastgeom.metrics._lidar.classes import Names, key_of
from fastgeom.metrics._turns import SMALLEST_SPLIT

#: The class of KITTI's unlabelled regions.
REGION: Final = "dontcare"


class Objects(NamedTuple):
    """The detections or the ground truth. Classes are numbered by ``Names``."""

    side: Side
    frames: Array
    classes: Array

    @property
    def boxes(self) -> Boxes:
        return self.side.boxes

    def numbers(self, name: str, value: ArrayLike) -> Array:
        """Read an argument that has a number for each box."""
        given = self.side.select(one_per_box(name, as_real(name, value), self.side.given_count))
        if len(missing := np.flatnonzero(np.isnan(given))):
            raise ValueError(f"{name} must not be NaN, but row {self.side.given_rows(missing)[0]} is")
        return given


class Scene(NamedTuple):
    found: Objects
    scores: Array
    true: Objects
    team: Team


def read_scene(
    names: Names,
    boxes: ArrayLike,
    scores: ArrayLike,
    truth: ArrayLike,
    images: ArrayLike | None,
    labels: ArrayLike | None,
    truth_images: ArrayLike | None,
    truth_labels: ArrayLike | None,
    z_origin: ZOrigin,
    threads: int | None,
) -> Scene:
    spec = spec_of("metrics", "3d", z_origin=z_origin)
    detections, labelled = read_set("boxes", boxes, spec), read_set("truth", truth, spec)
    as_scores(scores, len(detections))
    found, true = without_padding(detections, scores), without_padding(labelled)
    classes = names.numbered("labels", labels, found.given_count, found.rows)
    has_regions = REGION in names.numbers and truth_labels is not None
    true = _with_regions(true, labelled, truth_labels) if has_regions else true
    true_classes = names.numbered("truth_labels", truth_labels, true.given_count, true.rows)
    if has_regions:  # KITTI's files give them a size of -1
        rows = labelled.rows.copy()
        rows[true.given_rows(np.flatnonzero(true_classes == names.numbers[REGION]))] = 0
        labelled = labelled.with_rows(rows)
    check_true_sizes(labelled)
    frames, count = as_images(found, images, true, truth_images), len(found.boxes)
    check_some_in_common("images", frames, found, images, true, truth_images)
    return Scene(
        Objects(found, frames[:count], classes),
        found.select(as_real("scores", scores).reshape(-1)),
        Objects(true, frames[count:], true_classes),
        team_for(threads, len(frames) >= SMALLEST_SPLIT),
    )


def _with_regions(true: Side, given: Boxes, labels: Any) -> Side:
    """Restore DontCare regions whose 3D box is all zeros, which would otherwise be dropped as padding."""
    if true.rows is None:
        return true
    names = one_per_box("truth_labels", as_exact_array("truth_labels", labels), len(given)).tolist()
    rows = np.union1d(true.rows, np.flatnonzero([key_of(name) == REGION for name in names]))
    return Side(given[rows], rows, len(given))


def iou_threshold(name: str, value: Any) -> float:
    if not 0 < (threshold := threshold_number(name, value)) <= 1:
        raise ValueError(f"{name} must lie in (0, 1], got {threshold}")
    return threshold


def rising_distances(name: str, value: ArrayLike) -> list[float]:
    given = as_real(name, value).astype(float)
    if given.ndim > 1 or not (np.diff(given.reshape(-1), prepend=0) > 0).all():
        raise ValueError(f"{name} must be positive distances in ascending order, got {value!r}")
    return [float(one) for one in given.reshape(-1)]
