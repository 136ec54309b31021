"""Validated copies of one image's detections and ground truth, and their concatenation over images."""

import sys
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from fastgeom._drivers.common.boxes import Boxes
from fastgeom._inputs.arrays import as_exact_array, length_of
from fastgeom._inputs.detections import as_scores
from fastgeom._inputs.kinds import POLYGON, BoxSpec
from fastgeom._inputs.label_values import checked_value
from fastgeom._inputs.labels import are_plain_integers, labels_at
from fastgeom._inputs.truth import Side
from fastgeom._shapes.polygons import Polygons, as_polygons, joined
from fastgeom._shapes.reader import read_set
from fastgeom._typing import Array

Id: TypeAlias = tuple[int | str | bytes, ...]


class Image(NamedTuple):
    """Each field is the argument of ``Evaluator.update`` that has its name. Pickles hold them as a plain tuple."""

    boxes: Array | Polygons
    scores: Array
    truth: Array | Polygons
    labels: Array | None
    truth_labels: Array | None
    ignore: Array | None
    crowd: Array | None
    truth_areas: Array | None
    image: Id | None = None

    def differs_from(self, other: "Image", fields: Sequence[str]) -> bool:
        return not all(_are_equal(getattr(self, field), getattr(other, field)) for field in fields)


def _are_equal(one: Any, other: Any) -> bool:
    if isinstance(one, Polygons):
        return all(map(np.array_equal, (one.points, one.ring_offsets), (other.points, other.ring_offsets)))
    one, other = ([] if part is None or not len(part) else part for part in (one, other))
    return np.array_equal(one, other)


def kept_id(value: Any) -> Id:
    """Normalise an image id. It may have several parts, and a DataLoader wraps each in a list or a tensor."""
    if length_of(value := on_host(value)) is None:
        return (checked_value("image", value[()] if isinstance(value, np.ndarray) else value),)
    return tuple(part for item in value for part in kept_id(item))


def ranks_of(ids: Sequence[Id | None]) -> Array:
    """Return each image's rank by id, or its insertion index if some images have no id."""
    keys = [[(type(part).__name__, part) for part in one or ()] for one in ids]
    order = np.arange(len(ids)) if None in ids else sorted(range(len(ids)), key=keys.__getitem__)
    return np.argsort(order)


def on_host(value: Any) -> Any:
    """Make an array of a tensor, or arrays of a list of them. PyTorch is not imported for it."""
    if type(value) is np.ndarray or value is None:
        return value
    if isinstance(value, list | tuple) and any(map(_holds_tensors, value)):
        return list(map(on_host, value))
    if not hasattr(value, "detach"):
        return value
    tensor = getattr(value, "tensor", value).detach().cpu()  # mmdet's box types wrap one
    return (tensor.float() if str(tensor.dtype) == "torch.bfloat16" else tensor).resolve_neg().numpy()


def _holds_tensors(value: Any) -> bool:
    """Whether a list holds tensors. Only the first item is checked, as plain lists may be long."""
    if isinstance(value, list | tuple):
        return bool(value) and _holds_tensors(value[0])
    return hasattr(value, "detach")


def kept_shapes(name: str, value: Any, spec: BoxSpec, threads: int | None) -> tuple[Array | Polygons, Boxes]:
    """Return the copy to store, and the same shapes as ``Boxes``."""
    if spec.kind is POLYGON:
        polygons = as_polygons(name, value, sys.maxsize)
        return Polygons(polygons), read_set(name, polygons, spec, threads)  # the copy is not kept prepared
    boxes = read_set(name, value, spec)
    return boxes.rows.copy(), boxes


def kept_scores(value: Any, count: int) -> Array:
    """Copy the raw scores. The ranks that ``as_scores`` may return are not comparable across images."""
    checked = as_scores(value, count)
    return (checked if checked is value else as_exact_array("scores", value).reshape(-1)).copy()


def kept_labels(name: str, value: Any, side: Side) -> tuple[Array | None, type | None]:
    """Return int64 or object labels, and their type: NoneType if they are omitted, or None if there are no boxes."""
    if value is None:
        return None, type(None) if len(side.boxes) else None
    count = side.given_count
    if are_plain_integers([(name, value, count)]):
        return value.astype(np.int64), int if count else None
    labels = labels_at(name, value, count, np.arange(count))
    types = {next((base for base in (int, str, bytes) if isinstance(one, base)), tuple) for one in labels}
    if tuple in types:
        raise ValueError(f"{name} must have one class for each box, got {len(labels[0])} parts")
    if len(types) > 1:
        raise TypeError(f"{name} must be all numbers, all str or all bytes, got a mixture")
    fits = types <= {int} and max(map(abs, labels), default=0) < 2**63
    return np.array(labels, np.int64 if fits else object), next(iter(types), None)


def stacked(parts: Sequence[Any]) -> Any:
    """Concatenate per-image arrays. Empty images do not affect the dtype."""
    filled = [part for part in parts if part is not None and len(part)]
    if not filled:
        return []
    return joined(filled) if isinstance(filled[0], Polygons) else np.concatenate(filled)
