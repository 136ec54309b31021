"""Seeded float32 data for the benchmarks."""

import os
from functools import partial
from pathlib import Path

import numpy as np

import fastgeom

#: The files of real data that were asked for, and are not there.
missing_data: set[str] = set()
NO_CAP = 10**6  # on an image's detections, in the scoring workload


def boxes(seed, count, span, sizes):
    rng = np.random.default_rng(seed)
    centres, angles = rng.uniform(0, span, (count, 2)), rng.uniform(-np.pi, np.pi, count)
    return np.column_stack([centres, rng.uniform(*sizes, (count, 2)), angles]).astype(np.float32)


def jitter(seed, rows, deviations):
    return (rows + np.random.default_rng(seed).normal(0, deviations, rows.shape)).astype(np.float32)


def crowded(n=1000, m=1000):
    return boxes(1, n, 20, (20, 100)), boxes(2, m, 20, (20, 100))


def crowded_detections(count=10_000):
    return crowded(count, 0)[0], np.random.default_rng(54).random(count, np.float32)


def stack(count, slope):
    """One polygon of long thin parts above each other, as the arguments of Polygons.from_offsets."""
    left, right = np.random.default_rng(55).uniform([0, 900], [100, 1000], (count, 2)).T
    xs = np.column_stack([left, right, right, left])
    corners = np.stack([xs, np.arange(count)[:, None] + [0, 0, 0.5, 0.5] + slope * xs], -1).reshape(-1, 2)
    return corners.astype(np.float32), np.arange(0, 4 * count + 1, 4), [0, count], np.arange(count + 1)


def scene(count=4000):
    span = 4000 * np.sqrt(count / 4000)
    return boxes(3, count, span, (10, 80)), boxes(4, count, span, (10, 80))


def small():
    return boxes(5, 8, 100, (20, 100)), boxes(6, 8, 100, (20, 100))


def aligned():
    first = boxes(7, 1_000_000, 1000, (20, 100))
    return first, jitter(8, first, (4, 4, 2, 2, 0.1))


def rois():
    """Return a feature map, and rotated RoIs on its image."""
    maps = np.random.default_rng(40).standard_normal((1, 256, 256, 256), np.float32)
    return maps, np.pad(boxes(41, 2000, 1024, (10, 100)), [(0, 0), (1, 0)])


def deformable():
    """Return a feature map, offsets and filters."""
    normal = partial(np.random.default_rng(42).standard_normal, dtype=np.float32)
    return [normal((1, 256, 64, 64)), 2 * normal((1, 18, 64, 64)), normal((256, 256, 3, 3)) / 48]


def grouped():
    """The same, with offsets for 16 deform groups."""
    normal = partial(np.random.default_rng(44).standard_normal, dtype=np.float32)
    return [normal((1, 64, 180, 320)), 2 * normal((1, 16 * 18, 180, 320)), normal((64, 64, 3, 3)) / 24]


def masks():
    """Return maps of one channel, and a RoI of about 300 x 300 on each."""
    rng = np.random.default_rng(45)
    starts, sizes = rng.uniform(0, [1000, 470], (64, 2)), rng.uniform(270, 330, (64, 2))
    maps = rng.integers(2, size=(64, 1, 800, 1333), dtype=np.uint8).astype(np.float32)
    return [maps, np.column_stack([np.arange(64), starts, starts + sizes]).astype(np.float32)]


def one_huge_roi():
    return [
        np.random.default_rng(45).standard_normal((1, 1, 4096, 4096), np.float32),
        np.float32([[0, 0, 0, 4096, 4096]]),
    ]


def attention():
    """Return the arguments of an encoder's layer: each pixel attends to places within a few pixels of its own."""
    rng, sides = np.random.default_rng(46), np.array([128, 64, 32, 16])
    own = np.vstack([(np.indices((side, side)).reshape(2, -1).T[:, ::-1] + 0.5) / side for side in sides])
    offsets = rng.normal(0, 3, (2, len(own), 8, 4, 4, 2)) / sides[:, None, None]
    value, weights = (
        rng.standard_normal((2, len(own), 8, 32), np.float32),
        rng.random(offsets.shape[:-1], np.float32) / 8,
    )
    levels = np.column_stack([sides, sides]), np.cumsum(sides**2) - sides**2
    return [value, *levels, (own[:, None, None, None] + offsets).astype(np.float32), weights]


def corners(rotated):
    """Return the (n, 8) corners of rotated boxes, in their dtype."""
    x, y, w, h, angle = rotated.astype(float).T[:, :, None]
    along, across = w / 2 * [-1, 1, 1, -1], h / 2 * [-1, -1, 1, 1]
    cos, sin = np.cos(angle), np.sin(angle)
    points = np.stack([x + along * cos - across * sin, y + along * sin + across * cos], axis=-1)
    return points.reshape(-1, 8).astype(rotated.dtype)


def real_data(name):
    """Open a file under $FASTGEOM_TEST_DATA/data, or give None."""
    folder = os.environ.get("FASTGEOM_TEST_DATA")
    if folder and Path(folder, "data", name).exists():
        return np.load(Path(folder, "data", name))
    missing_data.add(name)
    return None


def boxes_3d(rotated, seed=9):
    """Stand rotated boxes near the ground, so that all their heights overlap."""
    rng = np.random.default_rng(seed)
    z, dz = rng.uniform(0, 0.5, len(rotated)), rng.uniform(1.5, 2, len(rotated))
    return np.column_stack([rotated[:, :2], z, rotated[:, 2:4], dz, rotated[:, 4]]).astype(np.float32)


def lidar(point_count, box_count):
    """Return points in random order, a tenth of them inside boxes, at 100 boxes to a square of 100 m."""
    span, rng = 10 * np.sqrt(box_count), np.random.default_rng(10)
    objects = boxes_3d(boxes(11, box_count, span, (2, 5.5)))
    points = rng.uniform(0, [span, span, 2.2, 1], (point_count, 4))
    return points.astype(np.float32), objects


def sweep():
    real = real_data("argoverse2_sweep.npz")
    return (real["points"].astype(np.float32), real["boxes"].astype(np.float32)) if real else lidar(99_229, 81)


#: The size of a voxel, the bounds, and the limits on points and on voxels.
GRIDS = {
    "pillars": ((0.2, 0.2, 8), (-51.2, -51.2, -5, 51.2, 51.2, 3), 20, 30_000),
    "small voxels": ((0.075, 0.075, 0.2), (-54, -54, -5, 54, 54, 3), 10, 120_000),
}


def cloud():
    return np.random.default_rng(43).permutation(sweep()[0])[:16_384, :3].copy()


def awkward_clouds(count):
    """Return clouds of one point to a unit of volume or of area, by name."""
    unit, rows = np.random.default_rng(44).random((count, 3)), np.arange(count)[:, None]
    even = unit * np.cbrt(count)
    clouds = {
        "evenly spread": even,
        "with an outlier": np.where(rows == 7, 1e12, even),
        "flat": unit * np.sqrt([count, count, 0]),
        "half of them equal": np.where(rows < count // 2, even, 0),
    }
    return {name: points.astype(np.float32) for name, points in clouds.items()}


def detections(count=20_000, seed=12):
    """Return ten noisy copies of each object, in random order, and their scores."""
    rng = np.random.default_rng(seed)
    objects = boxes(seed + 1, count // 10, 4000 * np.sqrt(count / 20_000), (20, 80))
    copies = jitter(seed + 2, np.repeat(objects, 10, axis=0), (3, 3, 2, 2, 0.05))
    return rng.permutation(copies), rng.random(count, np.float32)


def with_outlier_and_giant(rotated):
    middle = rotated[:, 0].max() / 2
    return np.vstack([rotated, [1e12, 1e12, 50, 50, 1], [middle, middle, 4 * middle, 4 * middle, 0.3]]).astype(
        np.float32
    )


def anchors():
    """Return the 196,416 axis-aligned anchors of a RetinaNet on 1,024 pixels, and 200 labels."""
    levels = []
    for stride in (8, 16, 32, 64, 128):
        places = np.arange(stride / 2, 1024, stride)
        y, x, size, aspect = np.meshgrid(
            places, places, 4 * stride * np.exp2([0, 1 / 3, 2 / 3]), [0.5, 1, 2], indexing="ij"
        )
        levels.append(np.stack([x, y, size / np.sqrt(aspect), size * np.sqrt(aspect), 0 * x], axis=-1).reshape(-1, 5))
    return np.concatenate(levels, dtype=np.float32), boxes(27, 200, 1024, (10, 80))


def proposals():
    rng = np.random.default_rng(20)
    rows = boxes(21, 30_000, 1024, (1, 1))
    rows[:, 2:4] = np.exp(rng.uniform(2.5, 5.5, (30_000, 2)))
    return rows, rng.random(30_000, np.float32)


def ends(rotated):
    """Return x1, y1, x2, y2 of the same boxes at an angle of 0."""
    return np.hstack([rotated[:, :2] - rotated[:, 2:4] / 2, rotated[:, :2] + rotated[:, 2:4] / 2])


def rows(angle):
    """Return a million points among 1,000 long boxes that lie side by side, with the whole scene turned."""
    points = np.random.default_rng(22).uniform([-250, -0.5, 0], [250, 999.5, 2], (1_000_000, 3))
    long_boxes = np.linspace([0, 0, 0, 500, 0.8, 2, angle], [0, 999, 0, 500, 0.8, 2, angle], 1000)
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    points[:, :2], long_boxes[:, :2] = points[:, :2] @ turn, long_boxes[:, :2] @ turn
    return points.astype(np.float32), long_boxes.astype(np.float32)


def shelves(lattice, shuffled):
    """Return four points in each of a lattice of touching cubes, and the cubes."""
    rng = np.random.default_rng(23)
    places = np.indices(lattice).reshape(3, -1).T * 2.0
    points = np.repeat(places, 4, axis=0) + rng.uniform([-0.9, -0.9, 0.1], [0.9, 0.9, 1.9], (4 * len(places), 3))
    cubes = np.column_stack([places, np.tile([2, 2, 2, 0], (len(places), 1))])
    return [(rng.permutation(one) if shuffled else one).astype(np.float32) for one in (points, cubes)]


def scoring(copies=1):
    """Return DOTA's detections, and a noisy copy of those that NMS keeps as the truth, as `evaluate`'s arguments."""
    data = real_data("dota_premerge.npz")
    if data is None:
        return None
    found, is_true = fastgeom.box_convert(data["quads"], "quadri", "rotated").astype(np.float32), data["kept_published"]
    one = {"boxes": found, "scores": data["scores"].astype(np.float32), "labels": data["labels"]}
    one |= {"truth": jitter(24, found[is_true], (1.5, 1.5, 0, 0, 0.03)), "truth_labels": data["labels"][is_true]}
    images = data["image"] + len(data["image_names"]) * np.arange(copies)[:, None]
    many = {name: np.concatenate([field] * copies) for name, field in one.items()}
    return many | {"images": images.ravel(), "truth_images": images[:, is_true].ravel()}


def tiled():
    """Return DOTA's detections in their tiles' coordinates, as `merge_tiles` takes them."""
    data = real_data("dota_premerge.npz")
    if data is None:
        return None
    starts = data["patch"][:, 1:]
    found = data["quads"] - np.tile(starts, 4), data["scores"], np.hstack([starts, starts + 600])
    return *(one.astype(np.float32) for one in found), data["image"], data["labels"]


def slanted(*angles):
    """Return 20,000 long boxes side by side, in a field for each angle, and their scores."""
    fields, turns = np.arange(20_000) * len(angles) // 20_000, np.radians(angles)
    centres = 1j * np.arange(20_000) * np.exp(1j * turns[fields]) + 50_000 * fields
    boxes = np.column_stack([centres.real, centres.imag, np.tile([5000, 0.8], (20_000, 1)), turns[fields]])
    return boxes.astype(np.float32), np.random.default_rng(27).random(20_000, np.float32)


def point_sets():
    rng = np.random.default_rng(25)
    return (rng.uniform(0, 1000, (100_000, 1, 2)) + rng.normal(0, 20, (100_000, 9, 2))).astype(np.float32)


def blobs(seed, count, corners):
    """The same seed gives the same outlines, whatever the number of corners."""
    rng = np.random.default_rng(seed)
    centres, sizes, phases = (
        rng.uniform(0, high, (count, 1, len(high))) for high in ([20, 20], [7.5, 5, 3], [7, 7, 7])
    )
    angles = (np.arange(corners)[:, None] + rng.uniform(-0.3, 0.3, (count, corners, 1))) * 2 * np.pi / corners
    radii = 30 + (sizes * np.cos(angles * [2, 3, 5] + phases)).sum(-1, keepdims=True)
    return (centres + radii * np.cos(angles - [0, np.pi / 2])).astype(np.float32)


def cuboids(span):
    rng = np.random.default_rng(26)
    parts = rng.uniform(0, span, (2, 300, 3)), rng.uniform(1, 4, (2, 300, 3)), rng.normal(size=(2, 300, 4))
    return tuple(np.concatenate(parts, axis=-1, dtype=np.float32))
