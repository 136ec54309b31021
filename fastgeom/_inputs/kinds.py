"""The kinds of shape, the operations that each supports, and the memory layout that its options select."""

import itertools
from collections.abc import Mapping
from typing import Any, Final, Literal, NamedTuple, TypeAlias

from fastgeom._inputs.options import choice, flag
from fastgeom._kernels.enums import Layout, Measure
from fastgeom._typing import Kind

#: An operation that a kind may support. These are strings because an enum's members are slow to look up.
Job: TypeAlias = Literal[
    "iou",
    "giou",
    "gradient",
    "sparse_pairs",
    "nms",
    "soft_nms",
    "merge",
    "tiles",
    "points",
    "margin",
    "area",
    "metrics",
    "corners_3d",
    "dask",
]
#: What an error message calls each job, after the word "for".
_JOB_NAMES: Final[dict[Job, str]] = {
    "iou": "IoU",
    "giou": "GIoU",
    "gradient": "a gradient",
    "sparse_pairs": "sparse pairs",
    "nms": "NMS",
    "soft_nms": "Soft-NMS",
    "merge": "merging",
    "tiles": "tiles",
    "points": "points",
    "margin": "a margin",
    "area": "an area",
    "metrics": "scoring",
    "corners_3d": "eight corners",
    "dask": "Dask",
}


class RowShape(NamedTuple):
    """The number of columns (0 for any), their names, and the shapes in which a row may be given as corners."""

    columns: int
    fields: str = ""
    as_corners: tuple[tuple[int, ...], ...] = ()


class ShapeKind(NamedTuple):
    """The properties of one kind of shape."""

    name: Kind
    row: RowShape
    axes: int
    jobs: frozenset[Job]
    layout: Layout
    #: The layout under each option. None means that the option is not supported.
    with_z_at_centre: Layout
    with_bev: Layout | None
    anticlockwise: Layout | None
    #: The time to compute one pair, relative to a pair of rotated boxes.
    pair_cost: float = 1
    #: The columns that hold sizes.
    sizes: range = range(0)


class BoxSpec(NamedTuple):
    """How to read rows of boxes: their kind, and the layout selected by ``clockwise``, ``z_origin`` and ``bev``."""

    kind: ShapeKind
    layout: Layout


def _jobs(*more: Job) -> frozenset[Job]:
    """Return the jobs that need only an overlap, bounds and an inside test, plus ``more``."""
    return frozenset(("iou", "sparse_pairs", "nms", "soft_nms", "area", "metrics", "points", "dask", *more))


ROTATED: Final = ShapeKind(
    name="rotated",
    row=RowShape(5, "cx, cy, w, h, angle"),
    axes=2,
    jobs=_jobs("giou", "gradient", "merge", "tiles", "margin"),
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
    jobs=_jobs("giou", "gradient", "merge", "tiles", "margin"),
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
    jobs=_jobs("gradient", "merge", "tiles"),
    layout=Layout.QUADRI,
    with_z_at_centre=Layout.QUADRI,
    with_bev=Layout.QUADRI,
    anticlockwise=Layout.QUADRI,
)
POLYGON: Final = ShapeKind(
    name="polygon",
    row=RowShape(0),
    axes=2,
    jobs=_jobs("gradient") - {"dask"},
    layout=Layout.POLYGON_HEADER,
    with_z_at_centre=Layout.POLYGON_HEADER,
    with_bev=Layout.POLYGON_HEADER,
    anticlockwise=Layout.POLYGON_HEADER,
)
BOX_3D: Final = ShapeKind(
    name="3d",
    row=RowShape(7, "x, y, z, dx, dy, dz, yaw"),
    axes=3,
    jobs=_jobs("giou", "gradient", "merge", "margin", "corners_3d"),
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
    jobs=_jobs("margin", "corners_3d"),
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
        raise ValueError(f"kind must be {', '.join(others)} or {last} for {_JOB_NAMES[job]}, got {kind.name!r}")


def spec_of(job: Job, kind: str, clockwise: bool = True, z_origin: str = "bottom", bev: bool = False) -> BoxSpec:
    """Return the spec of a kind and its options. Raise if the kind does not support the job or the options."""
    try:
        return _CACHED_SPECS[job, kind, clockwise, z_origin, bev]  # the checks would take as long as a small NMS
    except (KeyError, TypeError):
        pass
    return _checked_spec(job, kind, clockwise, z_origin, bev)


def _checked_spec(job: Job, name: str, clockwise: bool, z_origin: str, bev: bool) -> BoxSpec:
    kind, z_is_centre = choice("kind", name, KINDS), choice("z_origin", z_origin, _Z_IS_CENTRE)
    from_above = flag("bev", bev)
    require(kind, job)
    if not flag("clockwise", clockwise):
        if kind.anticlockwise is None:
            raise ValueError(f"clockwise=False is for boxes on an image, and the kind {name!r} does not take it")
        return BoxSpec(kind, kind.anticlockwise)
    if not from_above:
        return BoxSpec(kind, kind.with_z_at_centre if z_is_centre else kind.layout)
    if kind.with_bev is None:
        raise ValueError(f"the kind {name!r} does not take bev=True; box_convert to '3d' drops the tilt")
    return BoxSpec(kind, kind.with_bev)


def measure_of(spec: BoxSpec, mode: str, modes: Mapping[str, Measure] = MODES) -> Measure:
    measure = choice("mode", mode, modes)
    if mode == "giou":
        require(spec.kind, "giou")
    return measure


_CACHED_SPECS: Final[dict[tuple[Any, ...], BoxSpec]] = {
    (job, name, *options): _checked_spec(job, name, *options)
    for name, kind in KINDS.items()
    for job in kind.jobs
    for options in itertools.product(
        {True, kind.anticlockwise is None}, _Z_IS_CENTRE, {False, kind.with_bev is not None}
    )
}
