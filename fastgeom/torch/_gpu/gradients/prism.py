"""The gradient for upright 3D boxes. The twin of ``_kernels/gradients/prism.pxd``."""

import triton
import triton.language as tl

from fastgeom.torch._gpu.gradients.terms import Terms, step
from fastgeom.torch._gpu.shapes.prism import Prism, shared_height
from fastgeom.torch._gpu.shapes.rows import BOX_FROM_CENTER, Row
from fastgeom.torch._gpu.simd.vector import EPSILON, Vec, splat


@triton.jit
def extrude(by: Row, area: Vec, height: Vec, top: Vec, bottom: Vec, layout: tl.constexpr) -> Row:
    """Turn an area's derivatives into a volume's. `top` and `bottom` are how much those faces of the box count."""
    by_z, by_dz = area * (top - bottom), area * ((top + bottom) * 0.5 if layout == BOX_FROM_CENTER else top)
    return by[0] * height, by[1] * height, by_z, by[2] * height, by[3] * height, by_dz, by[4] * height


@triton.jit
def add_heights(terms: Terms, a: Prism, b: Prism, layout: tl.constexpr) -> Terms:
    """Turn the footprints' terms into the boxes'."""
    one, rise, tolerance = splat(1), b.z - a.z, tl.minimum(a.height, b.height) * (4 * EPSILON)
    a_is_taller = step((a.above_z - b.above_z) - rise, tolerance)
    a_is_deeper = step((a.below_z - b.below_z) + rise, tolerance)
    meeting = step(tl.minimum((a.above_z + b.below_z) - rise, (b.above_z + a.below_z) + rise), tolerance)
    area, height = terms.shared * meeting, shared_height(a, b)
    return Terms(
        terms.shared * height,
        extrude(terms.shared_by_a, area, height, one - a_is_taller, one - a_is_deeper, layout),
        extrude(terms.shared_by_b, area, height, a_is_taller, a_is_deeper, layout),
        extrude(terms.content_by_a, a.footprint.area, a.height, one, one, layout),
        extrude(terms.content_by_b, b.footprint.area, b.height, one, one, layout),
    )
