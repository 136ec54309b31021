"""How an IoU call is split."""

from typing import Final, NamedTuple

from fastgeom._inputs.kinds import POLYGON, QUADRI, ROTATED, ShapeKind, measure_of, spec_of
from fastgeom._inputs.options import integer
from fastgeom._kernels.enums import Measure
from fastgeom._pickling import public_in
from fastgeom._typing import Kind, Mode, Ranges
from fastgeom.tiling._split import ceil_div, ceiling_ranges, core_count, cores_for

# The unit of work is one pair of rotated boxes in a matrix. Preparing a shape costs about one too, so an
# aligned pair costs three.
_ALIGNED_PAIR_COST: Final = 3
_FRAME_COST: Final = 32
# Under this many results a second thread costs more than it brings. Set on crowded squares of 48 to 256 boxes.
SMALLEST_SPLIT: Final = 8192
# A task this large takes at most 20 ms, which keeps Ctrl-C prompt.
_LARGEST_TASK: Final = 2**19
_TASKS_PER_THREAD: Final = 16
# The width of a tile in the kernel; narrower ranges would prepare the other set more often.
_TILE: Final = 512


@public_in("fastgeom.tiling")
class IouPlan(NamedTuple):
    """The split of one IoU call over cores. :func:`plan_iou` makes it.

    Attributes
    ----------
    task_num
        The number of boxes to distribute: ``max(n, m)`` when pairwise, ``n`` when aligned.
    outer_loop_count
        The same as ``task_num``.
    inner_loop_count
        ``min(n, m)``.
    outer
        0 if the first set is split across cores, and 1 if the second is.
    task_num_per_core
        ``ceil(task_num / cores)``.
    ranges
        One ``(start, stop)`` for each core. Surplus cores get an empty one.
    key
        BoxIou's tiling key, ``4 * quadri + 2 * pairwise + iof``, or None for a mode or kind that it lacks.
    """

    task_num: int
    outer_loop_count: int
    inner_loop_count: int
    outer: int
    task_num_per_core: int
    ranges: Ranges
    key: int | None


def plan_iou(
    n: int, m: int, *, kind: Kind = "rotated", mode: Mode = "iou", aligned: bool = False, cores: int
) -> IouPlan:
    """Split an IoU call over cores, as Ascend DrivingSDK's BoxIou operator does.

    Parameters
    ----------
    n, m : int
        The sizes of the two sets.
    kind : {"rotated", "xyxy", "quadri", "polygon", "3d", "cuboid"}
    mode : {"iou", "iof", "ios", "intersection", "giou"}
    aligned : bool
        Whether box i is compared with box i only, which requires ``n == m``.
    cores : int
        The number of cores, from 1 to 2**20.

    Returns
    -------
    IouPlan

    Examples
    --------
    >>> plan = fastgeom.tiling.plan_iou(10, 3, cores=4)
    >>> plan.outer, plan.ranges, plan.key
    (0, ((0, 3), (3, 6), (6, 9), (9, 10)), 2)
    >>> fastgeom.tiling.plan_iou(0, 0, cores=2).ranges
    ((0, 0), (0, 0))
    """
    n, m, cores = integer("n", n, 0), integer("m", m, 0), core_count(cores)
    spec = spec_of("iou", kind)
    measure = measure_of(spec, mode)
    if aligned and n != m:
        raise ValueError(f"aligned=True needs n == m, got {n} and {m}")
    return _plan(n, m, spec.kind, measure, aligned, cores)


def _plan(n: int, m: int, kind: ShapeKind, measure: Measure, aligned: bool, cores: int) -> IouPlan:
    task_num = max(n, m)
    operator_has_it = (kind is ROTATED or kind is QUADRI) and measure in (Measure.IOU, Measure.IOF)
    return IouPlan(
        task_num=task_num,
        outer_loop_count=task_num,
        inner_loop_count=min(n, m),
        outer=0 if aligned or n > m else 1,
        task_num_per_core=ceil_div(task_num, cores),
        ranges=ceiling_ranges(task_num, cores),
        key=4 * (kind is QUADRI) + 2 * (not aligned) + (measure == Measure.IOF) if operator_has_it else None,
    )


class IouSchedule(NamedTuple):
    """A plan for one frame, and how its ranges become tasks of a good length for a CPU thread."""

    plan: IouPlan
    frames_per_task: int
    inner_step: int


def schedule_iou(
    frames: int, n: int, m: int, kind: ShapeKind, pair_cost: float, measure: Measure, aligned: bool, threads: int
) -> IouSchedule:
    """Plan for more cores than threads: rows differ in cost, so the threads take ranges as they go."""
    work = _FRAME_COST + (_ALIGNED_PAIR_COST * n if aligned else n * m + n + m)
    smallest, largest = int(SMALLEST_SPLIT / 2 / pair_cost), int(_LARGEST_TASK / pair_cost) + 1
    task = min(max(frames * work // (threads * _TASKS_PER_THREAD), smallest, 1), largest)
    inner = min(n, m)
    tile, rows = (1, 1) if kind is POLYGON else (_TILE, 16)  # polygons are prepared already
    share = ceil_div(task, _ALIGNED_PAIR_COST) if aligned else max(task // (inner + 1), tile)
    cores = 1 if work <= task else cores_for(max(n, m), share, threads)
    plan = _plan(n, m, kind, measure, aligned, cores)
    inner_step = inner if aligned else max(task // plan.task_num_per_core, rows)
    return IouSchedule(plan, max(task // work, 1), inner_step)
