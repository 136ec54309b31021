"""Detectors that see only the part of each object inside their tile."""

import numpy as np
import shapely

from helpers import oracles


def windows(width, height, size, overlap):
    """The last of each row and column ends with the image, as DOTA's kit has it."""
    xs, ys = (sorted({*range(0, end - size, size - overlap), max(end - size, 0)}) for end in (width, height))
    return np.array([(x, y, x + size, y + size) for y in ys for x in xs])


def detect(rng, quads, tiles, noise=0.03):
    """Return quadrilaterals in their tiles' coordinates, their scores, their tiles, and the objects that they show.

    Each is the minimum-area rectangle round what is seen, with noise. A sliver is missed, and a part scores lower
    on average.
    """
    objects, frames = oracles.polygons(quads), shapely.box(*tiles.T)
    tile, source = shapely.STRtree(objects).query(frames)
    seen = shapely.intersection(objects[source], frames[tile])
    share = shapely.area(seen) / np.maximum(shapely.area(objects[source]), 1e-9)
    is_found = (shapely.area(seen) > 20) & ((share > 0.1) | (shapely.area(seen) > 1e4))
    tile, source, seen, share = (one[is_found] for one in (tile, source, seen, share))
    corners = shapely.get_coordinates(shapely.oriented_envelope(seen)).reshape(-1, 5, 2)[:, :4]
    centres, sides = corners.mean(axis=1, keepdims=True), corners[:, [1, 3]] - corners[:, :1]
    errors = rng.normal(0, noise, (2, len(sides), 1, 2))
    steps = np.array([[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5], [-0.5, 0.5]]) * (1 + errors[0]) + errors[1] / 2
    found = centres + steps @ sides - tiles[tile, None, :2]
    return found.reshape(-1, 8), rng.uniform(0.3, 1, len(share)) * share**0.25, tiles[tile], source


def perfectly(quads, tiles, kind):
    """Return every part of an object that a tile holds, as the least box of a kind; its tile; and its object."""
    objects, frames = oracles.polygons(quads), shapely.box(*tiles.T)
    tile, source = shapely.STRtree(objects).query(frames)
    seen = shapely.intersection(objects[source], frames[tile])
    tile, source, seen = (one[shapely.area(seen) > 1e-6] for one in (tile, source, seen))
    if kind == "xyxy":
        return shapely.bounds(seen) - np.tile(tiles[tile, :2], 2), tiles[tile], source
    corners = shapely.get_coordinates(shapely.oriented_envelope(seen)).reshape(-1, 5, 2)[:, :4]
    if kind == "quadri":
        is_whole = shapely.covers(frames[tile], objects[source])
        corners[is_whole] = quads[source[is_whole]].reshape(-1, 4, 2)
    corners -= tiles[tile, None, :2]
    width, height = ((corners[:, k] - corners[:, 0]) @ [1, 1j] for k in (1, 3))
    rotated = np.column_stack([corners.mean(axis=1), abs(width), abs(height), np.angle(width)])
    return corners.reshape(-1, 8) if kind == "quadri" else rotated, tiles[tile], source


def on_labels(detector, truth, size, overlap=200):
    """Run a detector on each image of real labels. Return what it does, with the objects as rows of the labels."""
    parts = []
    for image in np.unique(truth["image"]):
        rows = np.flatnonzero(truth["image"] == image)
        width, height = np.ceil(truth["quads"][rows].reshape(-1, 2).max(axis=0)).astype(int).tolist()
        *found, source = detector(truth["quads"][rows].astype(float), windows(width, height, size, overlap))
        parts.append((*found, rows[source]))
    return tuple(map(np.concatenate, zip(*parts, strict=True)))


def real(found, truth):
    """Return a real detector's quadrilaterals, scores, tiles, images and classes where there are labels; and those."""
    image_of, class_of = (
        np.array([truth[key].tolist().index(name) if name in truth[key] else -1 for name in found[key]])
        for key in ("image_names", "class_names")
    )
    rows = image_of[found["image"]] >= 0
    starts, images = found["patch"][rows, 1:], image_of[found["image"][rows]]
    tiled = found["quads"][rows] - np.tile(starts, 4), found["scores"][rows], np.hstack([starts, starts + 600])
    is_seen = np.isin(truth["image"], images)
    return (
        *tiled,
        images,
        class_of[found["labels"][rows]],
        {key: truth[key][is_seen] for key in ("quads", "image", "labels")},
    )
