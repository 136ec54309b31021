"""Ctrl-C."""

import os

import pytest

pytestmark = pytest.mark.skipif(os.name == "nt", reason="needs an interval timer")

INTERRUPTED = """
    import signal, numpy as np, fastgeom
    quads = np.tile([0.0, 0, 2, 0, 2, 1, 0, 1], (10**6, 1))
    cubes, out = np.ones((10**6, 7)), np.zeros((12000, 12000), np.float32)
    needles = np.linspace([0, 0, 9, 1e-9, 0], [0, 0, 9, 1e-9, 3], 10**6)
    sphere = np.random.default_rng(0).normal(size=(10**6, 3))
    sphere /= np.linalg.norm(sphere, axis=1, keepdims=True)
    comb = np.column_stack([np.arange(10**6) % 2, np.arange(10**6)])
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.3)
    try:
        fastgeom.{call}
    except KeyboardInterrupt:
        print(out[-1, -1], fastgeom.box_iou_quadri(quads[:200], quads[:200]).sum())
"""


@pytest.mark.parametrize(
    "call",
    [
        # These two must not reach the end of `out`.
        "box_iou_quadri(quads[:12000], quads[:12000], out=out, threads=1)",
        "box_iou_quadri(quads[:12000], quads[:12000], out=out, threads=2)",
        # These would run for hours, far past the time-out.
        "points_in_boxes_count(cubes[:, :3], cubes)",
        "best_overlap(quads, quads, kind='quadri')",
        "overlapping_pairs(needles, threshold=0.5)",
        "nms_rotated(needles, np.ones(10**6), 0.5)",
        "box_iou_cuboid(np.ones((12000, 10)), np.ones((12000, 10)), out=out)",
        "soft_nms(needles, np.ones(10**6))",
        "metrics.evaluate(needles, np.ones(10**6), needles)",
        "box_iou([comb], [comb], kind='polygon')",
        "box_iou([comb[:4], comb], [comb[:4], comb], kind='polygon', aligned=True, threads=2)",
        "box_nms([comb] * 2, [1, 2], 0.5, kind='polygon')",
        "nearest_points(sphere, 0 * sphere, 1)",
        "points_in_balls(sphere, 0 * sphere, 0.999999)",
    ],
)
def test_ctrl_c_stops_a_call_midway(python, call):
    assert python(INTERRUPTED.format(call=call)) == "0.0 40000.0"


# A timer fires every 5 ms, and its handler notes when it runs. Python runs no handler during a native call that does
# not check for signals, so such a call shows as one long gap. Gaps are in processor time, which a busy machine does
# not stretch, and are compared with the whole call, which takes ten waves or more.
LONGEST_GAP = """
    import signal, time, numpy as np, fastgeom
    rng = np.random.default_rng(0)
    boxes = rng.random((4 * 10**6, 7), np.float32) * np.float32([9e3, 9e3, 1, 2, 2, 2, 2])
    scores, labels = rng.integers(0, 2**62, len(boxes)), rng.integers(0, 3, len(boxes))
    circle = np.exp(1j * rng.uniform(0, 7, (len(boxes), 1))).view(float)
    everything = [0], np.zeros(len(boxes), int)
    times = [time.thread_time()]
    signal.signal(signal.SIGALRM, lambda *_: times.append(time.thread_time()))
    signal.setitimer(signal.ITIMER_REAL, 0.005, 0.005)
    fastgeom.{call}
    signal.setitimer(signal.ITIMER_REAL, 0)
    times.append(time.thread_time())
    print(np.diff(times).max() / (times[-1] - times[0]))

    def interrupt_later(*_):
        if time.thread_time() > stop:
            signal.setitimer(signal.ITIMER_REAL, 0)
            raise KeyboardInterrupt

    start = time.thread_time()
    fastgeom.{call}  # the first call may have been slowed by fresh memory
    duration = min(time.thread_time() - start, times[-1] - times[0])
    signal.signal(signal.SIGALRM, interrupt_later)
    for share in (0.05, 0.1, 0.2, 0.3):
        stop = time.thread_time() + share * duration
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.005, 0.005)
            fastgeom.{call}
        except KeyboardInterrupt:
            print("stopped")
"""


@pytest.mark.parametrize(
    "call",
    [
        "points_in_boxes_part(boxes[:9, :3], boxes, threads=1)",
        "nms_3d(boxes, scores, 1, labels, threads=1)",
        "min_area_rect(circle)",
        "farthest_points(boxes, 10**5, threads=1)",
        "nearest_points(boxes[:10**6], boxes[:1], 10**6, threads=1)",
        "merge_boxes(boxes, *everything, kind='3d', method='enclose')",
    ],
)
def test_signals_are_handled_while_an_index_or_a_hull_is_built(python, call):
    longest_gap, *outcomes = python(LONGEST_GAP.format(call=call)).split()
    assert float(longest_gap) < 0.3
    assert outcomes == ["stopped"] * 4
