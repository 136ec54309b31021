"""Input that changes during a call, and a floating-point mode that is not IEEE's."""

import numpy as np
import pytest

import fastgeom

CHANGING = """
    import contextlib, threading, time, numpy as np, fastgeom
    rng = np.random.default_rng(0)
    clean = rng.uniform(0, [300, 300, 30, 9, 9, 3, 3, 9], (6000, 8)).astype("{dtype}")
    quads, solids, flat = clean.copy(), clean[:, :7].copy(), clean[:, [0, 1, 3, 4, 6]].copy()
    quads[:] = fastgeom.box_convert(flat, "rotated", "quadri")
    points, scores, labels = clean[:, :3].copy(), rng.random(6000), rng.integers(0, 3, 6000)
    halves = scores.astype(np.float16)
    cuboids = fastgeom.box_convert(solids, "lidar", "cuboid")
    arrays = [cuboids, quads, solids, flat, points, scores, halves]
    originals = [array.copy() for array in arrays]

    def meddle(delay, values):
        # Write after the call has validated its input, and leave the values there until it has ended.
        time.sleep(delay)
        places = np.random.default_rng(1).integers(6000, size=30)
        for array in arrays:
            with np.errstate(over="ignore"):
                array[places] = np.resize(values, array[places].shape)
        labels[places] = rng.integers(-2**62, 2**62, 30)

    calls = [
        lambda: fastgeom.nms_rotated(flat, scores, 0.3, return_owner=True),
        lambda: fastgeom.nms_rotated(flat, scores, 0.3, max_keep=50, return_owner=True),
        lambda: fastgeom.nms_quadri(quads, scores, 0.3, labels),
        lambda: fastgeom.nms_3d(solids, scores, 0.3),
        lambda: fastgeom.overlapping_pairs(flat, threshold=0.5),
        lambda: fastgeom.best_overlap(solids, solids, kind="3d"),
        lambda: fastgeom.box_iou_quadri(quads, quads[:100]),
        lambda: fastgeom.box_giou_3d(solids, solids[::-1], True),
        lambda: fastgeom.box_iou_grad(quads, quads[0], kind="quadri"),
        lambda: fastgeom.soft_nms(flat, scores, labels=labels),
        lambda: fastgeom.merge_boxes(flat, [0, 1, 2], np.arange(6000) % 3, scores),
        lambda: fastgeom.merge_boxes(quads, [0, 1, 2], np.arange(6000) % 3, kind="quadri", method="enclose"),
        lambda: fastgeom.min_area_rect(quads.reshape(-1, 40, 2)),
        lambda: fastgeom.metrics.evaluate(flat, scores, flat, labels=labels, truth_labels=labels),
        lambda: fastgeom.nms_cuboid(cuboids, scores, 0.3),
        lambda: fastgeom.points_in_boxes_count(points, cuboids, kind="cuboid"),
        lambda: fastgeom.points_in_boxes_count(points, quads, kind="quadri"),
        lambda: fastgeom.points_in_boxes_indices(points, solids),
        lambda: fastgeom.points_in_boxes_all(points[:200], solids),
        lambda: fastgeom.transpose(quads),
        lambda: fastgeom.fp16.exp(halves),
    ]
    for call in calls:
        for delay in (0, 5e-5, 1e-4, 3e-4):
            for values in ([np.inf], [np.nan, 1], [-1e300, 1, 1e300, -np.inf]):
                for array, original in zip(arrays, originals):
                    array[:] = original
                meddler = threading.Thread(target=meddle, args=(delay, values))
                meddler.start()
                with contextlib.suppress(ValueError):  # validation may see the change
                    call()
                meddler.join()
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
