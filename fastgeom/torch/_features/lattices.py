"""Where the samples of RoIs lie. Those of one bin are a lattice, which the host works out from the RoI's row."""

from typing import NamedTuple

import numpy as np

from fastgeom._typing import Array


class Lattices(NamedTuple):
    """The leading axes are (RoIs, bins). A sample lies at ``origin + row * down + column * across``."""

    steps: Array  # (6,): origin, down and across, each as y and x
    rows: Array
    columns: Array
    share: Array  # of one sample in its bin's mean; 0 if the bin has none, even outside the map


class _Axis(NamedTuple):
    """The leading axes are (RoIs, bins along this axis), or broadcast to those."""

    origin: Array
    step: Array
    samples: Array
    share: Array


@np.errstate(all="ignore")
def aligned_lattices(
    boxes: Array, bins: list[int], scale: float, samples: int, aligned: bool, height: int, width: int
) -> Lattices:
    """Take rows of ``x1, y1, x2, y2``, or of ``x, y, w, h, angle`` with the angle of ``clockwise=False``."""
    # Sizes keep the boxes' precision, as in mmcv, because their rounding decides how many samples a bin has.
    scaled = boxes[:, :4] * boxes.dtype.type(scale)
    shift = boxes.dtype.type(0.5 if aligned else 0)
    is_rotated = boxes.shape[1] == 5
    pivot = scaled[:, :2] - shift
    size = scaled[:, 2:] if is_rotated else (scaled[:, 2:] - shift) - pivot
    size = size if aligned else np.maximum(size, 1)
    angle = boxes[:, 4:].astype(float) if is_rotated else np.zeros((len(boxes), 1))
    is_finite = np.isfinite(np.hstack([pivot, size, angle])).all(1, keepdims=True)

    cos, sin, x, y = np.cos(angle), np.sin(angle), pivot[:, :1].astype(float), pivot[:, 1:].astype(float)
    corners_x, corners_y = np.array([-1, -1, width, width]) - x, np.array([-1, height, -1, height]) - y
    down = _axis(size[:, 1:], is_rotated, bins[0], samples, corners_y * cos + corners_x * sin)
    across = _axis(size[:, :1], is_rotated, bins[1], samples, corners_x * cos - corners_y * sin)
    down = down._replace(samples=np.where(is_finite, down.samples, 0), share=np.where(is_finite, down.share, 1))
    return _crossed(down, across._replace(share=np.where(is_finite, across.share, 1)), y, x, cos, sin)


def _axis(size: Array, is_centred: bool, bins: int, samples: int, map_corners: Array) -> _Axis:
    bin_size = size / size.dtype.type(bins)
    grid = np.full(size.shape, samples) if samples > 0 else np.ceil(bin_size).astype(float)
    step = size.astype(float) / bins / grid
    origin = size.astype(float) * (np.arange(bins) - bins * is_centred / 2) / bins + step / 2
    if samples > 0:
        return _Axis(origin, step, grid, 1 / grid)
    # A huge RoI has a huge grid, so leave out what cannot touch the map. One such sample stays, for a maximum's sake.
    least, most = map_corners.min(1, keepdims=True), map_corners.max(1, keepdims=True)
    first = np.clip(np.floor((least - origin) / step) - 1, 0, grid)
    last = np.clip(np.ceil((most - origin) / step) + 2, 0, grid)
    count = np.where((grid > 0) & (last > first), np.minimum(last - first, _most_samples(most - least)), 0)
    return _Axis(origin + first * step, step, count, np.where(grid > 0, 1 / grid, 0))


def _most_samples(reach: Array) -> Array:
    """Samples are over half a pixel apart. Rounding may say otherwise, for a RoI far beyond any image."""
    return np.asarray(np.minimum(2 * reach + 6, 2**16))


@np.errstate(all="ignore")
def pixel_lattices(boxes: Array, bins: list[int], scale: float, height: int, width: int) -> Lattices:
    """Give the whole pixels that each bin touches, for rows of ``x1, y1, x2, y2`` that include the last pixel."""
    start, end = boxes[:, :2] * boxes.dtype.type(scale), (boxes[:, 2:] + 1) * boxes.dtype.type(scale)
    size = end - start
    is_full = ((size > 0) & np.isfinite(size)).all(1, keepdims=True)
    one = np.ones((len(boxes), 1))

    def axis(column: int, parts: int, pixels: int) -> _Axis:
        edges = np.arange(parts + 1, dtype=boxes.dtype) * (size[:, [column]] / size.dtype.type(parts))
        edges = np.where(is_full, edges + start[:, [column]], 0).clip(0, pixels)
        first = np.floor(edges[:, :-1])
        return _Axis(first, one, np.ceil(edges[:, 1:]) - first, one)

    return _crossed(axis(1, bins[0], height), axis(0, bins[1], width), 0 * one, 0 * one, one, 0 * one)


def _crossed(down: _Axis, across: _Axis, y: Array, x: Array, cos: Array, sin: Array) -> Lattices:
    """Pair each row of bins with each column, and turn them about (y, x)."""
    shape = len(y), down.origin.shape[1], across.origin.shape[1]
    down, across = _Axis(*(one[:, :, None] for one in down)), _Axis(*(one[:, None, :] for one in across))
    y, x, cos, sin = (one[:, :, None] for one in (y, x, cos, sin))
    origin = (y + down.origin * cos) - across.origin * sin, (x + down.origin * sin) + across.origin * cos
    steps = *origin, down.step * cos, down.step * sin, -across.step * sin, across.step * cos

    def by_bin(values: Array) -> Array:
        return np.broadcast_to(values, shape).reshape(shape[0], shape[1] * shape[2])

    rows, columns = (by_bin(np.nan_to_num(one.samples).astype(np.int64)) for one in (down, across))
    return Lattices(np.stack([by_bin(one) for one in steps], -1), rows, columns, by_bin(down.share * across.share))
