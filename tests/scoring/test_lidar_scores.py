"""KITTI's, nuScenes' and Waymo's scores. tests/clients compares the first two with the official tools."""

import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

import fastgeom
from fastgeom.metrics import evaluate_kitti, evaluate_nuscenes, evaluate_waymo
from helpers import benchmark_scenes as scenes
from helpers import oracles

BENCHMARKS = {"kitti": evaluate_kitti, "nuscenes": evaluate_nuscenes, "waymo": evaluate_waymo}
CAR = [10, 0, 0, 4, 2, 1.5, 0]
# From Waymo's compute_detection_metrics_main.cc: AP and APH at levels 1 and 2, over all ranges and then in each.
PUBLISHED = {
    "vehicle": [
        [0.208277, 0.162823, 0.20542, 0.160523],
        [0.154727, 0.129927, 0.154727, 0.129927],
        [0.27302, 0.230956, 0.270492, 0.228818],
        [0.218596, 0.155501, 0.212188, 0.150963],
    ],
    "pedestrian": [
        [0.129258, 0.0984962, 0.125136, 0.0953438],
        [0.19352, 0.155428, 0.19352, 0.155428],
        [0.144201, 0.103131, 0.134931, 0.0966024],
        [0.0985548, 0.0779858, 0.0960544, 0.075891],
    ],
    "sign": [
        [0.0926278, 0.0635938, 0.067927, 0.0466355],
        [0.106175, 0.0716929, 0.0651952, 0.0439717],
        [0.15528, 0.117763, 0.13587, 0.103042],
        [0.075276, 0.0507518, 0.0596342, 0.040206],
    ],
    "cyclist": [[0] * 4] * 4,
}


def waymo_rows(report, name):
    tables = [
        (report.ap[name], report.aph[name]),
        *zip(report.ap_by_range[name].values(), report.aph_by_range[name].values(), strict=True),
    ]
    return [[one[level] for level in (1, 2) for one in both] for both in tables]


def test_waymos_published_figures(shared):
    """One detection is its true box turned by pi. Waymo's polygon code gives that pair an IoU of 0, where it is 1."""
    data = shared("waymo_example.npz")
    groups = {"images": data["det_frames"], "labels": data["det_labels"], "truth_images": data["gt_frames"]}
    marks = {f"truth_{key}": data[f"gt_{key}"] for key in ("labels", "points", "levels")}

    def printed(boxes):
        report = evaluate_waymo(boxes, data["det_scores"], data["gt_boxes"], **groups, **marks, z_origin="center")
        return np.array(
            [[[float(f"{one:.6g}") for one in row] for row in waymo_rows(report, name)] for name in PUBLISHED]
        )

    boxes, published = data["det_boxes"].copy(), np.array(list(PUBLISHED.values()))
    assert oracles.shapely_overlap(boxes[[1892]], data["gt_boxes"][[836]]) == pytest.approx(1)
    gains = np.sign(printed(boxes) - published)
    assert gains[0].tolist() == [[1] * 4, [0] * 4, [1] * 4, [0] * 4]  # That vehicle is 34 m away.
    assert not gains[1:].any()
    boxes[1892, 3:6] = 0.1  # Now it matches nothing, as in Waymo's tool.
    assert printed(boxes).tolist() == published.tolist()


def waymo_area(recalls, precisions):
    """Each gap in the recall has the precision on its right, but for a last stretch of up to 0.05 that slopes."""
    stops = sorted({0, *recalls})
    best = [
        max([p for r, p in zip(recalls, precisions, strict=True) if r >= stop and r > 0], default=0) for stop in stops
    ]
    gaps = np.diff(stops)
    slopes = gaps - 0.05 * np.maximum(np.ceil((gaps - 1e-6) / 0.05) - 1, 0)
    return np.sum(gaps * best[1:] - slopes * np.diff(best) / 2)


def waymo_oracle(data, name, threshold, near, far):
    """One Hungarian matching for each frame and cut-off."""

    def chosen(boxes, labels):
        distances = np.linalg.norm(boxes[:, :3] + [0, 0, 0.5] * boxes[:, 5:6], axis=1)
        return (labels == name) & (distances >= near) & (distances < far)

    is_found, is_true = (
        chosen(data["boxes"], data["labels"]),
        chosen(data["truth"], data["truth_labels"]) & (data["truth_points"] > 0),
    )
    is_easy = np.where(data["truth_levels"], data["truth_levels"] == 1, data["truth_points"] > 5)
    totals = np.zeros((101, 5))
    for rows, columns in zip(*scenes.rows_by_frame(data), strict=True):
        rows, columns = rows[is_found[rows]], columns[is_true[columns]]
        overlaps = oracles.shapely_overlap(data["boxes"][rows], data["truth"][columns]).reshape(len(rows), len(columns))
        for cutoff, total in enumerate(totals):
            passes = data["scores"][rows] >= cutoff / 100
            weights = np.where(overlaps >= threshold, overlaps, 0)[passes]
            first, second = linear_sum_assignment(weights, maximize=True)
            first, second = rows[passes][first[weights[first, second] > 0]], columns[second[weights[first, second] > 0]]
            turns = np.abs(np.angle(np.exp(1j * (data["boxes"][first, 6] - data["truth"][second, 6]))))
            wrong, missed = np.setdiff1d(rows[passes], first), np.setdiff1d(columns, second)
            total += (
                len(first),
                np.sum(1 - turns / np.pi),
                np.sum(~data["in_no_label_zone"][wrong]),
                is_easy[missed].sum(),
                len(missed),
            )
    right, heading, wrong, *missed = totals.T
    return [
        waymo_area(right / np.maximum(right + one, 1), credit / np.maximum(right + wrong, 1))
        for one in missed
        for credit in (right, heading)
    ]


@pytest.mark.parametrize(("reach", "threshold", "edge"), [(2, 0.1, 2), (5, 0.3, 4), (40, 0.7, 30)])
def test_waymo_against_one_matching_for_each_cutoff(rng, reach, threshold, edge):
    """In the crowded scenes, a new detection changes long chains of matches."""
    data = scenes.waymo(rng, 5, 60, 110, reach=reach)
    report = evaluate_waymo(**data, thresholds=threshold, classes=["vehicle"], ranges=[edge])
    expected = [waymo_oracle(data, "vehicle", threshold, *span) for span in [(0, np.inf), (0, edge), (edge, np.inf)]]
    assert np.min(expected) > 0.02
    np.testing.assert_allclose(waymo_rows(report, "vehicle"), expected, atol=2e-6)


@pytest.fixture(params=BENCHMARKS)
def call(request, rng):
    return BENCHMARKS[request.param], getattr(scenes, request.param)(rng, 40, 30, 50)


def test_reports_print_flatten_and_pickle(call):
    evaluate, data = call
    report = evaluate(**data)
    flat = report.as_dict()
    assert {(type(key), type(value)) for key, value in flat.items()} == {(str, float)}
    assert 0.05 < np.median(list(flat.values())) < 0.95
    assert pickle.loads(pickle.dumps(report)) == report
    assert b"._" not in pickle.dumps(report)
    assert not report.absent
    name = next(iter(report.ap))
    shown = {
        evaluate_kitti: lambda: f"{100 * report.ap[name]['bev']['hard']:.2f}",
        evaluate_nuscenes: lambda: f"NDS: {report.nds:.4f}",
    }
    assert shown.get(evaluate, lambda: f"{report.aph[name][2]:.4f}")() in str(report)


def test_input_as_users_hold_it(call, rng):
    evaluate, data = call
    expected = evaluate(**data).as_dict()
    forms = [{key: value.tolist() for key, value in data.items()}, data | {"threads": 1}, data | {"threads": 5}]
    forms.append(data | {"labels": np.char.upper(data["labels"]), "truth_labels": data["truth_labels"].astype("S")})
    forms.append(data | {key: [f"frame {one}" for one in data[key]] for key in ("images", "truth_images")})
    centred = {key: fastgeom.box_convert(data[key], "3d", "lidar_center") for key in ("boxes", "truth")}
    forms.append(data | centred | {"z_origin": "center"})
    forms.append(
        {key: np.insert(value, [0, 7], np.zeros((), value.dtype), 0) for key, value in data.items()}
    )  # padding
    for form in forms:
        assert evaluate(**form).as_dict() == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("emptied", ["boxes", "truth"])
def test_an_empty_side_scores_nothing(call, emptied):
    evaluate, data = call
    data = {key: [] if len(value) == len(data[emptied]) else value for key, value in data.items()}
    assert {value for key, value in evaluate(**data).as_dict().items() if "errors" not in key} == {0}


@pytest.mark.parametrize(
    ("benchmark", "setting", "value"),
    [("kitti", "thresholds", 0.7), ("nuscenes", "ranges", 50), ("waymo", "thresholds", 0.7)],
)
@pytest.mark.parametrize("own", ["Forklift", 0])
def test_your_own_classes(rng, benchmark, setting, value, own):
    evaluate, data = BENCHMARKS[benchmark], getattr(scenes, benchmark)(rng, 40, 30, 50)
    data = {key: data[key] for key in ("boxes", "scores", "truth", "images", "truth_images")}
    data["truth"][:, 3:6] = abs(data["truth"][:, 3:6])
    labels = {"labels": [own] * len(data["boxes"]), "truth_labels": [own] * len(data["truth"])}
    theirs = "vehicle" if benchmark == "waymo" else "car"
    assert (
        evaluate(**data, **labels, **{setting: {own: value}}).ap[own] == evaluate(**data, classes=[theirs]).ap[theirs]
    )
    with pytest.raises(ValueError, match=f"labels has {own!r}, which is none of the classes"):
        evaluate(**data, **labels)
    with pytest.raises(ValueError, match=f"so {setting} must have an entry for it"):
        evaluate(**data, **labels, classes=[own])


def test_nuscenes_takes_the_data_sets_categories():
    truth_labels, others = ["vehicle.bus.bendy", "animal", "Ignore"], np.add(CAR, [9, 0, 0, 0, 0, 0, 0])
    report = evaluate_nuscenes([CAR], [1], [CAR, others, others], labels=["bus"], truth_labels=truth_labels)
    assert (report.ap["bus"][0.5], report.mean_ap) == pytest.approx((1, 0.1))


@pytest.mark.parametrize("missing", ["", None, np.nan])
def test_attributes_as_names_or_numbers(rng, missing):
    data = scenes.nuscenes(rng, 9, 30, 50)
    keys, expected = ("attributes", "truth_attributes"), evaluate_nuscenes(**data)
    assert evaluate_nuscenes(**data | {key: scenes.ATTRIBUTES.searchsorted(data[key]) - 1 for key in keys}) == expected
    assert (
        evaluate_nuscenes(**data | {key: np.array([one or missing for one in data[key]], object) for key in keys})
        == expected
    )


def test_what_cannot_be_had_is_absent_and_explained():
    one = [CAR], [0.5], [CAR]
    report = evaluate_nuscenes(*one, classes=["car"], attributes=["a"], truth_attributes=["b"], velocities=[[0, 0]])
    assert (report.nds, report.errors["car"]) == (
        None,
        {"translation": 0, "scale": 0, "orientation": 0, "attribute": 1},
    )
    assert str(report).endswith("No AVE: it needs velocities and truth_velocities.\nNo NDS: it needs AVE.")
    assert not {"nds", "mean_errors/velocity"} & set(report.as_dict())
    report = evaluate_waymo(*one, classes=["vehicle"])
    assert (report.ap, str(report).splitlines()[-1]) == (
        {"vehicle": {2: 1}},
        "No level 1: it needs truth_points or truth_levels.",
    )
    report = evaluate_kitti(*one, classes=["Car"], occlusion=[1])
    assert report.ap11["Car"] == {view: {"easy": 0, "moderate": 1 / 11, "hard": 1 / 11} for view in ("bev", "3d")}
    assert list(report.absent) == ["image AP and AOS"]


def test_a_dont_care_region_may_have_zeros_for_its_box(rng):
    data = scenes.kitti(rng, 40, 8, 14)
    is_region, expected = data["truth_labels"] == "DontCare", evaluate_kitti(**data)
    data["truth"][is_region] = 0
    assert evaluate_kitti(**data) == expected
    data["truth_labels"][is_region] = "Misc"
    assert evaluate_kitti(**data).ap["Car"]["image"]["hard"] < expected.ap["Car"]["image"]["hard"]


def test_the_default_alphas_are_kittis(rng):
    data = scenes.kitti(rng, 40, 8, 14)
    for key, solids in [("alphas", data["boxes"]), ("truth_alphas", data["truth"])]:
        x, _, z, *_, turn = fastgeom.box_convert(solids, "3d", "camera").T
        data[key] = turn - np.arctan2(x, z)
    assert evaluate_kitti(**data | {"alphas": None, "truth_alphas": None}).as_dict() == pytest.approx(
        evaluate_kitti(**data).as_dict()
    )


@pytest.mark.parametrize(
    ("benchmark", "options", "words"),
    [
        ("kitti", {"classes": None}, "labels must be given, unless classes names only one"),
        ("kitti", {"classes": ["car", "Car"]}, "distinct, ignoring case"),
        ("kitti", {"labels": [0], "truth_labels": [0]}, "pass class names instead of indices"),
        ("kitti", {"thresholds": [0.5, 0.5]}, r"one IoU, or three \(image"),
        ("kitti", {"thresholds": 70}, r"must lie in \(0, 1\]"),
        ("kitti", {"image_boxes": [[0, 0, 1, 1]]}, "image_boxes needs truth_image_boxes"),
        ("kitti", {"truth_image_boxes": [[0, 0, 1, 1]] * 2}, r"must have shape \(1, 4\)"),
        ("kitti", {"occlusion": [np.nan]}, "occlusion must not be NaN"),
        ("kitti", {"truth": [[0, 0, 0, -1, 1, 1, 0]]}, "no negative size"),
        ("kitti", {"images": ["a"], "truth_images": ["b"]}, "no value in common"),
        ("nuscenes", {"velocities": [[0, 0, 0]]}, r"velocities must have shape \(1, 2\)"),
        ("nuscenes", {"attributes": [1], "truth_attributes": ["a"]}, "both be names, or both numbers"),
        ("nuscenes", {"max_detections": 0}, "allows 0 detections per frame, but one has 1"),
        ("nuscenes", {"thresholds": [2, 1]}, "in ascending order"),
        ("nuscenes", {"thresholds": []}, "one or more finite distances"),
        ("nuscenes", {"ranges": -1}, "positive distances"),
        ("nuscenes", {"max_pairs": 0}, "more than max_pairs"),
        ("waymo", {"scores": [2.5]}, "apply a sigmoid"),
        ("waymo", {"scores": [np.nan]}, "must not be NaN"),
        ("waymo", {"truth_levels": [3]}, "must be 0, 1 or 2"),
        ("waymo", {"in_no_label_zone": [0, 1]}, r"in_no_label_zone must have shape \(1,\)"),
    ],
)
def test_refusals(benchmark, options, words):
    usual = {"boxes": [CAR], "scores": [0.5], "truth": [CAR], "classes": ["vehicle" if benchmark == "waymo" else "car"]}
    with pytest.raises((ValueError, TypeError), match=words):
        BENCHMARKS[benchmark](**usual | options)


SCRIPT = Path(__file__).parents[2] / "examples/score_kitti.py"


@pytest.mark.subprocess
@pytest.mark.skipif(not SCRIPT.exists(), reason="needs the checkout")
def test_the_script_for_kittis_folders(rng, tmp_path):
    data, folders = scenes.kitti(rng, 30, 8, 14), [tmp_path / "labels", tmp_path / "results/data"]
    for folder, frames, gap, name in zip(
        folders, scenes.kitti_annotations(data), " \t", ["{:06}.txt", "{}.TXT"], strict=True
    ):
        folder.mkdir(parents=True)
        for number, one in enumerate(frames):
            marks = [one.get(key, -np.ones(len(one["name"]))) for key in ("truncated", "occluded", "alpha", "bbox")]
            rows = np.column_stack(
                [
                    *marks,
                    one["dimensions"][:, [1, 2, 0]],
                    one["location"],
                    one["rotation_y"],
                    *[one.get("score")] * ("score" in one),
                ]
            )
            lines = [gap.join([label.lower(), *map(str, row)]) for label, row in zip(one["name"], rows, strict=True)]
            (folder / name.format(number)).write_bytes("\r\n".join([*lines, ""]).encode("utf-8-sig"))

    def run(*options):
        done = subprocess.run(
            [sys.executable, SCRIPT, folders[0], folders[1].parent, *options], capture_output=True, text=True
        )
        return (done.stdout + done.stderr).rstrip()

    assert run() == str(evaluate_kitti(**data))
    (folders[0] / "000099.txt").write_text("Car 0 0\n")
    assert "has no file for 1 of the frames, such as 000099" in run()
    (tmp_path / "val.txt").write_text("\n".join(f"{number:06}" for number in range(30)))
    assert run("--split", tmp_path / "val.txt") == str(evaluate_kitti(**data))
    (folders[1] / "99.txt").touch()
    assert "000099.txt, line 1: expected class truncation" in run()
