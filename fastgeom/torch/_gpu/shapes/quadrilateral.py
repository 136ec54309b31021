"""The area that two quadrilaterals share. The twin of ``_kernels/shapes/quadrilateral.pxd``."""

from typing import NamedTuple

import triton
import triton.language as tl

from fastgeom.torch._gpu.shapes.bounds import Bounds
from fastgeom.torch._gpu.shapes.corner_order import Corners, untangle
from fastgeom.torch._gpu.shapes.rows import Row
from fastgeom.torch._gpu.shapes.snapping import snap_area
from fastgeom.torch._gpu.simd.vector import INFINITY, Vec, clamp, splat, times_sign


class Quadrilateral(NamedTuple):
    x: Corners
    y: Corners
    slope: Corners  # of the edge from each corner to the next
    area: Vec
    diameter: Vec


@triton.jit
def read_quadrilateral(row: Row) -> Quadrilateral:
    x, y = untangle((row[0], row[2], row[4], row[6]), (row[1], row[3], row[5], row[7]))
    ux, uy, vx, vy = x[2] - x[0], y[2] - y[0], x[3] - x[1], y[3] - y[1]  # the diagonals
    longest = tl.maximum(tl.fma(ux, ux, uy * uy), tl.fma(vx, vx, vy * vy))
    slopes: tl.tuple = ()
    for i in tl.static_range(4):
        dx, dy = x[(i + 1) % 4] - x[i], y[(i + 1) % 4] - y[i]
        longest = tl.maximum(longest, tl.fma(dx, dx, dy * dy))
        slopes += (tl.where(tl.abs(dy) * 1e-30 < tl.abs(dx), dy / dx, 0),)
    return Quadrilateral(x, y, slopes, tl.abs(ux * vy - uy * vx) * 0.5, tl.sqrt(longest))


@triton.jit
def extremes(corners: Corners) -> tuple[Vec, Vec]:
    least = tl.minimum(tl.minimum(corners[0], corners[1]), tl.minimum(corners[2], corners[3]))
    return least, tl.maximum(tl.maximum(corners[0], corners[1]), tl.maximum(corners[2], corners[3]))


@triton.jit
def quadrilateral_bounds(quad: Quadrilateral) -> Bounds:
    left, right = extremes(quad.x)
    bottom, top = extremes(quad.y)
    return Bounds(tl.where(quad.area > 0, left, INFINITY), tl.where(quad.area > 0, right, -INFINITY), bottom, top)


@triton.jit
def twice_area_between(a: Quadrilateral, edge: tl.constexpr, b: Quadrilateral) -> Vec:
    """The signed sum over one edge of `a` and the four edges of `b`."""
    start, stop = a.x[edge], a.x[(edge + 1) % 4]
    left, right = tl.minimum(start, stop), tl.maximum(start, stop)
    x: tl.tuple = ()  # b's corners, clamped to the edge's range
    above: tl.tuple = ()  # the edge's height there, less the corner's
    for i in tl.static_range(4):
        x += (clamp(b.x[i], left, right),)
        above += (tl.fma(a.slope[edge], x[i] - start, a.y[edge] - b.y[i]),)
    width: tl.tuple = ()
    crossing: tl.tuple = ()
    trapezoids = splat(0)
    for i in tl.static_range(4):
        first = tl.fma(-b.slope[i], x[i] - b.x[i], above[i])
        last = tl.fma(-b.slope[i], x[(i + 1) % 4] - b.x[(i + 1) % 4], above[(i + 1) % 4])
        ends = tl.abs(first) + tl.abs(last)
        ratio = first * last / ends
        width += (x[(i + 1) % 4] - x[i],)
        crossing += (tl.where(ratio < 0, ratio, 0),)  # this also drops the NaN of 0 / 0
        trapezoids = tl.fma(width[i], ends, trapezoids)
    crossings = tl.fma(width[0], crossing[0], width[1] * crossing[1])
    crossings += tl.fma(width[2], crossing[2], width[3] * crossing[3])
    return times_sign(crossings * 2 + trapezoids, stop - start)


@triton.jit
def intersect_quadrilaterals(a: Quadrilateral, b: Quadrilateral) -> Vec:
    """Only for shapes whose bounds meet."""
    total = twice_area_between(a, 0, b) + twice_area_between(a, 1, b)
    total += twice_area_between(a, 2, b) + twice_area_between(a, 3, b)
    return snap_area(tl.abs(total) * 0.25, a.area, b.area, a.diameter, b.diameter)
