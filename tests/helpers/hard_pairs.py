"""Each kind of pair that trips other libraries, as seeded families of rows."""

import json
import zlib
from pathlib import Path

import numpy as np

from helpers import scenes

FAULTS = json.loads(Path(__file__).with_name("reported_faults.json").read_text(encoding="utf-8"))
COUNT = 40


def decades(rng, low, high, columns=1):
    return 10 ** rng.uniform(low, high, (COUNT, columns))


def signs(rng, columns=1):
    return rng.choice([-1, 1], (COUNT, columns))


def moved(boxes, along, across):
    """Boxes moved on their own axes."""
    step = (np.ravel(along) + 1j * np.ravel(across)) * np.exp(1j * boxes[:, 4])
    return boxes + np.column_stack([step.real, step.imag, np.zeros((len(boxes), 3))])


def ordinary(rng):
    return scenes.rotated(rng, COUNT, span=30), scenes.rotated(rng, COUNT, span=30)


def nearly_identical(rng):
    a, _ = ordinary(rng)
    return a, a * (1 + signs(rng, 5) * decades(rng, -17, -5, 5))


def shared_edges(rng):
    a, b = ordinary(rng)
    b[:, [0, 1, 4]] = a[:, [0, 1, 4]]
    return a, moved(b, rng.uniform(-9, 9, COUNT), (a[:, 3] + signs(rng).ravel() * b[:, 3]) / 2)


def nearly_parallel(rng):
    a, b = shared_edges(rng)
    b[:, 4:] += signs(rng) * decades(rng, -17, -3)
    return a, b


def nearly_upright(rng):
    a, b = (np.round(boxes) for boxes in ordinary(rng))
    for boxes in (a, b):
        boxes[:, 4:] = rng.integers(0, 4, (COUNT, 1)) * np.pi / 2 + signs(rng) * decades(rng, -25, -8)
    return a, b


def quarter_and_half_turns(rng):
    a, _ = ordinary(rng)
    turns = rng.integers(-4, 5, (COUNT, 1))
    return a, np.where(turns % 2, a[:, [0, 1, 3, 2, 4]], a) + turns * [0, 0, 0, 0, np.pi / 2]


def slivers(rng):
    a, b = ordinary(rng)
    a[:, 3:4] *= decades(rng, -11, -1)
    b[::2, 2:3] *= decades(rng, -11, -1)[::2]
    return a, b


def parallel_slivers(rng):
    a, _ = slivers(rng)
    b = moved(a, rng.uniform(-3, 3, COUNT), a[:, 3] * rng.uniform(-1, 1, COUNT))
    b[:, 4] += a[:, 3] / a[:, 2] * rng.uniform(-1, 1, COUNT)
    return a, b


def tiny_on_the_edge_of_large(rng):
    a, b = ordinary(rng)
    b[:, :2] = a[:, :2]
    b[:, 2:4] *= decades(rng, -11, -2)
    b[:, 4] = a[:, 4]
    b = moved(b, a[:, 2] * rng.choice([0.5, 0.3, -0.5], COUNT), a[:, 3] / 2)
    b[:, 4:] += decades(rng, -17, 1)
    return a, b


def any_scale(rng):
    scale = decades(rng, -30, 30) ** [1, 1, 1, 1, 0]
    return tuple(boxes * scale for boxes in ordinary(rng))


def map_coordinates(rng):
    return tuple(boxes * [0.1, 0.1, 0.1, 0.1, 1] + np.array([5e5, 1e7, 0, 0, 0]) for boxes in ordinary(rng))


def huge_angles(rng):
    a, b = ordinary(rng)
    a[:, 4:] *= decades(rng, 3, 8)
    b[:, 4:] *= decades(rng, 0, 90)
    return a, b


def any_four_points(rng):
    return scenes.quadri(rng, COUNT, span=10), scenes.quadri(rng, COUNT, span=10)


def small_grid(rng):
    """Repeated and collinear corners, spikes, vertical edges, and corners on edges."""
    return rng.integers(0, 4, (2, 5 * COUNT, 8)).astype(float)


def corner_nearly_on_an_edge(rng):
    """Whether these cross themselves hangs on the last bit."""
    a, b = any_four_points(rng)
    a[:, 4:6] = a[:, :2] + rng.uniform(0.1, 0.9, (COUNT, 1)) * (a[:, 2:4] - a[:, :2])
    return a, b


def nearly_identical_outlines(rng):
    a, _ = any_four_points(rng)
    return a, a + signs(rng, 8) * decades(rng, -15, -5, 8)


BOXES = [
    ordinary,
    nearly_identical,
    shared_edges,
    nearly_parallel,
    nearly_upright,
    quarter_and_half_turns,
    slivers,
    parallel_slivers,
    tiny_on_the_edge_of_large,
    any_scale,
    map_coordinates,
    huge_angles,
]
OUTLINES = [any_four_points, small_grid, corner_nearly_on_an_edge, nearly_identical_outlines]
FAMILIES = [(family, "rotated") for family in BOXES] + [(family, "quadri") for family in BOXES + OUTLINES]


def rows_of(family, kind):
    first, second = family(np.random.default_rng(zlib.crc32(family.__name__.encode())))
    return (scenes.corners(first), scenes.corners(second)) if kind == "quadri" and family in BOXES else (first, second)


def smooth_boxes(rng):
    """Yield hard pairs of rotated boxes, with no side on the other's outline."""
    a, b = scenes.rotated(rng, 2, span=15)
    yield "general", a, b
    yield "apart", a, b + np.array([200, -90, 0, 0, 0])
    yield "parallel", a, [*b[:4], a[4]]
    yield "at right angles", a, [*b[:4], a[4] + np.pi / 2]
    yield "contained", a, [*a[:2] + 0.3, 1, 2, b[4]]
    yield "concentric", a, [*a[:2], *b[2:]]
    yield "tiny across a side", [0, 0, 2, 3, 0], [1, 0.4, 1e-4, 2e-4, b[4]]
    yield "huge angles", a * [1, 1, 1, 1, 1e9], b
    for noise in (1e-2, 1e-6, 1e-10):
        yield f"equal to {noise}", a, a + rng.normal(0, noise, 5)
    yield "half-turned, nearly", a, a + rng.normal([0, 0, 0, 0, np.pi], 1e-8)
    sliver = np.array([*a[:2], 50, 0.05, a[4]])
    yield "slivers that cross", sliver, [*b[:2] / 9 + a[:2], 0.04, 40, b[4]]
    yield "slivers along each other", sliver, sliver + rng.normal(0, [0.01, 0.01, 1, 0.005, 5e-4])


def as_kind(rng, kind, first, second):
    pair = np.array([first, second], float)
    if kind == "quadri":
        return scenes.corners(pair)
    if kind == "3d":
        return np.column_stack([pair[:, :2], rng.uniform(0, 1, 2), pair[:, 2:4], rng.uniform(1, 3, 2), pair[:, 4]])
    return pair


def whole_number_boxes(rng, count):
    """Upright 3D boxes that share many sides."""
    return np.column_stack([rng.integers(0, 3, (count, 3)), 2 * rng.integers(1, 3, (count, 3)), np.zeros(count)])
