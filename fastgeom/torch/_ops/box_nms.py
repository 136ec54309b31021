"""Non-maximum suppression.

A mapping of thresholds comes as its values, and all the parts of its labels in one list. With ``min_score``, only the
scores above it count.
"""

import math
from typing import Any, Final

import numpy as np
import torch
from torch import Tensor

from fastgeom._inputs.detections import as_flat_column, one_per_box, padded_threshold
from fastgeom._inputs.kinds import measure_of, spec_of
from fastgeom._suppression.nms import NMS_MODES, nms_of
from fastgeom.torch._cuda.arguments import (
    KINDS_WITH_KERNELS,
    as_labels,
    as_rows,
    has_broken_label,
    label_columns,
    one_set,
    shapes_program,
)
from fastgeom.torch._cuda.examples import example_boxes, example_numbers
from fastgeom.torch._cuda.route import Cuda
from fastgeom.torch._cuda.runtime import blocks_for_warps, launch, slices_for, tiles_for, words_of
from fastgeom.torch._library import define
from fastgeom.torch._tensors import (
    label_arrays,
    on_device_of,
    to_array,
    to_tensor,
)
from fastgeom.torch._tracing import may_skip_dispatch

# As in box_nms.cu.
_STRIPE: Final = 4096
_SETTLING_THREADS: Final = 1024
_WORD: Final = 32
_MAX_COUNTED: Final = 2 * _STRIPE  # more boxes are ranked by a sort


def _fake(
    boxes: Tensor,
    scores: Tensor,
    thresholds: Any,
    threshold_labels: Any,
    labels: Any,
    kind: str,
    mode: str,
    max_keep: Any,
    return_owner: bool,
    *_: Any,
) -> tuple[Tensor, Tensor]:
    kept = boxes.new_empty(torch.library.get_ctx().new_dynamic_size(), dtype=torch.int64)
    return kept, boxes.new_empty(boxes.shape[0] if return_owner else 0, dtype=torch.int64)


def _as_mapping(thresholds: list[float], parts: list[int]) -> dict[Any, float]:
    labels = np.reshape(parts, (len(thresholds), -1)).tolist() if thresholds else []
    return {tuple(one) if len(one) > 1 else one[0]: value for one, value in zip(labels, thresholds, strict=True)}


def _default(
    boxes: Tensor,
    scores: Tensor,
    thresholds: list[float],
    threshold_labels: list[int] | None,
    labels: list[Tensor],
    kind: str,
    mode: str,
    max_keep: int | None,
    return_owner: bool,
    clockwise: bool,
    z_origin: str,
    bev: bool,
    threads: int | None,
    min_score: float | None = None,
) -> tuple[Tensor, Tensor]:
    threshold = thresholds[0] if threshold_labels is None else _as_mapping(thresholds, threshold_labels)
    spec, groups = spec_of("nms", kind, clockwise, z_origin, bev), label_arrays(labels)
    result = nms_of(to_array(boxes), spec, to_array(scores), threshold, groups, mode, max_keep, return_owner, threads)
    kept, owner = result if isinstance(result, tuple) else (result, np.empty(0, np.int64))
    if min_score is not None:  # no box depends on a lower-scoring one, so the filter may come last
        is_wanted = to_array(as_flat_column(scores) > min_score)
        kept, owner = kept[is_wanted[kept]], np.where(is_wanted, owner, -1) if return_owner else owner
    return to_tensor(kept, boxes), to_tensor(owner, boxes)


def _ranks_by_counting(scores: Tensor) -> bool:
    return scores.dtype is torch.float32 and scores.numel() <= _MAX_COUNTED


def _cuda(
    boxes: Tensor,
    scores: Tensor,
    thresholds: list[float],
    threshold_labels: list[int] | None,
    labels: list[Tensor],
    kind: str,
    mode: str,
    max_keep: int | None,
    return_owner: bool,
    clockwise: bool,
    z_origin: str,
    bev: bool,
    threads: int | None,
    min_score: float | None = None,
) -> tuple[Tensor, Tensor]:
    spec = spec_of("nms", kind, clockwise, z_origin, bev)
    measure, program = int(measure_of(spec, mode, NMS_MODES)), shapes_program("box_nms.cu", spec, mode == "giou")
    rows = one_set("boxes", boxes, spec.kind.row)
    size = len(rows)
    ranked, columns = one_per_box("scores", scores, size), label_columns("labels", labels, size)
    threshold, by_row = _thresholds(thresholds, threshold_labels, columns)
    max_count, stripe = size if max_keep is None else min(max_keep, size), min(size, _STRIPE)
    kept, owner = (rows.new_empty(length, dtype=torch.int64) for length in (max_count, size * return_owner))
    if not size:
        return kept, owner
    ranks_itself = _ranks_by_counting(ranked)
    # Adding 0 makes -0 tie with 0.
    order = kept.new_empty(size) if ranks_itself else (ranked + 0).argsort(descending=True, stable=True)
    scratch = kept.new_empty(1 + size + max_count + tiles_for(stripe, 2 * _WORD) * stripe)
    count, owner_ranks, kept_ranks, mask = (
        scratch.data_ptr() + 8 * at for at in (0, 1, 1 + size, 1 + size + max_count)
    )
    scene = as_rows(rows), as_labels(columns), order, by_row, threshold, measure, max_count, return_owner
    state = words_of((scene, owner_ranks, kept_ranks, count), [])

    inputs = state, as_rows(ranked.unsqueeze(1)), None if min_score is None else ranked > min_score
    if ranks_itself:
        launch(program, "rank_and_check", rows, blocks_for_warps(size), *inputs)
    else:
        launch(program, "check_input", rows, tiles_for(size), *inputs)
    for start in range(0, size, _STRIPE):
        stop = min(start + _STRIPE, size)
        tiles, words = tiles_for(stop - start), tiles_for(stop - start, _WORD)
        slices = slices_for(min(start, max_count), tiles) if start else 0
        launch(program, "compare_with_kept", rows, slices * tiles, state, start, stop, slices)
        launch(program, "compare_within", rows, words * tiles, state, start, stop, mask)
        launch(
            program, "settle", rows, 1, state, start, stop, mask, kept, threads=min(words * _WORD, _SETTLING_THREADS)
        )
    if return_owner:
        launch(program, "write_owners", rows, tiles_for(size), state, owner)
    if (kept_count := int(scratch[0])) >= 0:
        return kept[:kept_count], owner
    options = kind, mode, max_keep, return_owner, clockwise, z_origin, bev, threads, min_score
    return _default(boxes, scores, thresholds, threshold_labels, labels, *options)  # it raises, and names the row


def _thresholds(thresholds: list[float], parts: list[int] | None, columns: list[Tensor]) -> tuple[float, Tensor | None]:
    """Return the one threshold, and each box's where they may differ. That is NaN if its label is bad or has none."""
    is_broken = has_broken_label(columns)
    if parts is None:
        threshold = padded_threshold("iou_threshold", thresholds[0])
        return threshold, None if is_broken is None else torch.full_like(
            is_broken, threshold, dtype=torch.float64
        ).masked_fill(is_broken, math.nan)
    if not columns:
        raise ValueError("iou_threshold is a mapping from label to threshold, so labels must be given")
    by_row = torch.full_like(columns[0], math.nan, dtype=torch.float64).contiguous()
    given = torch.stack([column.long() for column in columns])
    for label, value in _as_mapping(thresholds, parts).items():
        wanted = label if isinstance(label, tuple) else (label,)
        if len(wanted) == len(columns) and 0 <= value <= 1:
            is_its = torch.stack([column == part for column, part in zip(given, wanted, strict=True)]).all(0)
            by_row.masked_fill_(is_its, padded_threshold("iou_threshold", value))
    return 0.0, by_row if is_broken is None else by_row.masked_fill(is_broken, math.nan)


def _example(
    boxes: Tensor,
    scores: Tensor,
    thresholds: Any,
    parts: Any,
    labels: Any,
    kind: str,
    mode: str,
    max_keep: Any,
    *options: Any,
) -> tuple[Any, ...]:
    """Return example arguments with more boxes than one stripe, so that kept boxes suppress later ones."""
    count = _STRIPE + 100
    groups = [(4 * example_numbers(3, count)).long()]
    return (
        example_boxes(kind, count, 1),
        example_numbers(2, count).to(torch.float32 if _ranks_by_counting(scores) else torch.float64),
        [0.01],
        None,
        groups,
        kind,
        mode,
        None,
        *options[:5],
    )


_BOX_NMS: Final = define(
    "box_nms(Tensor boxes, Tensor scores, float[] thresholds, int[]? threshold_labels, Tensor[] labels, str kind,"
    " str mode, int? max_keep, bool return_owner, bool clockwise, str z_origin, bool bev, int? threads,"
    " float? min_score=None) -> (Tensor, Tensor)",
    _fake,
    _default,
    Cuda(
        _cuda,
        _example,
        takes=lambda *arguments: arguments[5] in KINDS_WITH_KERNELS,
        waits=True,
        variant=lambda boxes, scores, *_: _ranks_by_counting(scores),
        is_brief=True,
    ),
)


def suppress(
    boxes: Tensor,
    scores: Tensor,
    thresholds: list[float],
    threshold_labels: list[int] | None,
    labels: list[Tensor],
    *options: Any,
) -> tuple[Tensor, Tensor]:
    """Call the operator. Boxes on a GPU stay there, even if their scores or labels are elsewhere."""
    if may_skip_dispatch(boxes, scores) and all(type(part) is Tensor for part in labels):
        return _default(boxes, scores, thresholds, threshold_labels, labels, *options)
    if boxes.device.type == "cuda":
        scores, *labels = (on_device_of(one, boxes) for one in (scores, *labels))
    result: tuple[Tensor, Tensor] = _BOX_NMS(boxes, scores, thresholds, threshold_labels, labels, *options)
    return result
