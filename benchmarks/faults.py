"""How each library does on the 2D pairs that users reported against one of them.

Each is judged against the exact answer for the very numbers that it was handed, after any rounding to float32 or to
degrees. The exact answers come from the tests' rational arithmetic.
"""

import json
import sys
from functools import partial
from pathlib import Path

import numpy as np

import fastgeom
from benchmarks import checks, peers, workloads

TESTS = Path(__file__).parents[1] / "tests"
# Libraries disagree on what these shapes mean, so they have no right answer.
UNAGREED = ("negative size", "self-crossing quad")
CASES = [
    case
    for case in json.loads((TESTS / "helpers" / "reported_faults.json").read_text(encoding="utf-8"))
    if case["kind"] != "3d" and case["fault"] not in UNAGREED
]
TOLERANCE = 1e-4  # enough for float32 arithmetic


def as_given(rows):
    return rows


def in_float32(rows):
    return rows.astype(np.float32)


def as_corners(rows):
    return rows if rows.shape[1] == 8 else workloads.corners(rows)


def through_degrees(rows):
    return np.column_stack([rows[:, :4], np.radians(np.degrees(rows[:, 4]))])


def shapely_iou(first, second):
    return checks.iou_of(checks.polygons(first), checks.polygons(second))


def torchvision_iou(first, second):
    tensors = (peers.module("torch").tensor(peers.in_degrees(rows, -1)) for rows in (first, second))
    return peers.module("torchvision").ops.box_iou(*tensors, fmt="cxcywhr")


def powerboxes_iou(first, second):
    return 1 - peers.module("powerboxes").rotated_iou_distance(peers.in_degrees(first), peers.in_degrees(second))


def mmcv_iou(name):
    return lambda *rows: peers.mmcv(name, *rows)().result


def installed():
    """Return each library's name, the rounding that its input goes through, and its function for each kind of shape."""
    ours = {kind: partial(fastgeom.box_iou, kind=kind) for kind in ("rotated", "quadri")}
    yield "fastgeom, float64", as_given, ours
    yield "fastgeom, float32", in_float32, ours
    if peers.mmcv("box_iou_rotated"):
        yield "mmcv, float32", in_float32, {kind: mmcv_iou(f"box_iou_{kind}") for kind in ours}
    for name, rounding, functions in [
        ("powerboxes", through_degrees, {"rotated": powerboxes_iou}),
        ("torchvision", through_degrees, {"rotated": torchvision_iou}),
        ("shapely", as_corners, {"rotated": shapely_iou, "quadri": shapely_iou}),
    ]:
        if peers.module(name):
            yield f"{name}, float64", rounding, functions


def exact_iou(first, second):
    if str(TESTS) not in sys.path:
        sys.path.append(str(TESTS))
    from helpers import oracles

    return oracles.exact_overlap(first[0], second[0])[0]["iou"]


def is_right(function, first, second):
    expected = exact_iou(first, second)
    try:
        answers = [np.asarray(function(*pair)).item() for pair in [(first, second), (second, first)]]
    except KeyboardInterrupt:
        raise
    except BaseException:  # a Rust panic is no Exception
        return False
    return all(abs(answer - expected) <= TOLERANCE for answer in answers)


def table():
    lines = [["Library and input", "Right", "Wrong on"]]
    for name, rounding, functions in installed():
        cases = [case for case in CASES if case["kind"] in functions]
        wrong = [
            case["fault"]
            for case in cases
            if not is_right(functions[case["kind"]], *(rounding(np.array([case[key]], float)) for key in "ab"))
        ]
        lines.append([name, f"{len(cases) - len(wrong)} of {len(cases)}", "; ".join(dict.fromkeys(wrong))])
        print("{:24}{:10}{}".format(*lines[-1]))
    return lines
