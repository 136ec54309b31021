"""NMS where most pairs of boxes overlap. A spatial index rules nothing out there, so IoU matrices are faster."""

from typing import Final

import numpy as np

from fastgeom._drivers.common.boxes import Boxes
from fastgeom._drivers.common.ordering import falling_keys, sorted_rows
from fastgeom._drivers.common.team import ALONE, Team
from fastgeom._drivers.overlap.dense import overlap
from fastgeom._drivers.overlap.nms import suppress
from fastgeom._kernels.enums import Measure
from fastgeom._typing import Array
from fastgeom.tiling._iou import schedule_iou

_MIN_BOXES: Final = 2048
_MATRIX_SIZE: Final = 2**20  # pairs in a round
_MIN_BLOCK: Final = 8  # boxes
# Two sets of places from 0 to 1, by the golden ratio, so that no period in the input lines up with them.
_SAMPLE: Final = (np.arange(1, 33) * 0.6180339887498949 % 1).reshape(2, -1)


def is_crowded(boxes: Boxes) -> bool:
    """Whether there are many boxes, and most of a sample of their pairs overlap. This only affects speed."""
    if len(boxes) < _MIN_BOXES or boxes.source is not None:
        return False
    first, second = (_SAMPLE * len(boxes)).astype(np.intp)
    values = np.empty((len(first), len(second)))
    overlap(boxes[first], boxes[second], Measure.IOU, False, values, False, None, ALONE)
    return bool(2 * np.count_nonzero(values) > values.size)


def suppress_crowded(
    boxes: Boxes, scores: Array, measure: Measure, threshold: float, max_keep: int, team: Team
) -> Array:
    """Each round runs NMS on a block of the best boxes left, and drops the other boxes that its kept ones suppress.

    Once the boxes left are few or spread out, the index takes them all.
    """
    rows, parts = sorted_rows(falling_keys(scores), None, team), []
    space = np.empty(max(_MATRIX_SIZE, _MIN_BLOCK * len(rows)))
    remaining = boxes[rows]
    while max_keep and is_crowded(remaining):
        size = len(space) // len(rows)
        kept = suppress(remaining[:size], scores[rows[:size]], None, measure, threshold, max_keep, None, ALONE)
        parts.append(rows[kept])
        max_keep -= len(kept)
        count = len(rows) - size
        values = space[: len(kept) * count].reshape(-1, count)
        schedule = schedule_iou(1, len(kept), count, boxes.spec.kind, boxes.pair_cost, measure, False, team.size)
        overlap(remaining[kept], remaining[size:], measure, False, values, False, schedule, team)
        survivors = size + np.flatnonzero(values.max(0) <= threshold)
        rows, remaining = rows[survivors], remaining[survivors]
    if max_keep and len(rows):
        parts.append(rows[suppress(remaining, scores[rows], None, measure, threshold, max_keep, None, team)])
    return np.concatenate([np.empty(0, np.int64), *parts])
