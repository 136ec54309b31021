"""Average precision, one image at a time."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Final, Literal

import numpy as np

from fastgeom._drivers.common.boxes import Boxes
from fastgeom._inputs.kinds import reading_of
from fastgeom._inputs.truth import marks_of, stated_areas, without_padding
from fastgeom._overlap.areas import areas_of
from fastgeom._pickling import public_in
from fastgeom._runtime.threads import team_size
from fastgeom._shapes.reader import read_set
from fastgeom._typing import Array, ArrayLike, Kind, ZOrigin
from fastgeom.metrics._evaluate import evaluate
from fastgeom.metrics._images import Image, kept_labels, kept_scores, kept_shapes, on_host, stacked
from fastgeom.metrics._report import Report
from fastgeom.metrics._rules import rules_of

_LABEL_TYPES: Final = {int: "numbers", str: "str", bytes: "bytes"}


@public_in("fastgeom.metrics")
class Evaluator:
    """Collect a validation loop's images, and then score them as :func:`evaluate` does their stacked arrays.

    It takes the options of :func:`evaluate` that hold for all images. It can be pickled.

    Examples
    --------
    >>> evaluator = fastgeom.metrics.Evaluator(protocol="voc12")
    >>> evaluator.update([[0, 0, 4, 2, 0.1]], [0.9], [[0, 0, 4, 2, 0]], labels=["car"], truth_labels=["car"])
    >>> evaluator.update([], [], [[5, 5, 4, 2, 0]], truth_labels=["car"])
    >>> evaluator.compute().mean_ap
    0.5
    """

    def __init__(
        self,
        *,
        protocol: Literal["voc07", "voc12", "coco"] = "voc07",
        kind: Kind = "rotated",
        thresholds: ArrayLike | Mapping[Any, float] | None = None,
        max_detections: int | None = None,
        area_ranges: Mapping[Any, tuple[float, float]] | None = None,
        clockwise: bool = True,
        z_origin: ZOrigin = "bottom",
        bev: bool = False,
        threads: int | None = None,
    ) -> None:
        self._rules = rules = rules_of(protocol, thresholds, max_detections, area_ranges)
        self._reading = reading_of("scoring", kind, clockwise, z_origin, bev)
        team_size(threads)  # only checks it
        self._options: dict[str, Any] = {
            "protocol": protocol,
            "kind": kind,
            "thresholds": rules.thresholds,
            "max_detections": rules.max_detections,
            "area_ranges": rules.area_ranges,
            "clockwise": bool(clockwise),
            "z_origin": z_origin,
            "bev": bool(bev),
        }
        self._threads = threads
        self._images: list[Image] = []
        self._label_type: type | None = None

    def update(
        self,
        boxes: ArrayLike,
        scores: ArrayLike,
        truth: ArrayLike,
        *,
        labels: ArrayLike | None = None,
        truth_labels: ArrayLike | None = None,
        ignore: ArrayLike | None = None,
        crowd: ArrayLike | None = None,
        truth_areas: ArrayLike | None = None,
    ) -> None:
        """Add a copy of one image. If it is refused, the evaluator stays as it was.

        The arguments are :func:`evaluate`'s. They may be tensors on any device, also ones that require grad. Give
        labels for every image that has boxes, or for none.
        """
        kept_boxes, found = kept_shapes("boxes", on_host(boxes), self._reading, self._threads)
        kept_truth, true = kept_shapes("truth", on_host(truth), self._reading, self._threads)
        count, truth_count = len(found), len(true)
        classes, label_type = kept_labels("labels", on_host(labels), found)
        truth_classes, truth_label_type = kept_labels("truth_labels", on_host(truth_labels), true)
        image = Image(
            kept_boxes,
            kept_scores(on_host(scores), count),
            kept_truth,
            classes,
            truth_classes,
            None if ignore is None else marks_of("ignore", on_host(ignore), truth_count),
            None if crowd is None else marks_of("crowd", on_host(crowd), truth_count),
            None if truth_areas is None else stated_areas(on_host(truth_areas), without_padding(true)),
        )
        joint_type = _joint_type("truth_labels", truth_label_type, _joint_type("labels", label_type, self._label_type))
        if isinstance(self._rules.thresholds, dict):
            self._check_thresholds(found, classes)
            self._check_thresholds(true, truth_classes)
        self._label_type = joint_type
        self._images.append(image)

    def merge(self, *others: "Evaluator | Iterable[Evaluator]") -> "Evaluator":
        """Add the images of other evaluators, such as other processes', after its own. Give this evaluator.

        They must have the same options, but for ``threads``. A list of them may be one argument.
        """
        evaluators = [one for other in others for one in (other if isinstance(other, Iterable) else [other])]
        label_type = self._label_type
        for other in evaluators:
            if not isinstance(other, Evaluator):
                raise TypeError(f"merge takes evaluators, got {type(other).__name__}")
            for name, value in self._options.items():
                if other._options[name] != value:
                    raise ValueError(
                        f"evaluators must have the same {name}, got {value!r} and {other._options[name]!r}"
                    )
            own, theirs = self._rules.default_threshold(), other._rules.default_threshold()
            if own != theirs:
                raise ValueError(f"evaluators must have the same default threshold, got {own} and {theirs}")
            label_type = _joint_type("labels", other._label_type, label_type)
        if len(set(map(id, [self, *evaluators]))) <= len(evaluators):
            raise ValueError("merge got one evaluator twice, or this one, whose images would then count twice")
        self._label_type = label_type
        self._images += [image for other in evaluators for image in other._images]
        return self

    def compute(self) -> Report:
        """Score the images so far. The report's ``match`` counts the rows of all images, in their order."""
        fields = zip(*self._images, strict=True) if self._images else [()] * len(Image._fields)
        boxes, scores, truth, labels, truth_labels, ignore, crowd, areas = fields
        numbers = np.arange(len(boxes))
        has_labels = self._label_type in (int, str, bytes) or isinstance(self._rules.thresholds, dict)
        any_label = next((part[:1] for part in labels + truth_labels if part is not None and len(part)), [0])

        def labels_of_padding(shapes: Any) -> Array:
            return np.repeat(any_label, len(shapes))

        return evaluate(
            stacked(boxes),
            stacked(scores),
            stacked(truth),
            images=numbers.repeat(np.fromiter(map(len, boxes), np.intp)),
            truth_images=numbers.repeat(np.fromiter(map(len, truth), np.intp)),
            labels=_filled(labels, boxes, labels_of_padding) if has_labels else None,
            truth_labels=_filled(truth_labels, truth, labels_of_padding) if has_labels else None,
            ignore=_filled(ignore, truth, _no_marks) if _is_given(ignore) else None,
            crowd=_filled(crowd, truth, _no_marks) if _is_given(crowd) else None,
            truth_areas=_filled(areas, truth, self._own_areas) if _is_given(areas) else None,
            threads=self._threads,
            **self._options,
        )

    def __getstate__(self) -> dict[str, Any]:
        options, images = self._options | {"threads": self._threads}, list(map(tuple, self._images))
        return {"options": options, "images": images, "label_type": self._label_type}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Evaluator.__init__(self, **state["options"])
        self._images, self._label_type = [Image(*image) for image in state["images"]], state["label_type"]

    def __repr__(self) -> str:
        return f"<Evaluator of {len(self._images):,} images, by {self._options['protocol']}>"

    def _check_thresholds(self, shapes: Boxes, classes: Array | None) -> None:
        if classes is not None:
            self._rules.thresholds_for(list(set(without_padding(shapes).select(classes).tolist())))
        elif len(without_padding(shapes).boxes):
            self._rules.check_needs_no_labels()

    def _own_areas(self, truth: Any) -> Array:
        return areas_of(read_set("truth", truth, self._reading))


def _joint_type(name: str, new: type | None, before: type | None) -> type | None:
    if new is not before and new and before:
        if type(None) in (new, before):
            raise TypeError(f"{name} must be given on every side and image that has boxes, or on none")
        raise TypeError(
            f"{name} must be like the other labels, which are {_LABEL_TYPES[before]}, got {_LABEL_TYPES[new]}"
        )
    return new or before


def _is_given(parts: Sequence[Array | None]) -> bool:
    return any(part is not None for part in parts)


def _filled(parts: Sequence[Array | None], shapes: Sequence[Any], default: Callable[[Any], Array]) -> Any:
    """Stack what some images gave for their shapes, with the default for the others."""
    return stacked([default(one) if part is None else part for part, one in zip(parts, shapes, strict=True)])


def _no_marks(shapes: Any) -> Array:
    return np.zeros(len(shapes), bool)
