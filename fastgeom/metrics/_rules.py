"""The options of an evaluation, checked."""

from collections.abc import Mapping
from copy import copy
from typing import Any, Final, NamedTuple

import numpy as np

from fastgeom._inputs.arrays import as_array, as_real
from fastgeom._inputs.detections import THRESHOLD_PADDING, threshold_number
from fastgeom._inputs.labels import thresholds_of_labels
from fastgeom._inputs.max_pairs import pair_limit
from fastgeom._inputs.options import choice, integer
from fastgeom._kernels.enums import MatchRule
from fastgeom._typing import Array


class Protocol(NamedTuple):
    rule: MatchRule
    thresholds: Array
    #: Whether an IoU of exactly the threshold matches.
    is_inclusive: bool
    #: Each is computed as its own devkit does: the fourth of VOC's is a little over 0.3.
    recall_levels: Array
    #: For each image and class.
    max_detections: int | None = None
    #: Whether ties in score are broken by image first, and then by row.
    breaks_ties_by_image: bool = False


_PROTOCOLS: Final = {
    "voc07": Protocol(MatchRule.BEST_OF_ALL, np.array([0.5]), False, np.arange(0, 1.1, 0.1)),
    "voc12": Protocol(MatchRule.BEST_OF_ALL, np.array([0.5]), False, np.empty(0)),
    "coco": Protocol(MatchRule.BEST_FREE, np.arange(50, 100, 5) / 100, True, np.linspace(0, 1, 101), 100, True),
}


class Rules(NamedTuple):
    protocol: Protocol
    thresholds: list[float] | dict[Any, Any]
    max_detections: int | None
    area_ranges: dict[Any, tuple[float, float]]
    max_pairs: int

    def check_needs_no_labels(self) -> None:
        if isinstance(self.thresholds, dict):
            raise ValueError("thresholds is a mapping from class to threshold, so labels must be given")

    def default_threshold(self) -> float | None:
        factory = getattr(self.thresholds, "default_factory", None)
        return None if factory is None else threshold_number("the default of thresholds", factory())

    def thresholds_for(self, classes: list[Any]) -> Array:
        """Return the thresholds, with shape (T,), or (C, 1) if they are per class."""
        if isinstance(self.thresholds, list):
            return np.array(self.thresholds)
        given = thresholds_of_labels("thresholds", copy(self.thresholds), classes)  # a lookup may fill a defaultdict
        return np.array([_threshold(name, value, self.protocol) for name, value in given]).reshape(-1, 1)

    def limits(self, thresholds: Array) -> Array:
        """Return the values that an overlap must exceed to match."""
        return thresholds / THRESHOLD_PADDING if self.protocol.is_inclusive else thresholds * THRESHOLD_PADDING


def rules_of(protocol: str, thresholds: Any, max_detections: int | None, area_ranges: Any, max_pairs: int) -> Rules:
    if str(protocol) == "hmean":
        raise ValueError("protocol 'hmean' takes no scores, so it is a separate function: fastgeom.metrics.hmean")
    chosen = choice("protocol", protocol, _PROTOCOLS)
    return Rules(
        chosen,
        _thresholds(chosen.thresholds if thresholds is None else thresholds, chosen),
        chosen.max_detections if max_detections is None else integer("max_detections", max_detections, 0),
        _area_ranges({} if area_ranges is None else area_ranges),
        pair_limit(max_pairs),
    )


def _thresholds(value: Any, protocol: Protocol) -> list[float] | dict[Any, Any]:
    if isinstance(value, Mapping):
        by_class = copy(value) if isinstance(value, dict) else dict(value)
        by_class.update({key: _threshold(f"thresholds[{key!r}]", one, protocol) for key, one in value.items()})
        return by_class
    given = as_array("thresholds", value)
    if given.ndim > 1 or not given.size:
        raise ValueError(f"thresholds must be one number or a list of them, or a mapping, got shape {given.shape}")
    return [_threshold("thresholds", one, protocol) for one in given.reshape(-1)]


def _threshold(name: str, value: Any, protocol: Protocol) -> float:
    threshold = threshold_number(name, value)
    if not 0 <= threshold <= 1 or (protocol.is_inclusive and threshold == 0):
        raise ValueError(f"{name} must lie in {'(' if protocol.is_inclusive else '['}0, 1], got {threshold}")
    return threshold


def _area_ranges(value: Any) -> dict[Any, tuple[float, float]]:
    if not isinstance(value, Mapping):
        raise TypeError(f"area_ranges must map names to ranges, as {{'small': (0, 32**2)}} does, got {value!r}")
    ranges = {}
    for name, given in value.items():
        ends = as_real(f"area_ranges[{name!r}]", given)
        if ends.shape != (2,) or not ends[0] <= ends[1]:
            raise ValueError(f"area_ranges[{name!r}] must be a (min, max) pair of areas, got {given!r}")
        ranges[name] = float(ends[0]), float(ends[1])
    return ranges
