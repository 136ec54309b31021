"""Solid geometry for the conversions."""

import itertools
from typing import Final

import numpy as np

from fastgeom._conversion.arithmetic import (
    Fields,
    as_numbers,
    at_least_zero,
    constant,
    dot_products,
    library_of,
    max_along,
    min_along,
    reordered,
    rising_order,
    rounded_to_float32,
    stack,
    take_along,
    weighted_sums,
)

# Each corner's side of the box, along each of its axes.
_SIGNS: Final = np.array([(x, y, z) for z in (-1, 1) for x, y in [(-1, -1), (1, -1), (1, 1), (-1, 1)]], float)
# Products of two or three signs. Summed with these, the corners of a cuboid cancel only if they are in order.
_TWISTS: Final = np.column_stack([_SIGNS * np.roll(_SIGNS, 1, axis=1), _SIGNS.prod(axis=1)])
LARGEST_MISFIT: Final = 0.01  # of a corner, over the diagonal


def _largest(values: Fields, axis: int | tuple[int, ...]) -> Fields:
    return max_along(abs(constant(values)), axis)


def _unit(vectors: Fields, default: Fields | None = None) -> Fields:
    """Normalise vectors, scaling first to avoid underflow. A zero vector becomes the default, or the first axis."""
    xp, largest = library_of(vectors), _largest(vectors, 0)
    if default is None:
        default = xp.zeros_like(vectors)
        default[0] = 1
    scaled = xp.where(largest == 0, default, vectors / xp.where(largest == 0, 1, largest))
    return scaled / xp.sqrt((scaled**2).sum(0))


def _cross(a: Fields, b: Fields) -> Fields:
    return stack([a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]])


def _sizes_and_turn(cuboids: Fields) -> tuple[Fields, Fields]:
    """Return the sizes and the unit quaternion. A zero quaternion gives sizes of 0."""
    return cuboids[3:6] * (cuboids[6:] != 0).any(0), _unit(cuboids[6:])


def _axes_of(quaternion: Fields) -> Fields:
    w, x, y, z = quaternion
    first = [w * w + x * x - y * y - z * z, 2 * (x * y + w * z), 2 * (x * z - w * y)]
    second = [2 * (x * y - w * z), w * w - x * x + y * y - z * z, 2 * (y * z + w * x)]
    third = [2 * (x * z + w * y), 2 * (y * z - w * x), w * w - x * x - y * y + z * z]
    return stack(first + second + third).reshape(3, 3, len(w))


def _quaternion_of(axes: Fields) -> Fields:
    """Convert a rotation to a quaternion. Each row of the table is a multiple of it; the largest is most precise."""
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = axes
    table = stack(
        [
            *(1 + xx + yy + zz, yz - zy, zx - xz, xy - yx),
            *(yz - zy, 1 + xx - yy - zz, xy + yx, zx + xz),
            *(zx - xz, xy + yx, 1 - xx + yy - zz, yz + zy),
            *(xy - yx, zx + xz, yz + zy, 1 - xx - yy + zz),
        ]
    )
    best = take_along(table.reshape(4, 4, len(xx)), table[::5].argmax(0)[None, None])[0]
    return _unit(library_of(best).where(best[0] < 0, -best, best), best) + 0.0


def from_yaw_only(lidar: Fields) -> Fields:
    xp, (x, y, z, dx, dy, dz, yaw) = library_of(lidar), lidar
    return stack([x, y, z + dz / 2, dx, dy, dz, xp.cos(yaw / 2), 0 * dx + 0.0, 0 * dx + 0.0, xp.sin(yaw / 2)])


def to_yaw_only(cuboids: Fields, faces_ahead: bool) -> Fields:
    """Convert cuboids to yaw-only boxes of the same centre and sizes. The most vertical axis becomes the height.

    The x axis gives the heading, unless it is the vertical one. With ``faces_ahead``, a horizontal z axis gives it.
    """
    xp, (sizes, quaternion) = library_of(cuboids), _sizes_and_turn(cuboids)
    axes = _axes_of(quaternion)
    up = 2 - abs(reordered(axes[:, 2], (2, 1, 0))).round(decimals=12).argmax(0)  # at 45 degrees, z stays up
    ahead = xp.where((up == 0) | ((up == 1) & faces_ahead), 2, 0)
    x, y = take_along(axes[:, :2], ahead[None, None])[0] * xp.where(up == 0, -xp.sign(axes[0, 2]), 1)
    dx, dy, dz = take_along(sizes, stack([ahead, 3 - up - ahead, up]))
    return stack([*cuboids[:2], cuboids[2] - dz / 2, dx, dy, dz, xp.arctan2(y + 0.0, x)])


def to_footprint(cuboids: Fields, faces_ahead: bool) -> Fields:
    """Return the bird's-eye-view bounding rectangle, aligned with the heading. An empty cuboid stays empty."""
    xp, yaw_only, (sizes, quaternion) = library_of(cuboids), to_yaw_only(cuboids, faces_ahead), _sizes_and_turn(cuboids)
    x, y, z = _axes_of(quaternion).swapaxes(0, 1)
    cos, sin = xp.cos(yaw_only[6]), xp.sin(yaw_only[6])
    extents = stack([(abs(along) * at_least_zero(sizes)).sum(0) for along in (x * cos + y * sin, y * cos - x * sin)])
    is_level = (z != 0).sum(0) == 1  # then the sizes are exact
    return stack([*cuboids[:2], *xp.where(is_level | (sizes < 0).any(0), yaw_only[3:5], extents), yaw_only[6]])


def to_outline(cuboids: Fields) -> Fields:
    """Return the x and y of all eight corners."""
    return to_corners(cuboids)[:, :2].reshape(16, cuboids.shape[1])


def from_euler(boxes: Fields) -> Fields:
    """Convert from Euler angles, where the rotation is Rz(a) Rx(b) Ry(c)."""
    xp = library_of(boxes)
    (ca, cb, cc), (sa, sb, sc) = xp.cos(boxes[6:] / 2), xp.sin(boxes[6:] / 2)
    w, x = ca * cb * cc - sa * sb * sc, ca * sb * cc - sa * cb * sc
    return stack([*boxes[:6], w, x, ca * cb * sc + sa * sb * cc, sa * cb * cc + ca * sb * sc])


def to_euler(cuboids: Fields) -> Fields:
    """Convert to Euler angles via the sum and difference of the outer two, which is exact in gimbal lock."""
    xp, (sizes, (w, x, y, z)) = library_of(cuboids), _sizes_and_turn(cuboids)
    plus, minus = stack([w + x, z + y + 0.0]), stack([w - x, z - y + 0.0])  # the directions of half of each
    middle = 2 * xp.arctan2(xp.sqrt((plus**2).sum(0)), xp.sqrt((minus**2).sum(0))) - np.pi / 2
    (a, b), (c, d) = xp.where((plus == 0).all(0), minus, plus), xp.where((minus == 0).all(0), plus, minus)
    first, last = xp.arctan2(a * d + b * c, a * c - b * d), xp.arctan2(b * c - a * d, a * c + b * d)
    return stack([*cuboids[:3], *sizes, first, middle, last])


def to_corners(cuboids: Fields) -> Fields:
    """Return the corners of cuboids, with shape (8, 3, n)."""
    sizes, quaternion = _sizes_and_turn(cuboids)
    return cuboids[:3] + weighted_sums(_SIGNS, _axes_of(quaternion) * at_least_zero(sizes)[:, None] / 2)


def nearest_cuboids(points: Fields) -> tuple[Fields, Fields, Fields]:
    """Fit cuboids to (8, 3, n) corners by least squares.

    Return the cuboids, a mask of those that fit badly, and a mask of those whose corners are out of order.
    """
    offsets = points - points[0]  # so that large map coordinates lose no precision
    centre, half_sides = offsets.mean(0), weighted_sums(_SIGNS.T, offsets) / 8
    axes = _nearest_axes(half_sides)
    reach = (axes * half_sides).sum(1)  # the third is negative if the faces' corners run clockwise
    misfits = _largest(((offsets - centre - weighted_sums(_SIGNS, axes * reach[:, None])) ** 2).sum(1), 0)
    is_off = misfits > (2 * LARGEST_MISFIT) ** 2 * (reach**2).sum(0)
    is_shuffled = _is_shuffled(points, offsets - centre, min_along(abs(reach)))
    return stack([*(points[0] + centre), *2 * abs(reach), *_quaternion_of(axes)]), is_off, is_shuffled


def _is_shuffled(points: Fields, offsets: Fields, thinnest: Fields) -> Fields:
    """Distinguish a thin box's permuted corners from noisy ones. Only permuted ones are centrally symmetric."""
    xp, twist = library_of(points), _largest(weighted_sums(_TWISTS.T, offsets), (0, 1)) / 8
    is_short = (rounded_to_float32(points.clip(-1e38, 1e38)) == points).all(0).all(0)
    rounding = xp.where(is_short, 2.0**-22, 2.0**-48) * _largest(points, (0, 1))
    is_shuffled = twist > xp.maximum(0.1 * thinnest, rounding)
    some = is_shuffled.copy() if xp is np else slice(None)  # counting them would synchronise with the device
    doubtful = offsets[..., some]
    asymmetry = _largest(stack([min_along(_largest(doubtful + corner, 1)) for corner in doubtful]), 0)
    is_shuffled[some] &= asymmetry < 0.1 * twist[some]
    return is_shuffled


def _nearest_axes(sides: Fields) -> Fields:
    """Return the right-handed unit axes that best fit three nearly perpendicular vectors."""
    xp, sides = library_of(sides), sides / _largest(sides, (0, 1)).clip(1e-300, None)
    order = rising_order(-(sides**2).sum(1))[:, None]
    longest, second, _ = take_along(sides, order)
    first = _unit(longest)
    shortest = abs(first).argmin(0)
    spare = _cross(first, stack([as_numbers(shortest == k) for k in range(3)]))  # for collinear sides
    across = _unit(_cross(_unit(_cross(first, second), spare), first), spare)
    axes = list(take_along(stack([first, across, _cross(first, across)]), rising_order(order)))
    for _, (i, j) in itertools.product(range(3), itertools.combinations(range(3), 2)):  # Jacobi's rotations
        (a, b), (c, d) = dot_products(reordered(sides, (i, j)), reordered(axes, (i, j)))
        angle = xp.arctan2(2 * (a * b - c * d), a * a + d * d - b * b - c * c) / 2
        cos, sin = xp.cos(angle), xp.sin(angle)
        axes[i], axes[j] = cos * axes[i] + sin * axes[j], cos * axes[j] - sin * axes[i]
    x, y = (xp.where((axes[k] * sides[k]).sum(0) < 0, -axes[k], axes[k]) for k in range(2))
    return stack([x, y, _cross(x, y)])
