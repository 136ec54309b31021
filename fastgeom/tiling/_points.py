"""How a points-in-boxes call is split."""

from typing import Final

from fastgeom._typing import Ranges
from fastgeom.tiling._split import ceil_div, ceiling_ranges, cores_for

# Fewer points take about 20 microseconds, which a second thread cannot repay.
SMALLEST_SPLIT: Final = 8192
_TASKS_PER_THREAD: Final = 8
# The driver counts points from the start of their range, in 32 bits.
_LONGEST_RANGE: Final = 2**30


def point_ranges(frames: int, points: int, boxes: int, threads: int) -> Ranges:
    """Cut the points of each frame, as an aligned IoU plan cuts its boxes."""
    share = ceil_div(frames * points, threads * _TASKS_PER_THREAD) if threads > 1 else points
    # Each range keeps a counter for every box, so give it at least `boxes` points, unless that would idle a thread.
    share = max(share, SMALLEST_SPLIT // 2, min(boxes, ceil_div(frames * points, threads)))
    return ceiling_ranges(points, cores_for(max(points, 1), min(share, _LONGEST_RANGE), threads))
