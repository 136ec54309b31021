"""Input that changes during a call, and a floating-point mode that is not IEEE's."""

import numpy as np
import pytest

import fastgeom

CHANGING = """
    import threading, time, numpy as np, fastgeom
    from functools import partial
    rng = np.random.default_rng(0)
    clean = rng.uniform(0, [300, 300, 30, 9, 9, 3, 3, 9], (6000, 8)).astype("{dtype}")
    quads, solids, flat = clean.copy(), clean[:, :7].copy(), clean[:, [0, 1, 3, 4, 6]].copy()
    quads[:] = fastgeom.box_convert(flat, "rotated", "quadri")
    points, scores, labels = clean[:, :3].copy(), rng.random(6000), rng.integers(0, 3, 6000)
    halves = scores.astype(np.float16)
    cuboids = fastgeom.box_convert(solids, "lidar", "cuboid")
    ends = fastgeom.box_convert(flat, "rotated", "xyxy")
    arrays = [ends, cuboids, quads, solids, flat, points, scores, halves]
    originals = [array.copy() for array in arrays]

    def meddle(delay, values):
        time.sleep(delay)
        places = np.random.default_rng(1).integers(6000, size=30)
        for array in arrays:
            with np.errstate(over="ignore"):
                array[places] = np.resize(values, array[places].shape)
        labels[places] = rng.integers(-2**62, 2**62, 30)

    class Meddler(threading.Thread):
        # Passed as `threads`, which a call reads once it has validated its input. So no call can refuse the change.
        def __index__(self):
            if self.ident is None:
                self.start()
                self.join(0 if delay else None)
            return 2

    calls = [
        partial(fastgeom.nms_rotated, flat, scores, 0.3, return_owner=True),
        partial(fastgeom.nms_rotated, flat, scores, 0.3, max_keep=50, return_owner=True),
        partial(fastgeom.nms_quadri, quads, scores, 0.3, labels),
        partial(fastgeom.nms_3d, solids, scores, 0.3),
        partial(fastgeom.overlapping_pairs, flat, threshold=0.5),
        partial(fastgeom.best_overlap, solids, solids, kind="3d"),
        partial(fastgeom.box_iou_quadri, quads, quads[:100]),
        partial(fastgeom.box_giou_3d, solids, solids[::-1], True),
        partial(fastgeom.box_iou_grad, quads, quads[0], kind="quadri"),
        partial(fastgeom.soft_nms, flat, scores, labels=labels),
        partial(fastgeom.merge_boxes, flat, [0, 1, 2], np.arange(6000) % 3, scores),
        partial(fastgeom.merge_boxes, quads, [0, 1, 2], np.arange(6000) % 3, kind="quadri", method="enclose"),
        partial(fastgeom.min_area_rect, quads.reshape(-1, 40, 2)),
        partial(fastgeom.metrics.evaluate, flat, scores, flat, labels=labels, truth_labels=labels),
        partial(fastgeom.nms_cuboid, cuboids, scores, 0.3),
        partial(fastgeom.points_in_boxes_count, points, cuboids, kind="cuboid"),
        partial(fastgeom.points_in_boxes_count, points, quads, kind="quadri"),
        partial(fastgeom.points_in_boxes_indices, points, solids),
        partial(fastgeom.points_in_boxes_all, points[:200], solids),
        partial(fastgeom.box_nms, ends, scores, 0.3, kind="xyxy"),
        partial(fastgeom.box_nms, ends[:500], scores[:500], 0.3, labels=labels[:500], kind="xyxy"),
        partial(fastgeom.points_in_boxes_count, points, ends, kind="xyxy"),
        partial(fastgeom.voxelize, points, 3, [0, 0, 0, 300, 300, 30]),
        partial(fastgeom.farthest_points, points, 500),
        partial(fastgeom.nearest_points, points, points, 3),
        partial(fastgeom.points_in_balls, points, points, 9, max_points=4),
        partial(fastgeom.transpose, quads),
        partial(fastgeom.fp16.exp, halves),
    ]
    for call in calls:
        for delay in (0, 5e-5, 1e-4, 3e-4):
            for values in ([np.inf], [np.nan, 1], [-1e300, 1, 1e300, -np.inf]):
                for array, original in zip(arrays, originals):
                    array[:] = original
                meddler = Meddler(target=meddle, args=(delay, values))
                call(threads=meddler)
                meddler.join()  # an error, unless the call has started it
    print("survived")
"""


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_input_that_changes_during_a_call_neither_crashes_nor_hangs(python, dtype):
    assert python(CHANGING.format(dtype=dtype)) == "survived"


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_flush_to_zero_changes_no_result(rng, dtype):
    torch = pytest.importorskip("torch")
    boxes = rng.uniform(0, [500, 500, 30, 30, 3], (9000, 5))
    scores = (rng.permutation(9000) * float(np.finfo(dtype).smallest_subnormal)).astype(dtype)
    tiny = (boxes[:200] * [1e-41, 1e-41, 1e-40, 1e-40, 1]).astype(np.float32)
    calls = [
        lambda: fastgeom.nms_rotated(boxes, scores, 0.2, threads=2),
        lambda: fastgeom.nms_rotated(boxes, scores, 0.2, max_keep=20),
        lambda: fastgeom.nms_rotated(boxes[:9], scores[:9], 0.2),
        lambda: fastgeom.box_iou_rotated(tiny, tiny, threads=2),
    ]
    expected = [call() for call in calls]
    if not torch.set_flush_denormal(True):
        pytest.skip("this processor has no such mode")
    try:
        results = [call() for call in calls]
        still_flushes = not tiny[0, 2] * np.float32(1)
    finally:
        torch.set_flush_denormal(False)
    assert still_flushes
    for result, before in zip(results, expected, strict=True):
        np.testing.assert_array_equal(result, before)
