"""Polygons. Preparing them is timed, and building shapely's objects is not."""

from functools import partial

import numpy as np
import shapely

import fastgeom
from benchmarks import checks, peers, workloads
from benchmarks.timing import THREADS, cost, race, speedups

polygon_iou = partial(fastgeom.box_iou, kind="polygon", threads=THREADS)


def overlaps():
    for name, count, corners, aligned in [
        ("300 x 300 polygons of 14 corners", 300, 14, False),
        ("300 x 300 polygons of 64 corners", 300, 64, False),
        ("1,000 aligned pairs of 1,000 corners", 1000, 1000, True),
    ]:
        sets = [workloads.blobs(seed, count, corners) for seed in (50, 51)]
        first, second = map(shapely.polygons, sets)
        times = race(
            {
                "fastgeom": partial(polygon_iou, *sets, aligned=aligned),
                "shapely": partial(checks.iou_of, first if aligned else first[:, None], second),
            },
            rounds=5,
        )
        np.testing.assert_allclose(times["fastgeom"].result, times["shapely"].result, atol=1e-6)
        yield from speedups(name, times["fastgeom"], times, "shapely")


def offsets(data, prefix):
    return [data[prefix + key] for key in ("points", "ring_offsets", "polygon_offsets")]


def shapes_of(points, rings, polygons):
    outlines = shapely.linearrings(points, indices=np.repeat(np.arange(len(rings) - 1), np.diff(rings)))
    return shapely.make_valid(
        shapely.polygons(outlines, indices=np.repeat(np.arange(len(polygons) - 1), np.diff(polygons)))
    )


def shapely_hmean(found, truth, images, truth_images, ignore):
    """It intersects only the pairs of one image whose bounds meet."""
    rows, columns = np.nonzero(truth_images[:, None] == images)
    ends1, ends2 = shapely.bounds(truth)[rows], shapely.bounds(found)[columns]
    is_near = (np.maximum(ends1[:, :2], ends2[:, :2]) < np.minimum(ends1[:, 2:], ends2[:, 2:])).all(1)
    rows, columns = rows[is_near], columns[is_near]
    shared, areas = shapely.area(shapely.intersection(truth[rows], found[columns])), shapely.area(found)[columns]
    dropped = set(columns[ignore[rows] & (shared > areas / 2)].tolist())
    passes = ~ignore[rows] & (3 * shared > shapely.area(truth)[rows] + areas)
    taken, matched = set(dropped), set()
    for row, column in zip(rows[passes].tolist(), columns[passes].tolist(), strict=True):
        if row not in matched and column not in taken:
            matched.add(row)
            taken.add(column)
    return 2 * len(matched) / (len(found) - len(dropped) + np.count_nonzero(~ignore))


def text():
    if (data := workloads.real_data("ctw1500.npz")) is None:
        return
    sides = offsets(data, "det_"), offsets(data, "gt_")
    groups = {"images": data["det_image"], "truth_images": data["gt_image"], "ignore": data["gt_ignore"]}

    def ours():
        found, truth = (fastgeom.Polygons.from_offsets(*side) for side in sides)
        return fastgeom.metrics.hmean(found, truth, kind="polygon", threads=THREADS, **groups).hmean

    times = race({"fastgeom": ours, "shapely": partial(shapely_hmean, *(shapes_of(*side) for side in sides), **groups)})
    assert all(round(timed.result, 3) in (0.781, 0.782) for timed in times.values())
    yield from speedups("H-mean of CTW1500", times["fastgeom"], times, "shapely")


def footprints():
    if (data := workloads.real_data("spacenet.npz")) is None:
        return
    corners, rings, polygons = given = offsets(data, "more_")
    rng, shapes = np.random.default_rng(52), shapes_of(*given)
    points = rng.uniform(corners.min(0), corners.max(0), (1_000_000, 2))
    geometries = shapely.points(points)

    def ours():
        footprints = fastgeom.Polygons.from_offsets(corners, rings, polygons)
        return fastgeom.points_in_boxes_count(points, footprints, kind="polygon", threads=THREADS)

    def over_points():
        return np.bincount(shapely.STRtree(geometries).query(shapes, "contains")[0], minlength=len(shapes))

    def over_shapes():
        rows, columns = shapely.STRtree(shapes).query(geometries)
        shapely.prepare(shapes)
        return np.bincount(columns[shapely.contains_xy(shapes[columns], *points[rows].T)], minlength=len(shapes))

    times = race({"fastgeom": ours, "points": over_points, "shapes": over_shapes}, rounds=3)
    for timed in times.values():
        np.testing.assert_array_equal(timed.result, times["fastgeom"].result)
    best = min(times["points"], times["shapes"], key=lambda timed: timed.seconds)
    yield from speedups("1,000,000 points in 2,319 footprints", times["fastgeom"], {"shapely": best}, "shapely")


def growth():
    cv2 = peers.module("cv2", "opencv-python-headless")

    def blob(seed, corners):
        return workloads.blobs(seed, 1, corners).astype(float)

    def staircase(seed, corners):
        outline = (blob(seed, 2000)[0] + 50) * corners / 200
        mask = cv2.fillPoly(np.zeros(np.ceil(outline.max(0)[::-1] + 2).astype(int), np.uint8), [np.int32(outline)], 1)
        return cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]

    for name, make in [("blobs", blob), ("staircase contours", cv2 and staircase)]:
        pairs = {corners: (make(53, corners), make(54, corners)) for corners in (10_000, 100_000) if make}
        if times := race({corners: partial(polygon_iou, *pair) for corners, pair in pairs.items()}):
            assert abs(times[10_000].result - times[100_000].result) < 0.2
            yield cost(f"Two {name} of 100,000 corners", times[100_000], "10,000 corners", times[10_000])

    small = (blob(55, 14) - 10) / 50_000
    huge = {corners: fastgeom.Polygons(blob(53, corners)) for corners in (1000, 100_000)}
    along = {corners: fastgeom.Polygons(small + one.points[:: corners // 1000, None]) for corners, one in huge.items()}
    times = race({corners: partial(polygon_iou, along[corners], one, mode="iof") for corners, one in huge.items()})
    assert 0.2 < times[100_000].result.mean() < 0.8
    yield cost("1,000 tiny polygons on a prepared one of 100,000 corners", times[100_000], "1,000 corners", times[1000])


def stacks():
    for name, slope in [("level", 0), ("slanted", 0.5)]:
        sets = {count: workloads.stack(count, slope) for count in (1000, 10_000)}
        polygons = {count: partial(fastgeom.Polygons.from_offsets, *offsets) for count, offsets in sets.items()}
        times = race(
            {count: lambda make=make: fastgeom.box_area(make(), kind="polygon") for count, make in polygons.items()}
        )
        for count, timed in times.items():
            expected = shapely.area(shapely.polygons(sets[count][0].reshape(-1, 4, 2))).sum()
            np.testing.assert_allclose(timed.result, expected, rtol=1e-6)
        yield cost(f"The area of a {name} stack of 10,000 parts", times[10_000], "1,000 parts", times[1000])


BENCHMARKS = [overlaps, text, footprints, growth, stacks]
