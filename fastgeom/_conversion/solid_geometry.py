"""Solid geometry for the conversions. Arrays are float64, with one field to a row."""

import itertools
from typing import Final

import numpy as np

from fastgeom._typing import Array

# Each corner's side of the box, along each of its axes.
_SIGNS: Final = np.array([(x, y, z) for z in (-1, 1) for x, y in [(-1, -1), (1, -1), (1, 1), (-1, 1)]], float)
# Products of two or three signs. Summed with these, the corners of a cuboid cancel only if they are in order.
_TWISTS: Final = np.column_stack([_SIGNS * np.roll(_SIGNS, 1, axis=1), _SIGNS.prod(axis=1)])
LARGEST_MISFIT: Final = 0.01  # of a corner, over the diagonal


def _unit(vectors: Array, default: Array | list[list[int]]) -> Array:
    """Scale first, so that no square underflows. A zero vector gives the default."""
    largest = np.abs(vectors).max(axis=0, initial=0)
    scaled = np.where(largest > 0, vectors / np.where(largest > 0, largest, 1), default)
    unit: Array = scaled / np.sqrt(np.sum(scaled**2, axis=0))
    return unit


def _sizes_and_turn(cuboids: Array) -> tuple[Array, Array]:
    """Give the sizes, which a zero quaternion makes 0, and the unit quaternion."""
    return cuboids[3:6] * cuboids[6:].any(axis=0), _unit(cuboids[6:], [[1], [0], [0], [0]])


def _axes_of(quaternion: Array) -> Array:
    w, x, y, z = quaternion
    return np.array(
        [
            [w * w + x * x - y * y - z * z, 2 * (x * y + w * z), 2 * (x * z - w * y)],
            [2 * (x * y - w * z), w * w - x * x + y * y - z * z, 2 * (y * z + w * x)],
            [2 * (x * z + w * y), 2 * (y * z - w * x), w * w - x * x - y * y + z * z],
        ]
    )


def _quaternion_of(axes: Array) -> Array:
    """Each row of the table is a multiple of the quaternion. The one with the largest factor is the most precise."""
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = axes
    table = np.array(
        [
            [1 + xx + yy + zz, yz - zy, zx - xz, xy - yx],
            [yz - zy, 1 + xx - yy - zz, xy + yx, zx + xz],
            [zx - xz, xy + yx, 1 - xx + yy - zz, yz + zy],
            [xy - yx, zx + xz, yz + zy, 1 - xx - yy + zz],
        ]
    )
    best = table[table.diagonal().argmax(axis=1), :, np.arange(len(xx))].T
    return _unit(np.where(best[0] < 0, -best, best), best) + 0.0


def from_upright(lidar: Array) -> Array:
    x, y, z, dx, dy, dz, yaw = lidar
    return np.array([x, y, z + dz / 2, dx, dy, dz, np.cos(yaw / 2), 0 * dx + 0.0, 0 * dx + 0.0, np.sin(yaw / 2)])


def to_upright(cuboids: Array, faces_ahead: bool) -> Array:
    """Keep the centre and the sizes. The most nearly vertical axis becomes the height.

    The x axis gives the heading, unless it is that one. With ``faces_ahead``, a z axis that lies down gives it.
    """
    sizes, quaternion = _sizes_and_turn(cuboids)
    axes = _axes_of(quaternion)
    up = 2 - np.abs(axes[::-1, 2]).round(12).argmax(axis=0)  # at 45 degrees, z stays up
    ahead = np.where((up == 0) | ((up == 1) & faces_ahead), 2, 0)
    x, y = np.take_along_axis(axes[:, :2], ahead[None, None], 0)[0] * np.where(up == 0, -np.sign(axes[0, 2]), 1)
    dx, dy, dz = np.take_along_axis(sizes, np.array([ahead, 3 - up - ahead, up]), 0)
    return np.array([*cuboids[:2], cuboids[2] - dz / 2, dx, dy, dz, np.arctan2(y + 0.0, x)])


def to_footprint(cuboids: Array, faces_ahead: bool) -> Array:
    """Return the rectangle round all that is seen from above, along the heading. An empty cuboid stays empty."""
    upright, (sizes, quaternion) = to_upright(cuboids, faces_ahead), _sizes_and_turn(cuboids)
    x, y, z = _axes_of(quaternion).swapaxes(0, 1)
    cos, sin = np.cos(upright[6]), np.sin(upright[6])
    extents = [np.sum(np.abs(along) * np.maximum(sizes, 0), axis=0) for along in (x * cos + y * sin, y * cos - x * sin)]
    is_level = np.count_nonzero(z, axis=0) == 1  # then the sizes are exact
    return np.array([*cuboids[:2], *np.where(is_level | (sizes < 0).any(axis=0), upright[3:5], extents), upright[6]])


def to_outline(cuboids: Array) -> Array:
    """Return the x and y of all eight corners."""
    return to_corners(cuboids).reshape(8, 3, -1)[:, :2].reshape(16, -1)


def from_euler(boxes: Array) -> Array:
    """The rotation is Rz(a) Rx(b) Ry(c)."""
    (ca, cb, cc), (sa, sb, sc) = np.cos(boxes[6:] / 2), np.sin(boxes[6:] / 2)
    w, x = ca * cb * cc - sa * sb * sc, ca * sb * cc - sa * cb * sc
    return np.array([*boxes[:6], w, x, ca * cb * sc + sa * sb * cc, sa * cb * cc + ca * sb * sc])


def to_euler(cuboids: Array) -> Array:
    """Go through the sum and the difference of the outer angles, which stays exact in gimbal lock."""
    sizes, (w, x, y, z) = _sizes_and_turn(cuboids)
    plus, minus = (w + x) + 1j * (z + y), (w - x) + 1j * (z - y)
    middle = 2 * np.arctan2(np.abs(plus), np.abs(minus)) - np.pi / 2
    plus, minus = np.where(plus == 0, minus, plus), np.where(minus == 0, plus, minus)
    last = np.where(plus == minus, 0, np.angle(plus * minus.conj()))  # a fused product would leave rounding there
    return np.array([*cuboids[:3], *sizes, np.angle(plus * minus), middle, last])


def to_corners(cuboids: Array) -> Array:
    sizes, quaternion = _sizes_and_turn(cuboids)
    offsets = np.tensordot(_SIGNS, _axes_of(quaternion) * np.maximum(sizes, 0)[:, None] / 2, 1)
    corners: Array = (cuboids[:3] + offsets).reshape(24, -1)
    return corners


def nearest_cuboids(corners: Array) -> tuple[Array, Array, Array]:
    """Fit cuboids by least squares. Give them, the mask of those with a corner far off, and of those out of order."""
    points = corners.reshape(8, 3, -1)
    offsets = points - points[0]  # so that map coordinates cost no digits
    centre, half_sides = offsets.mean(axis=0), np.tensordot(_SIGNS.T, offsets, 1) / 8
    axes = _nearest_axes(half_sides)
    reach = np.sum(axes * half_sides, axis=1)  # the third is negative if the faces' corners run clockwise
    misfits = np.linalg.norm(offsets - centre - np.tensordot(_SIGNS, axes * reach[:, None], 1), axis=1).max(axis=0)
    is_off = misfits > LARGEST_MISFIT * 2 * np.linalg.norm(reach, axis=0)
    is_shuffled = _is_shuffled(points, offsets - centre, np.abs(reach).min(axis=0))
    return np.array([*(points[0] + centre), *2 * np.abs(reach), *_quaternion_of(axes)]), is_off, is_shuffled


def _is_shuffled(points: Array, offsets: Array, thinnest: Array) -> Array:
    """Tell a thin box's corners in another order from noisy ones. Only the first are symmetric about their centre."""
    twist = np.abs(np.tensordot(_TWISTS.T, offsets, 1)).max(axis=(0, 1), initial=0) / 8
    is_short = (points.clip(-1e38, 1e38).astype(np.float32) == points).all(axis=(0, 1))
    rounding = np.where(is_short, 2.0**-22, 2.0**-48) * np.abs(points).max(axis=(0, 1), initial=0)
    is_shuffled: Array = twist > np.maximum(0.1 * thinnest, rounding)
    doubtful = offsets[..., is_shuffled]
    asymmetry = np.max([np.abs(doubtful + corner).max(axis=1).min(axis=0) for corner in doubtful], axis=0)
    is_shuffled[is_shuffled] = asymmetry < 0.1 * twist[is_shuffled]
    return is_shuffled


def _nearest_axes(sides: Array) -> Array:
    """Give the right-handed unit axes along which three nearly perpendicular vectors reach the furthest."""
    sides = sides / np.maximum(np.abs(sides).max(axis=(0, 1), initial=0), 1e-300)
    order = np.argsort(-np.sum(sides**2, axis=1), axis=0, kind="stable")[:, None]
    longest, second, _ = np.take_along_axis(sides, order, 0)
    first = _unit(longest, [[1], [0], [0]])
    spare = np.cross(first, np.eye(3)[:, np.abs(first).argmin(axis=0)], axis=0)  # for sides that are in line
    normal = _unit(np.cross(first, second, axis=0), spare)
    across = _unit(np.cross(normal, first, axis=0), spare)
    axes: Array = np.empty_like(sides)
    np.put_along_axis(axes, order, np.array([first, across, np.cross(first, across, axis=0)]), 0)
    for _, (i, j) in itertools.product(range(3), itertools.combinations(range(3), 2)):  # Jacobi's rotations
        (a, b), (c, d) = np.einsum("skn,akn->san", sides[[i, j]], axes[[i, j]])
        angle = np.arctan2(2 * (a * b - c * d), a * a + d * d - b * b - c * c) / 2
        cos, sin = np.cos(angle), np.sin(angle)
        axes[i], axes[j] = cos * axes[i] + sin * axes[j], cos * axes[j] - sin * axes[i]
    axes[:2] *= np.where(np.sum(axes[:2] * sides[:2], axis=1, keepdims=True) < 0, -1, 1)
    axes[2] = np.cross(axes[0], axes[1], axis=0)
    return axes
