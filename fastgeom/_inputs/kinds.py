"""The kinds of shape, and the options that say how to read their rows."""

from typing import Final, NamedTuple

from fastgeom._inputs.options import MODES, MODES_WITH_GIOU, choice, flag
from fastgeom._kernels.enums import Layout, Measure


class ShapeKind(NamedTuple):
    """The length of a row, and the layout that the kernels read it with under each option. None refuses the option."""

    columns: int
    axes: int
    layout: Layout
    with_z_at_centre: Layout
    with_bev: Layout | None
    anticlockwise: Layout | None


KINDS: Final = {
    "rotated": ShapeKind(5, 2, Layout.ROTATED, Layout.ROTATED, Layout.ROTATED, Layout.ROTATED_ANTICLOCKWISE),
    "quadri": ShapeKind(8, 2, Layout.QUADRI, Layout.QUADRI, Layout.QUADRI, Layout.QUADRI),
    "3d": ShapeKind(7, 3, Layout.BOX_FROM_BOTTOM, Layout.BOX_FROM_CENTER, Layout.FOOTPRINT, None),
    "cuboid": ShapeKind(10, 3, Layout.ROTATED_3D, Layout.ROTATED_3D, None, None),
}
COLUMNS: Final = {name: kind.columns for name, kind in KINDS.items()}

_Z_IS_CENTRE: Final = {"bottom": False, "center": True}
_CLOCKWISE, _ANTICLOCKWISE = Layout.ROTATED, Layout.ROTATED_ANTICLOCKWISE  # an enum's attributes are slow to read


def layout_of(kind: str, z_origin: str, bev: bool = False, clockwise: bool = True) -> Layout:
    layouts, z_is_centre = choice("kind", kind, KINDS), choice("z_origin", z_origin, _Z_IS_CENTRE)
    from_above = flag("bev", bev)
    if clockwise is not True and not flag("clockwise", clockwise):
        if layouts.anticlockwise is None:
            raise ValueError(f"clockwise=False is for boxes on an image, and the kind {kind!r} does not take it")
        return layouts.anticlockwise
    if not from_above:
        return layouts.with_z_at_centre if z_is_centre else layouts.layout
    if layouts.with_bev is None:
        raise ValueError(f"the kind {kind!r} does not take bev=True; box_convert to 'lidar' drops the tilt")
    return layouts.with_bev


def rotated_layout(clockwise: bool) -> Layout:
    return _CLOCKWISE if clockwise is True or flag("clockwise", clockwise) else _ANTICLOCKWISE


def refuse_cuboids(kind: str, job: str) -> None:
    if kind == "cuboid":
        raise ValueError(f"kind must be 'rotated', 'quadri' or '3d' for {job}, got 'cuboid'")


def differentiable_measure(kind: str, mode: str) -> Measure:
    refuse_cuboids(kind, "a gradient")
    if kind == "quadri":
        return choice("mode, for quadrilaterals,", mode, MODES)
    return choice("mode", mode, MODES_WITH_GIOU)
