"""Scenes that are hard for an index: long turned boxes, and boxes stacked in z."""

from functools import partial

import numpy as np

import fastgeom
from benchmarks import lidar, workloads
from benchmarks.timing import THREADS, cost, race


def rows():
    scenes = {"axis-aligned": workloads.rows(0), "turned": workloads.rows(np.pi / 4)}
    times = race({name: partial(lidar.FORMS["count"], *scene) for name, scene in scenes.items()})
    for name, (points, boxes) in scenes.items():
        expected = [len(lidar.inside(points, np.arange(len(points)), box)) for box in boxes[::111].astype(float)]
        np.testing.assert_array_equal(times[name].result[::111], expected)
    yield cost("Points in long boxes, turned by 45 degrees", times["turned"], "axis-aligned", times["axis-aligned"])


def slanted():
    jobs = {
        "NMS": (lambda boxes, scores: fastgeom.box_nms(boxes, scores, 0.1, threads=THREADS), 20_000),
        "Overlapping pairs": (lambda boxes, _: fastgeom.overlapping_pairs(boxes, threads=THREADS).row, 0),
    }
    scenes = {
        "axis-aligned": (0,),
        "at 30 degrees": (30,),
        "at 45 degrees": (45,),
        "in fields at 30 and 110 degrees": (30, 110),
    }
    for job, (function, count) in jobs.items():
        times = race({name: partial(function, *workloads.slanted(*angles)) for name, angles in scenes.items()})
        assert all(len(timed.result) == count for timed in times.values())
        for name in list(scenes)[1:]:
            yield cost(f"{job} of 20,000 long rows, {name}", times[name], "axis-aligned", times["axis-aligned"])


def shelves():
    jobs = {
        "Overlapping pairs": (
            lambda _, cubes: fastgeom.overlapping_pairs(cubes, kind="3d", threads=THREADS),
            lambda pairs, _: len(pairs.row) == 0,
        ),
        "NMS": (
            lambda points, cubes: fastgeom.box_nms(
                cubes, points[: len(cubes), 0] % 0.01, 0.1, kind="3d", threads=THREADS
            ),
            lambda kept, cubes: len(set(kept)) == len(cubes),
        ),
        "Point counts": (lidar.FORMS["count"], lambda counts, cubes: counts.tolist() == [4] * len(cubes)),
    }
    for (name, small), (larger_name, large), shuffled in [
        (("30 x 30 x 30 cubes", (30, 30, 30)), ("65 x 65 x 65 cubes", (65, 65, 65)), False),
        (("30 x 30 x 30, shuffled", (30, 30, 30)), ("65 x 65 x 65 cubes, shuffled", (65, 65, 65)), True),
        (("a column of 30,000", (1, 1, 30_000)), ("a column of 300,000", (1, 1, 300_000)), False),
    ]:
        scenes = {name: workloads.shelves(small, shuffled), larger_name: workloads.shelves(large, shuffled)}
        for job, (function, is_right) in jobs.items():
            times = race({size: partial(function, *scene) for size, scene in scenes.items()}, rounds=4)
            assert all(is_right(times[size].result, cubes) for size, (_, cubes) in scenes.items())
            yield cost(f"{job} of {larger_name}", times[larger_name], name, times[name])


BENCHMARKS = [rows, slanted, shelves]
