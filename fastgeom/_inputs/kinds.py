"""The kinds of shape, and the options that say how to read their rows."""

from typing import Final, NamedTuple

from fastgeom._inputs.options import MODES, MODES_WITH_GIOU, choice, flag
from fastgeom._kernels.enums import Layout, Measure


class ShapeKind(NamedTuple):
    """The length of a row, and the layout that the kernels read it with under each option."""

    columns: int
    layout: Layout
    with_z_at_centre: Layout
    with_bev: Layout


KINDS: Final = {
    "rotated": ShapeKind(5, Layout.ROTATED, Layout.ROTATED, Layout.ROTATED),
    "quadri": ShapeKind(8, Layout.QUADRI, Layout.QUADRI, Layout.QUADRI),
    "3d": ShapeKind(7, Layout.BOX_FROM_BOTTOM, Layout.BOX_FROM_CENTER, Layout.FOOTPRINT),
}
COLUMNS: Final = {name: kind.columns for name, kind in KINDS.items()}

_Z_IS_CENTRE: Final = {"bottom": False, "center": True}
_CLOCKWISE, _ANTICLOCKWISE = Layout.ROTATED, Layout.ROTATED_ANTICLOCKWISE  # an enum's attributes are slow to read


def layout_of(kind: str, z_origin: str, bev: bool = False) -> Layout:
    layouts, z_is_centre = choice("kind", kind, KINDS), choice("z_origin", z_origin, _Z_IS_CENTRE)
    if flag("bev", bev):
        return layouts.with_bev
    return layouts.with_z_at_centre if z_is_centre else layouts.layout


def rotated_layout(clockwise: bool) -> Layout:
    return _CLOCKWISE if clockwise is True or flag("clockwise", clockwise) else _ANTICLOCKWISE


def differentiable_measure(kind: str, mode: str) -> Measure:
    if kind == "quadri":
        return choice("mode, for quadrilaterals,", mode, MODES)
    return choice("mode", mode, MODES_WITH_GIOU)
