"""The kinds of shape: one record for each, and the reading that a kind and its options give."""

import itertools
from collections.abc import Mapping
from typing import Any, Final, Literal, NamedTuple, TypeAlias

from fastgeom._inputs.options import choice, flag
from fastgeom._kernels.enums import Layout, Measure
from fastgeom._typing import Kind

#: Each is worded to follow "for" in an error.
Job: TypeAlias = Literal[
    "IoU",
    "GIoU",
    "a gradient",
    "sparse pairs",
    "NMS",
    "Soft-NMS",
    "merging",
    "tiles",
    "points",
    "a margin",
    "an area",
    "scoring",
    "eight corners",
    "Dask",
]


class RowShape(NamedTuple):
    """The numbers in one row, or 0 for any; their names; and the shapes in which it may also come as corners."""

    columns: int
    fields: str = ""
    as_corners: tuple[tuple[int, ...], ...] = ()


class ShapeKind(NamedTuple):
    """All that the Python layers know of one kind."""

    name: Kind
    row: RowShape
    axes: int
    jobs: frozenset[Job]
    layout: Layout
    #: The layout under each option. None refuses the option.
    with_z_at_centre: Layout
    with_bev: Layout | None
    anticlockwise: Layout | None
    #: The time for one pair, where that of two rotated boxes is 1.
    pair_cost: float = 1
    #: The columns that hold sizes.
    sizes: range = range(0)


class Reading(NamedTuple):
    """A kind, and the layout that its options have picked."""

    kind: ShapeKind
    layout: Layout


def _jobs(*more: Job) -> frozenset[Job]:
    """Those that need only a geometry's overlap, bounds and inside test, and some more."""
    return frozenset(("IoU", "sparse pairs", "NMS", "Soft-NMS", "an area", "scoring", "points", "Dask", *more))


ROTATED: Final = ShapeKind(
    name="rotated",
    row=RowShape(5, "cx, cy, w, h, angle"),
    axes=2,
    jobs=_jobs("GIoU", "a gradient", "merging", "tiles", "a margin"),
    layout=Layout.ROTATED,
    with_z_at_centre=Layout.ROTATED,
    with_bev=Layout.ROTATED,
    anticlockwise=Layout.ROTATED_ANTICLOCKWISE,
    sizes=range(2, 4),
)
XYXY: Final = ShapeKind(
    name="xyxy",
    row=RowShape(4, "x1, y1, x2, y2"),
    axes=2,
    jobs=_jobs("GIoU", "a gradient", "merging", "tiles", "a margin"),
    layout=Layout.XYXY,
    with_z_at_centre=Layout.XYXY,
    with_bev=Layout.XYXY,
    anticlockwise=Layout.XYXY,
    pair_cost=1 / 4,
)
QUADRI: Final = ShapeKind(
    name="quadri",
    # Its corners are plain or as in OpenCV's contours, and open or closed.
    row=RowShape(8, "x1, y1, ..., x4, y4", ((4, 2), (4, 1, 2), (5, 2), (5, 1, 2))),
    axes=2,
    jobs=_jobs("a gradient", "merging", "tiles"),
    layout=Layout.QUADRI,
    with_z_at_centre=Layout.QUADRI,
    with_bev=Layout.QUADRI,
    anticlockwise=Layout.QUADRI,
)
POLYGON: Final = ShapeKind(
    name="polygon",
    row=RowShape(0),
    axes=2,
    jobs=_jobs("a gradient") - {"Dask"},
    layout=Layout.POLYGON_HEADER,
    with_z_at_centre=Layout.POLYGON_HEADER,
    with_bev=Layout.POLYGON_HEADER,
    anticlockwise=Layout.POLYGON_HEADER,
)
BOX_3D: Final = ShapeKind(
    name="3d",
    row=RowShape(7, "x, y, z, dx, dy, dz, yaw"),
    axes=3,
    jobs=_jobs("GIoU", "a gradient", "merging", "a margin", "eight corners"),
    layout=Layout.BOX_FROM_BOTTOM,
    with_z_at_centre=Layout.BOX_FROM_CENTER,
    with_bev=Layout.FOOTPRINT,
    anticlockwise=None,
    sizes=range(3, 6),
)
CUBOID: Final = ShapeKind(
    name="cuboid",
    row=RowShape(10, "x, y, z, dx, dy, dz, qw, qx, qy, qz"),
    axes=3,
    jobs=_jobs("a margin", "eight corners"),
    layout=Layout.ROTATED_3D,
    with_z_at_centre=Layout.ROTATED_3D,
    with_bev=None,
    anticlockwise=None,
    pair_cost=32,
    sizes=range(3, 6),
)
KINDS: Final[dict[str, ShapeKind]] = {kind.name: kind for kind in (ROTATED, XYXY, QUADRI, POLYGON, BOX_3D, CUBOID)}

#: Not a kind, but a format of cuboids.
EIGHT_CORNERS: Final = RowShape(24, as_corners=((8, 3),))

MODES: Final = {
    "iou": Measure.IOU,
    "iof": Measure.IOF,
    "ios": Measure.IOS,
    "intersection": Measure.INTERSECTION,
    "giou": Measure.GIOU,
}
_Z_IS_CENTRE: Final = {"bottom": False, "center": True}


def require(kind: ShapeKind, job: Job) -> None:
    if job not in kind.jobs:
        *others, last = (repr(name) for name, one in KINDS.items() if job in one.jobs)
        raise ValueError(f"kind must be {', '.join(others)} or {last} for {job}, got {kind.name!r}")


def reading_of(job: Job, kind: str, clockwise: bool = True, z_origin: str = "bottom", bev: bool = False) -> Reading:
    """Check that a kind has a job, and takes its options."""
    try:
        return _USUAL_READINGS[job, kind, clockwise, z_origin, bev]  # the checks would take as long as a small NMS
    except (KeyError, TypeError):
        pass
    return _checked_reading(job, kind, clockwise, z_origin, bev)


def _checked_reading(job: Job, name: str, clockwise: bool, z_origin: str, bev: bool) -> Reading:
    kind, z_is_centre = choice("kind", name, KINDS), choice("z_origin", z_origin, _Z_IS_CENTRE)
    from_above = flag("bev", bev)
    require(kind, job)
    if not flag("clockwise", clockwise):
        if kind.anticlockwise is None:
            raise ValueError(f"clockwise=False is for boxes on an image, and the kind {name!r} does not take it")
        return Reading(kind, kind.anticlockwise)
    if not from_above:
        return Reading(kind, kind.with_z_at_centre if z_is_centre else kind.layout)
    if kind.with_bev is None:
        raise ValueError(f"the kind {name!r} does not take bev=True; box_convert to '3d' drops the tilt")
    return Reading(kind, kind.with_bev)


def measure_of(reading: Reading, mode: str, modes: Mapping[str, Measure] = MODES) -> Measure:
    measure = choice("mode", mode, modes)
    if mode == "giou":
        require(reading.kind, "GIoU")
    return measure


_USUAL_READINGS: Final[dict[tuple[Any, ...], Reading]] = {
    (job, name, *options): _checked_reading(job, name, *options)
    for name, kind in KINDS.items()
    for job in kind.jobs
    for options in itertools.product(
        {True, kind.anticlockwise is None}, _Z_IS_CENTRE, {False, kind.with_bev is not None}
    )
}
