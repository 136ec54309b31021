"""mmcv's ``batched_nms``, which dispatches to every kind of NMS."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Final

from torch import Tensor

from fastgeom._inputs.options import choice
from fastgeom.compat.mmcv._arguments import with_new_names
from fastgeom.compat.mmcv._nms import (
    decay_xyxy,
    max_keep_of,
    nms,
    nms_quadri,
    nms_rotated,
    soft_nms,
    suppress_xyxy,
)
from fastgeom.torch._detections import joined, nms_of_shapes, sort_by_score
from fastgeom.torch._lenient import QUADRI, rotated_spec
from fastgeom.torch._tracing import may_need_gradient


def _options_of(function: Callable[..., Any]) -> dict[str, Any]:
    """Return the arguments that ``nms_cfg`` may pass to a function, each with its default or None."""
    _boxes, _scores, *others = inspect.signature(function).parameters.values()
    passed_on = [one for one in others if one.name not in ("labels", "max_num")]
    return {one.name: None if one.default is one.empty else one.default for one in passed_on}


_OPTIONS: Final = {function.__name__: _options_of(function) for function in (nms, soft_nms, nms_rotated, nms_quadri)}


def batched_nms(
    boxes: Tensor, scores: Tensor, idxs: Tensor, nms_cfg: Mapping[str, Any] | None, class_agnostic: bool = False
) -> tuple[Tensor, Tensor]:
    """Run NMS separately for each class.

    Parameters
    ----------
    boxes : Tensor, shape (N, 4), (N, 5) or (N, 8)
        In the format of the chosen NMS function.
    scores : Tensor, shape (N,)
    idxs : Tensor, shape (N,)
        The class of each box. Boxes of different classes do not suppress each other.
    nms_cfg : dict or None
        ``type`` names the function: :func:`nms` (the default), :func:`soft_nms`, :func:`nms_rotated` or
        :func:`nms_quadri`. The other keys are its arguments, such as ``iou_threshold``, and optionally
        ``class_agnostic``, ``max_num`` and ``split_thr`` (ignored). With None, the boxes are only sorted by score.
    class_agnostic : bool
        If True, ignore ``idxs``.

    Returns
    -------
    dets : Tensor, K rows
        The kept boxes by descending score, with the score as the last column.
    indices : Tensor of int64, shape (K,)
        Their indices in the input.
    """
    if nms_cfg is None:
        return sort_by_score(boxes, scores)
    if not isinstance(nms_cfg, Iterable) or isinstance(nms_cfg, str | Tensor):
        raise TypeError(f"nms_cfg must be a dict such as {{'type': 'nms', 'iou_threshold': 0.5}}, got {nms_cfg!r}")
    options = with_new_names(dict(nms_cfg), iou_thr="iou_threshold")
    name = options.pop("type", "nms")
    name = name if isinstance(name, str) else getattr(name, "__name__", name)
    defaults = choice("nms_cfg['type']", name, _OPTIONS)
    labels = None if options.pop("class_agnostic", class_agnostic) else idxs
    max_keep = max_keep_of(options.pop("max_num", None))
    options.pop("split_thr", None)
    options = {**defaults, **options}
    if len(options) > len(defaults) or options["iou_threshold"] is None:
        raise ValueError(f"nms_cfg must contain iou_threshold, and only arguments of {name}, got {sorted(nms_cfg)}")

    if name == "nms":
        return suppress_xyxy(boxes, scores, labels, max_num=max_keep, **options)
    if name == "soft_nms":
        dets, kept = decay_xyxy(boxes, scores, labels, **options)
        if boxes.ndim == 2 and may_need_gradient(boxes, dets):  # as in mmcv, the boxes keep their gradient
            dets = joined(boxes[kept, :4], dets[:, 4:])
        return dets[:max_keep], kept[:max_keep]
    spec = rotated_spec(options["clockwise"]) if name == "nms_rotated" else QUADRI
    return nms_of_shapes("boxes", boxes, scores, options["iou_threshold"], labels, spec, max_keep, "idxs")
