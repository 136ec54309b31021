"""The operators on feature maps, one output at a time, with SciPy's interpolation."""

import cmath
import itertools
import math

import numpy as np
from scipy.ndimage import map_coordinates


def sample(maps, y, x, mode="nearest"):
    """Return every channel's value at one place."""
    if not (-1 <= y <= maps.shape[1] and -1 <= x <= maps.shape[2]):
        return np.zeros(len(maps))
    return np.array([map_coordinates(one, [[y], [x]], order=1, mode=mode)[0] for one in maps])


def roi_align(maps, rois, bins, scale, ratio, reduce=np.mean, aligned=True, clockwise=False):
    """RoIs are upright or rotated, by their width."""
    result = np.zeros((len(rois), maps.shape[1], *bins))
    for out, (image, *box) in zip(result, rois, strict=True):
        a, b, c, d = np.array(box[:4]) * scale
        w, h = (c, d) if len(box) == 5 else (c - a, d - b)
        w, h = (w, h) if aligned else (max(w, 1), max(h, 1))
        centre = complex(a, b) + (0 if len(box) == 5 else complex(w, h) / 2) - aligned * complex(0.5, 0.5)
        turn = cmath.exp(1j * box[4] * (1 if clockwise else -1)) if len(box) == 5 else 1
        rows, columns = (ratio or math.ceil(size / count) for size, count in zip((h, w), bins, strict=True))
        for i, j in np.ndindex(*bins) if rows > 0 and columns > 0 else ():
            down = ((i + (np.arange(rows) + 0.5) / rows) / bins[0] - 0.5) * h
            across = ((j + (np.arange(columns) + 0.5) / columns) / bins[1] - 0.5) * w
            places = [centre + turn * complex(u, v) for v in down for u in across]
            out[:, i, j] = reduce([sample(maps[int(image)], one.imag, one.real) for one in places], axis=0)
    return result


def riroi_align(maps, rois, bins, scale, ratio, orientations, clockwise):
    pooled = roi_align(maps, rois, bins, scale, ratio, aligned=False, clockwise=clockwise)
    runs = pooled.reshape(len(rois), -1, orientations, *bins)
    for run, angle in zip(runs, rois[:, 5], strict=True):
        whole, part = divmod(angle / math.tau * orientations, 1)
        run[:] = (1 - part) * np.roll(run, int(whole), 1) + part * np.roll(run, int(whole) - 1, 1)
    return runs.reshape(pooled.shape)


def roi_pool(maps, rois, bins, scale):
    result = np.zeros((len(rois), maps.shape[1], *bins))
    for out, (image, x1, y1, x2, y2) in zip(result, rois, strict=True):
        ys, xs = np.linspace(y1, y2 + 1, bins[0] + 1) * scale, np.linspace(x1, x2 + 1, bins[1] + 1) * scale
        for i, j in np.ndindex(*bins) if x2 + 1 > x1 and y2 + 1 > y1 else ():
            rows = [y for y in range(maps.shape[2]) if y + 1 > ys[i] and y < ys[i + 1]]
            columns = [x for x in range(maps.shape[3]) if x + 1 > xs[j] and x < xs[j + 1]]
            if rows and columns:
                out[:, i, j] = maps[int(image)][:, rows][:, :, columns].max((1, 2))
    return result


def rotated_feature_align(maps, boxes, scale, points):
    result = maps.copy()
    for image, row, column in np.ndindex(*boxes.shape[:3]):
        y, x, w, h = boxes[image, row, column, :4] * scale
        turn = cmath.exp(1j * boxes[image, row, column, 4])
        for step in [0, *(complex(a * w, b * h) / 2 for a in (1, -1) for b in (1, -1))][:points]:
            place = complex(x, y) + turn * step
            result[image, :, row, column] += sample(maps[image], place.imag, place.real)
    return result


def deformable(maps, offset, mask, weight, stride, padding, dilation, groups, deform_groups):
    filters, depth, *kernel = weight.shape
    result = np.zeros((len(maps), filters, *offset.shape[2:]))
    taps = list(itertools.product(range(deform_groups), *map(range, kernel)))
    for image, *position in np.ndindex(len(maps), *offset.shape[2:]):
        patch = np.zeros((maps.shape[1], *kernel))
        for tap, (group, i, j) in enumerate(taps):
            at = (slice(None), *position)
            place = np.multiply(position, stride) - padding + np.multiply((i, j), dilation)
            channels = np.split(np.arange(maps.shape[1]), deform_groups)[group]
            value = sample(maps[image, channels], *place + offset[image][at][2 * tap : 2 * tap + 2], "grid-constant")
            patch[channels, i, j] = value * mask[image][at][tap]
        for one in range(filters):
            first = one // (filters // groups) * depth
            result[(image, one, *position)] = np.sum(weight[one] * patch[first : first + depth])
    return result


def attention(value, shapes, starts, locations, weights):
    result = np.zeros((*locations.shape[:3], value.shape[3]))
    for image, query, head, level, point in np.ndindex(weights.shape):
        (height, width), (x, y) = shapes[level], locations[image, query, head, level, point]
        maps = value[image, starts[level] :, head][: height * width].T.reshape(-1, height, width)
        found = sample(maps, y * height - 0.5, x * width - 0.5, "grid-constant")
        result[image, query, head] += weights[image, query, head, level, point] * found
    return result.reshape(*result.shape[:2], -1)


def deform_roi_pool(maps, rois, offset, bins, scale, ratio, gamma):
    """Each bin is that of the whole RoI, moved."""
    result = np.zeros((len(rois), maps.shape[1], *bins))
    for number, i, j in np.ndindex(len(rois), *bins):
        shift = gamma * (rois[number, 3:] - rois[number, 1:3]) * offset[number, :, i, j]
        result[number, :, i, j] = roi_align(maps, [rois[number] + [0, *shift, *shift]], bins, scale, ratio)[0, :, i, j]
    return result


def carafe(maps, masks, kernel, groups, scale):
    result, padded = (
        np.zeros((*maps.shape[:2], *masks.shape[2:])),
        np.pad(maps, [(0, 0)] * 2 + [(kernel // 2,) * 2] * 2),
    )
    for image, channel, y, x in np.ndindex(result.shape):
        weights = masks[image, :, y, x].reshape(groups, kernel, kernel)[channel * groups // maps.shape[1]]
        result[image, channel, y, x] = np.sum(
            weights * padded[image, channel, y // scale :, x // scale :][:kernel, :kernel]
        )
    return result
