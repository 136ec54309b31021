"""Average precision, one image at a time."""

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Final, Literal

import numpy as np

from fastgeom._inputs.kinds import spec_of
from fastgeom._inputs.max_pairs import MAX_PAIRS
from fastgeom._inputs.truth import Side, check_true_sizes, marks_of, stated_areas, without_padding
from fastgeom._overlap.areas import areas_of
from fastgeom._pickling import public_in
from fastgeom._runtime.threads import team_size
from fastgeom._shapes.reader import read_set
from fastgeom._typing import Array, ArrayLike, Kind, ZOrigin
from fastgeom.metrics._evaluate import DataSet, report_on
from fastgeom.metrics._images import (
    Id,
    Image,
    kept_id,
    kept_labels,
    kept_scores,
    kept_shapes,
    on_host,
    ranks_of,
    stacked,
)
from fastgeom.metrics._report import Report
from fastgeom.metrics._rules import rules_of

_LABEL_TYPES: Final = {int: "numbers", str: "str", bytes: "bytes"}
_OF_TRUTH: Final = ("truth", "truth_labels")


@public_in("fastgeom.metrics")
class Evaluator:
    """Accumulate detections and ground truth image by image, and then compute mAP.

    Call :meth:`update` for each image, and :meth:`compute` at the end. The options are those of :func:`evaluate`, and
    the result is the same as calling it on the concatenated arrays. An evaluator can be pickled.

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
        max_pairs: int = MAX_PAIRS,
        threads: int | None = None,
    ) -> None:
        self._rules = rules = rules_of(protocol, thresholds, max_detections, area_ranges, max_pairs)
        self._spec = spec_of("metrics", kind, clockwise, z_origin, bev)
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
        self._by_id: dict[Id, Image] = {}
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
        image: Any = None,
    ) -> None:
        """Add one image's detections and ground truth.

        The arguments are those of :func:`evaluate`: N boxes, their (N,) scores, and M ground-truth boxes. They are
        copied, and may be tensors on any device, even ones that require grad. Pass labels for every image that has
        boxes, or for none. If the call raises, the evaluator is unchanged.

        ``image`` is the image's id in the data set, such as a number or a file name. :meth:`merge` requires it. An
        image that is added twice counts once.
        """
        kept_boxes, given_boxes = kept_shapes("boxes", on_host(boxes), self._spec, self._threads)
        kept_truth, given_truth = kept_shapes("truth", on_host(truth), self._spec, self._threads)
        check_true_sizes(given_truth)
        own_scores = kept_scores(on_host(scores), len(given_boxes))
        found, true = without_padding(given_boxes, own_scores), without_padding(given_truth)
        classes, label_type = kept_labels("labels", on_host(labels), found)
        truth_classes, truth_label_type = kept_labels("truth_labels", on_host(truth_labels), true)
        new = Image(
            kept_boxes,
            own_scores,
            kept_truth,
            classes,
            truth_classes,
            None if ignore is None else marks_of("ignore", on_host(ignore), true.given_count),
            None if crowd is None else marks_of("crowd", on_host(crowd), true.given_count),
            None if truth_areas is None else stated_areas(on_host(truth_areas), true),
            None if image is None else kept_id(image),
        )
        joint_type = _joint_type("truth_labels", truth_label_type, _joint_type("labels", label_type, self._label_type))
        if isinstance(self._rules.thresholds, dict):
            self._check_thresholds(found, classes)
            self._check_thresholds(true, truth_classes)
        if new.image in self._by_id and new.differs_from(self._by_id[new.image], (*_OF_TRUTH, "boxes", "scores")):
            raise ValueError(
                f"image {image!r} was added before, with different boxes; give each image its own id, and make a new "
                "evaluator for each epoch"
            )
        self._label_type = joint_type
        self._add([new])

    def merge(self, *others: "Evaluator | Iterable[Evaluator]") -> "Evaluator":
        """Append the images of other evaluators, such as those of other processes, and return this evaluator.

        Every image needs its id, and counts once: ``DistributedSampler`` repeats some to even out the processes. The
        evaluators must have the same options, except ``threads`` and ``max_pairs``. Pass them as separate arguments or
        as one list.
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
        by_id: dict[Id, Image] = {}
        for one in (one for evaluator in (self, *evaluators) for one in evaluator._images):
            if one.image is None:
                raise ValueError("merge needs each image's id, or one could count twice; pass image= to every update")
            if (first := by_id.setdefault(one.image, one)) is not one and one.differs_from(first, _OF_TRUTH):
                raise ValueError(
                    "two images with different ground truth have the id "
                    f"{one.image[0] if len(one.image) == 1 else one.image!r}; "
                    "pass each one's id in the data set, not its index within one process"
                )
        self._label_type = label_type
        self._add(by_id.values())
        return self

    def compute(self) -> Report:
        """Return a :class:`Report` on the images added so far. Its ``match`` indexes their concatenated rows."""
        fields = zip(*self._images, strict=True) if self._images else [()] * len(Image._fields)
        boxes, scores, truth, labels, truth_labels, ignore, crowd, areas, ids = fields
        numbers = ranks_of(ids)
        has_labels = self._label_type in (int, str, bytes) or isinstance(self._rules.thresholds, dict)
        any_label = next((part[:1] for part in labels + truth_labels if part is not None and len(part)), [0])

        def labels_of_padding(shapes: Any) -> Array:
            return np.repeat(any_label, len(shapes))

        data = DataSet(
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
        )
        return report_on(data, self._rules, self._spec, self._threads, is_collected=True)

    def __getstate__(self) -> dict[str, Any]:
        options, images = (
            self._options | {"threads": self._threads, "max_pairs": self._rules.max_pairs},
            list(map(tuple, self._images)),
        )
        return {"options": options, "images": images, "label_type": self._label_type}

    def __setstate__(self, state: dict[str, Any]) -> None:
        options = state["options"]
        if options["protocol"] == "coco" and options["max_detections"] is None:  # from 0.3.0, where that meant all
            options = options | {"max_detections": sys.maxsize}
        Evaluator.__init__(self, **options)
        self._label_type = state["label_type"]
        self._add(Image(*image) for image in state["images"])

    def __repr__(self) -> str:
        return f"<Evaluator of {len(self._images):,} images, by {self._options['protocol']}>"

    def _add(self, images: Iterable[Image]) -> None:
        for one in images:
            if one.image not in self._by_id:
                self._images.append(one)
                if one.image is not None:
                    self._by_id[one.image] = one

    def _check_thresholds(self, side: Side, classes: Array | None) -> None:
        if classes is not None:
            self._rules.thresholds_for(list(set(side.select(classes).tolist())))
        elif len(side.boxes):
            self._rules.check_needs_no_labels()

    def _own_areas(self, truth: Any) -> Array:
        return areas_of(read_set("truth", truth, self._spec))


def _joint_type(name: str, new: type | None, before: type | None) -> type | None:
    if new is not before and new and before:
        if type(None) in (new, before):
            raise TypeError(f"{name} must be given for all detections and ground truth, or for none")
        raise TypeError(
            f"{name} must have the same type as the other labels, which are {_LABEL_TYPES[before]}, "
            f"got {_LABEL_TYPES[new]}"
        )
    return new or before


def _is_given(parts: Sequence[Array | None]) -> bool:
    return any(part is not None for part in parts)


def _filled(parts: Sequence[Array | None], shapes: Sequence[Any], default: Callable[[Any], Array]) -> Any:
    """Concatenate an optional per-box argument, using the default for images that omitted it."""
    return stacked([default(one) if part is None else part for part, one in zip(parts, shapes, strict=True)])


def _no_marks(shapes: Any) -> Array:
    return np.zeros(len(shapes), bool)
