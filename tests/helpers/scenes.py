"""Seeded shapes for the tests."""

import numpy as np
from scipy.spatial.transform import Rotation


def rotated(rng, count, span=100, sizes=(5, 60)):
    return np.column_stack(
        [rng.uniform(0, span, (count, 2)), rng.uniform(*sizes, (count, 2)), rng.uniform(-7, 7, count)]
    )


def upright(rng, count, span=100):
    """float32 rows of x1, y1, x2, y2."""
    starts = rng.uniform(0, span, (count, 2))
    return np.column_stack([starts, starts + rng.uniform(5, 60, (count, 2))]).astype(np.float32)


def xyxy(rng, count, span=100, sizes=(5, 60)):
    return ends(rotated(rng, count, span, sizes))


def ends(boxes):
    """x1, y1, x2, y2 of the same boxes at an angle of 0."""
    return np.hstack([boxes[:, :2] - boxes[:, 2:4] / 2, boxes[:, :2] + boxes[:, 2:4] / 2])


def corners(boxes):
    centres = boxes[:, :1] + 1j * boxes[:, 1:2]
    offsets = boxes[:, 2:3] * [-1, 1, 1, -1] + 1j * boxes[:, 3:4] * [-1, -1, 1, 1]
    return (centres + offsets / 2 * np.exp(1j * boxes[:, 4:])).view(float)


def quadri(rng, count, span=100, sizes=(5, 60)):
    """Any four points: convex, concave and self-crossing in about equal parts."""
    points = rng.uniform(-0.5, 0.5, (count, 4, 2)) * rng.uniform(*sizes, (count, 1, 1))
    return (points + rng.uniform(0, span, (count, 1, 2))).reshape(count, 8)


def notched(rng, count, span=100, sizes=(5, 60)):
    """Polygons of six corners, as flat rows: rectangles with a quarter cut out."""
    a, b, c, d = corners(rotated(rng, count, span, sizes)).reshape(-1, 4, 2).transpose(1, 0, 2)
    return np.hstack([a, b, (b + c) / 2, (a + c) / 2, (c + d) / 2, d])


def boxes_3d(rng, count, span=100, sizes=(5, 60)):
    x, y, dx, dy, yaw = rotated(rng, count, span, sizes).T
    return np.column_stack([x, y, rng.uniform(-2, 2, count), dx, dy, rng.uniform(1, 5, count), yaw])


def cuboids(rng, count, span=100, sizes=(5, 60)):
    centres = rng.uniform(0, [span, span, 10], (count, 3))
    return np.column_stack([centres, rng.uniform(*sizes, (count, 3)), rng.normal(0, 5, (count, 4))])


def rigidly_moved(boxes, turn, shift):
    turned = turn * Rotation.from_quat(boxes[:, [7, 8, 9, 6]])
    return np.column_stack([turn.apply(boxes[:, :3]) + shift, boxes[:, 3:6], turned.as_quat()[:, [3, 0, 1, 2]]])


def footprints(boxes):
    return boxes[:, [0, 1, 3, 4, 6]]


def centred(boxes):
    """The same 3D boxes with z at the centre."""
    return boxes + boxes[:, 5:6] / 2 * [0, 0, 1, 0, 0, 0, 0]


RANDOM = {"rotated": rotated, "xyxy": xyxy, "quadri": quadri, "3d": boxes_3d, "cuboid": cuboids}


def detections(rng, kind, count, span=300):
    """Clusters of near copies, with exact copies and empty shapes among them."""
    objects = RANDOM[kind](rng, max(count // 6, 1), span)
    rows = objects[rng.integers(len(objects), size=count)]
    rows = rows + rng.normal(0, 0.4, rows.shape) * (rng.random((count, 1)) < 0.9)
    return rows * (rng.random((count, 1)) < 0.97)


def awkward_boxes(rng, count):
    """Rotated boxes that defeat a uniform grid."""
    boxes = detections(rng, "rotated", count, span=1000)
    yield np.vstack([boxes, [1e12, 1e12, 9, 9, 0], [1e12, 1e12 + 1, 9, 9, 0], [0, 0, 1e5, 1e5, 1]])
    yield boxes * (10 ** rng.uniform(-2, 2, (count, 1))) ** [0, 0, 1, 1, 0]
    yield boxes * [0.1, 0.1, 1, 1, 1] + 7.0 ** rng.integers(0, 14, (count, 1)) * [1, -1, 0, 0, 0]  # far towns
    yield boxes * [5, 0, 1, 1, 1]
    yield boxes * [1e-3, 1e-3, 1, 1, 1]  # one pile
    yield boxes * [1e-30, 1e-30, 1e-30, 1e-30, 1]


def stacked_boxes(rng, count):
    """3D boxes that only z can tell apart."""
    boxes = boxes_3d(rng, count, span=20, sizes=(2, 6))
    shelves = boxes + rng.uniform(0, 60, (count, 1)) * [0, 0, 1, 0, 0, 0, 0]
    yield shelves
    yield shelves * [0, 0, 20, 1, 1, 1, 1]  # one column
    yield np.vstack([shelves[:300] * [0.01, 0.01, 9, 1, 1, 1, 1], boxes[300:] * [30, 30, 1, 1, 1, 1, 1]])  # a tower
    yield np.vstack([shelves, [0, 0, 1e12, 4, 4, 4, 0], [0, 0, -1e5, 9, 9, 1e6, 1], [0, 0, 30, 1e5, 1e5, 0.1, 0]])
    yield shelves + np.array([5e5, 1e7, 1e7, 0, 0, 0, 0])
    yield np.pad(np.indices((9, 9, 9)).reshape(3, -1).T * 2.0, [(0, 0), (0, 4)]) + np.array([0, 0, 0, 2, 2, 2, 0])


def column(count):
    """Cubes of side 2, each standing on the last."""
    return np.array([0, 0, 0, 2, 2, 2, 0]) + np.arange(count)[:, None] * [0, 0, 2.0, 0, 0, 0, 0]


def cloud(rng, count, span=100):
    return rng.uniform([-10, -10, -3], [span + 10, span + 10, 7], (count, 3))


def awkward_layouts(rng):
    """Points and 3D boxes that defeat a uniform grid."""
    points, boxes = cloud(rng, 3000), boxes_3d(rng, 300, sizes=(2, 10))
    far, giant = [1e12, -1e12, 0, 4, 4, 2, 1], [0, 0, -9, 1e5, 1e5, 20, 0.3]
    yield np.vstack([points, [1e12, -1e12, 1]]), np.insert(boxes, [7, 100], [giant, far], axis=0)
    for offsets in ([[5e5, 1e7]], [[0, 0], [1e7, 0], [1e7, 3e6]], 1e3 * 4.0 ** np.arange(12)[:, None] * [1, -1]):
        shift = np.pad(offsets, [(0, 0), (0, 5)])  # map coordinates, and towns far apart
        yield points + np.resize(shift[:, :3], points.shape), boxes + np.resize(shift, boxes.shape)
    yield points, boxes[:1] * [1, 1, 1, 9, 9, 1, 1] + rng.normal(0, 0.1, boxes.shape)  # a pile
    yield points, boxes * (10 ** rng.uniform(-2, 2, (300, 1))) ** [0, 0, 0, 1, 1, 0, 0]
    yield points, boxes * [1, 1, 1, 50, 0.1, 1, 1]  # needles
    yield points * [1, 0.01, 1], boxes * [1, 0, 1, 1, 1, 1, 0]  # one row
    for scale in (1e-30, 1e30):
        yield points * scale, boxes * scale ** np.array([1, 1, 1, 1, 1, 1, 0])


def kitti_labels(rng, count=8):
    """One frame, as KITTI's evaluators take it."""
    left = np.arange(count) * 150.0
    return {
        "name": np.array(["Car", "Pedestrian"] * (count // 2)),
        "truncated": np.zeros(count),
        "occluded": np.zeros(count),
        "alpha": rng.uniform(-3, 3, count),
        "bbox": np.column_stack([left, 0 * left, left + 90, 0 * left + 90]),
        "location": np.column_stack([left / 15, rng.uniform(1, 2, count), rng.uniform(5, 60, count)]),
        "dimensions": rng.uniform(1, 4, (count, 3)),
        "rotation_y": rng.uniform(-3, 3, count),
        "score": rng.random(count),
    }
