"""Seeded input for the operators on feature maps, as float64 arrays."""

import numpy as np

SHAPE = 2, 4, 7, 9
SCALE = 0.5


def maps(rng, channels=SHAPE[1]):
    return rng.normal(size=(SHAPE[0], channels, *SHAPE[2:]))


def rotated_rois(rng, count=12):
    """Some lie over a border or outside the map, and every third is below a pixel."""
    sizes = rng.uniform(1, 16, (count, 2)) * np.where(np.arange(count) % 3, 1, 0.05)[:, None]
    centres = rng.uniform(-5, 22, (count, 2))
    return np.column_stack([rng.integers(SHAPE[0], size=count), centres, sizes, rng.uniform(-7, 7, count)])


def axis_aligned_rois(rng, count=12):
    rois = rotated_rois(rng, count)
    return np.column_stack([rois[:, 0], rois[:, 1:3] - rois[:, 3:5] / 2, rois[:, 1:3] + rois[:, 3:5] / 2])


def box_for_each_pixel(rng):
    return rotated_rois(rng, SHAPE[0] * SHAPE[2] * SHAPE[3])[:, 1:].reshape(SHAPE[0], *SHAPE[2:], 5)


def convolution(
    rng, kernel=(3, 2), stride=(2, 1), padding=(1, 0), dilation=(1, 2), groups=2, deform_groups=2, channels=SHAPE[1]
):
    """Return the maps, offsets, mask and filters, and then the options."""
    size = (
        np.add(SHAPE[2:], np.multiply(padding, 2)) - np.multiply(dilation, np.subtract(kernel, 1)) - 1
    ) // stride + 1
    taps = deform_groups * kernel[0] * kernel[1]
    offset, mask = rng.normal(0, 2, (SHAPE[0], 2 * taps, *size)), rng.random((SHAPE[0], taps, *size))
    weight = rng.normal(size=(4, channels // groups, *kernel))
    return (maps(rng, channels), offset, mask, weight), (stride, padding, dilation, groups, deform_groups)


def attention(rng, channels=4, queries=6, points=3):
    """Two heads on two levels. Some locations are outside."""
    shapes, axes = np.array([[5, 4], [2, 3]]), (2, queries, 2, 2, points)
    return [
        rng.normal(size=(2, 26, 2, channels)),
        shapes,
        np.array([0, 20]),
        rng.uniform(-0.3, 1.3, (*axes, 2)),
        rng.random(axes),
    ]


def filter_turns(rng, orientations=2, rotations=3):
    orders = [rng.permutation(orientations * 9) + 1 for _ in range(rotations)]
    return np.stack(orders, -1).reshape(orientations, 3, 3, rotations).astype(np.int32)


def calls(rng, channels=SHAPE[1]):
    """Return one call of each path: the function's name, its arrays, which of them have a gradient, and its options."""
    (image, offset, mask, weight), options = convolution(
        rng, groups=2 - channels % 2, deform_groups=2 - channels % 2, channels=channels
    )
    upright, rotated, points = axis_aligned_rois(rng), rotated_rois(rng), rng.normal(size=(2, 9, 2))
    return {
        "mean": ("roi_align", [image, upright], [0], ((2, 3), SCALE, 2)),
        "adaptive mean": ("roi_align", [image, upright], [0], ((2, 3), SCALE, 0, "avg", False)),
        "max": ("roi_align", [image, upright], [0], ((2, 3), SCALE, 2, "max")),
        "adaptive max": ("roi_align", [image, upright], [0], ((2, 3), SCALE, 0, "max")),
        "rotated": ("roi_align_rotated", [image, rotated], [0], ((2, 3), SCALE, 2, True, True)),
        "adaptive rotated": ("roi_align_rotated", [image, rotated], [0], ((2, 3), SCALE)),
        "riroi": ("riroi_align_rotated", [image, rotated], [0], ((2, 3), SCALE, 2, 4)),
        "pool": ("roi_pool", [image, upright], [0], ((2, 3), SCALE)),
        "feature align": ("rotated_feature_align", [image, box_for_each_pixel(rng)], [0], (SCALE, 5)),
        "deformable": ("deform_conv2d", [image, offset, weight], [0, 1, 2], options),
        "modulated": ("modulated_deform_conv2d", [image, offset, mask, weight, weight[:, 0, 0, 0]], range(5), options),
        "attention": ("ms_deform_attn", attention(rng, channels), [0, 3, 4], ()),
        "shifted": (
            "deform_roi_pool",
            [image, upright, rng.normal(size=(12, 2, 2, 3))],
            [0, 2],
            ((2, 3), SCALE, 0, 0.3),
        ),
        "carafe": ("carafe", [image, rng.random((2, 18, 14, 18))], [0, 1], (3, 2, 2)),
        "filter": ("active_rotated_filter", [rng.normal(size=(2, 3, 2, 3, 3)), filter_turns(rng)], [0], ()),
        "chamfer": ("chamfer_distance", [points, rng.normal(size=(2, 5, 2))], [0, 1], ()),
    }


CALLS = list(calls(np.random.default_rng(0)))
