"""How each library does on the 2D pairs that users reported against one of them."""

import json
from pathlib import Path

import numpy as np

import fastgeom
from benchmarks import peers

CASES = json.loads((Path(__file__).parents[1] / "tests" / "reported_faults.json").read_text(encoding="utf-8"))
TOLERANCE = 1e-4  # enough for float32 arithmetic


def shapely_iou(first, second):
    a, b = peers.polygons(first)[0], peers.polygons(second)[0]
    shared = a.intersection(b).area
    return shared / (a.area + b.area - shared)


def torchvision_iou(first, second):
    tensors = (peers.module("torch").tensor(peers.in_degrees(rows, -1)) for rows in (first, second))
    return peers.module("torchvision").ops.box_iou(*tensors, fmt="cxcywhr")


def powerboxes_iou(first, second):
    return 1 - peers.module("powerboxes").rotated_iou_distance(peers.in_degrees(first), peers.in_degrees(second))


def mmcv_iou(name):
    return lambda *rows: peers.mmcv(name, *(row.astype(np.float32) for row in rows))().result  # it has no float64


def installed():
    """Give each library's name, and its function for each kind of shape."""
    yield "fastgeom", {"rotated": fastgeom.box_iou_rotated, "quadri": fastgeom.box_iou_quadri}
    if peers.mmcv("box_iou_rotated"):
        yield "mmcv", {"rotated": mmcv_iou("box_iou_rotated"), "quadri": mmcv_iou("box_iou_quadri")}
    for name, functions in [
        ("powerboxes", {"rotated": powerboxes_iou}),
        ("torchvision", {"rotated": torchvision_iou}),
        ("shapely", {"rotated": shapely_iou, "quadri": shapely_iou}),
    ]:
        if peers.module(name):
            yield name, functions


def is_right(function, case):
    a, b = np.array([[case["a"]], [case["b"]]], float)
    try:
        return all(abs(np.asarray(function(*pair)).item() - case["iou"]) <= TOLERANCE for pair in [(a, b), (b, a)])
    except KeyboardInterrupt:
        raise
    except BaseException:  # a Rust panic is no Exception
        return False


def table():
    lines = [["Library", "Right", "Wrong on"]]
    for name, functions in installed():
        cases = [case for case in CASES if case["kind"] in functions]
        wrong = [case["fault"] for case in cases if not is_right(functions[case["kind"]], case)]
        lines.append([name, f"{len(cases) - len(wrong)} of {len(cases)}", "; ".join(dict.fromkeys(wrong))])
        print("{:14}{:10}{}".format(*lines[-1]))
    return lines
