"""Generated data sets for the LiDAR benchmarks, as our functions' arguments; and the official tools on them."""

from types import SimpleNamespace

import numpy as np

WAYMO = ["vehicle", "pedestrian", "cyclist", "sign"]
NUSCENES = [
    "car",
    "truck",
    "bus",
    "trailer",
    "construction_vehicle",
    "pedestrian",
    "motorcycle",
    "bicycle",
    "traffic_cone",
    "barrier",
]
KITTI = ["Car", "Car", "Car", "Pedestrian", "Cyclist", "Van", "Person_sitting", "Truck", "DontCare"]
ATTRIBUTES = np.array(["", "vehicle.moving", "vehicle.parked"])


def scene(rng, names, frames, labels, detections, reach=70, noise=0.3, dtype=np.float64):
    """Two thirds of the detections lie near a true box. The first frame has no truth, and the last no detection.

    Also return the true box that each detection was made from.
    """
    count, true_count, names = (frames - 1) * detections, (frames - 1) * labels, np.array(names)
    truth = rng.uniform([-reach, -reach, -2, 3, 1.5, 1.4, -4], [reach, reach, 0, 5, 2.5, 2, 4], (true_count, 7)).astype(
        dtype
    )
    classes, images = rng.integers(len(names), size=true_count), np.arange(count) // detections
    source = np.maximum(images - 1, 0) * labels + rng.integers(labels, size=count)
    boxes = rng.standard_normal((count, 7), np.float32).astype(dtype, copy=False)
    boxes *= (noise * rng.random((count, 1), np.float32)) * np.float32([1.5, 1.5, 0.3, 0.5, 0.3, 0.3, 0.4])
    boxes += truth[source]
    boxes[:, 6] += np.float32(np.pi) * (rng.random(count) < 0.1)
    is_stray = rng.random(count) < 1 / 3
    boxes[is_stray, :2] = rng.uniform(-reach, reach, (is_stray.sum(), 2))
    scores = (rng.random(count) * np.where(is_stray, 0.6, 1)).astype(dtype)
    guesses = np.where(rng.random(count) < 0.1, rng.integers(len(names), size=count), classes[source])
    groups = {"images": images, "truth_images": np.arange(true_count) // labels + 1}
    return {
        "boxes": boxes,
        "scores": scores,
        "truth": truth,
        "labels": names[guesses],
        "truth_labels": names[classes],
        **groups,
    }, source


def waymo(rng, *sizes, **options):
    data, _ = scene(rng, WAYMO, *sizes, **options)
    count = len(data["truth"])
    marks = {"truth_points": rng.integers(20, size=count), "truth_levels": rng.choice([0, 0, 1, 2], count)}
    return data | marks | {"in_no_label_zone": rng.random(len(data["boxes"])) < 0.05}


def nuscenes(rng, *sizes, names=NUSCENES, **options):
    data, source = scene(rng, names, *sizes, **{"reach": 40, "noise": 0.9} | options)
    count, speeds = len(data["truth"]), rng.normal(0, 3, (len(data["truth"]), 2))
    data["boxes"][:, 3:6] = data["boxes"][:, 3:6].clip(0.1)
    data["velocities"], data["truth_points"] = (
        speeds[source] + rng.normal(0, 0.4, (len(source), 2)),
        rng.integers(9, size=count),
    )
    data["truth_velocities"] = np.where(rng.random((count, 1)) < 0.2, np.nan, speeds)
    return data | {"attributes": rng.choice(ATTRIBUTES, len(source)), "truth_attributes": rng.choice(ATTRIBUTES, count)}


def kitti(rng, *sizes, **options):
    """The image boxes are whole pixels, so that some heights and overlaps lie exactly on their limits."""
    data, source = scene(rng, KITTI, *sizes, **{"reach": 20} | options)
    count, is_region = len(data["truth"]), data["truth_labels"] == "DontCare"
    starts = rng.integers(150, size=(count, 2))
    flat = np.hstack(
        [starts, starts + rng.choice([20, 25, 30, 40, 45, 60], (count, 2)) * (1 + is_region[:, None])]
    ).astype(float)
    data["truth"][is_region] = [-1000, 1000, 1000, -1, -1, -1, 9]
    data["labels"][np.isin(data["labels"], ["DontCare", "Van"])] = "Car"
    data["alphas"], data["truth_alphas"] = rng.normal(0, 1, len(source)), rng.normal(0, 1, count)
    data["image_boxes"], data["truth_image_boxes"] = flat[source] + rng.integers(-3, 4, (len(source), 4)), flat
    return data | {
        "truncation": rng.choice([0, 0, 0.15, 0.3, 0.5, 0.6], count),
        "occlusion": rng.choice([0, 0, 1, 2, 3], count),
    }


def rows_by_frame(data):
    frames = np.arange(max(data["images"].max(), data["truth_images"].max()) + 2)
    orders = [np.argsort(data[key], kind="stable") for key in ("images", "truth_images")]
    return [
        np.split(order, data[key][order].searchsorted(frames)[1:-1])
        for key, order in zip(("images", "truth_images"), orders, strict=True)
    ]


def devkit_call(data):
    """Return a function that runs nuscenes-devkit, with its own filter by range and points."""
    from nuscenes.eval.common.config import config_factory
    from nuscenes.eval.common.data_classes import EvalBoxes
    from nuscenes.eval.common.loaders import filter_eval_boxes
    from nuscenes.eval.detection.data_classes import DetectionBox
    from nuscenes.eval.detection.evaluate import DetectionEval

    def box(frame, row, prefix):
        x, y, z, length, width, height, yaw = data["truth" if prefix else "boxes"][row].tolist()
        solid = (x, y, z), (width, length, height), (np.cos(yaw / 2), 0, 0, np.sin(yaw / 2))
        points, score = (int(data["truth_points"][row]), -1.0) if prefix else (-1, float(data["scores"][row]))
        names = [str(data[prefix + key][row]) for key in ("labels", "attributes")]
        return DetectionBox(
            frame,
            *solid,
            tuple(data[f"{prefix}velocities"][row].tolist()),
            (x, y, z),
            points,
            names[0],
            score,
            names[1],
        )

    kit, no_racks = object.__new__(DetectionEval), SimpleNamespace(get=lambda *_: {"anns": []})
    kit.cfg, kit.verbose, sides = config_factory("detection_cvpr_2019"), False, [EvalBoxes(), EvalBoxes()]
    for side, prefix, by_frame in zip(sides, ("", "truth_"), rows_by_frame(data), strict=True):
        for frame, rows in enumerate(by_frame):
            side.add_boxes(str(frame), [box(str(frame), row, prefix) for row in rows])
    kit.pred_boxes, kit.gt_boxes = (filter_eval_boxes(no_racks, side, kit.cfg.class_range) for side in sides)
    return lambda: kit.evaluate()[0]


def assert_equals_devkit(report, metrics):
    names = {"translation": "trans", "scale": "scale", "orientation": "orient", "velocity": "vel", "attribute": "attr"}
    np.testing.assert_allclose([report.mean_ap, report.nds], [metrics.mean_ap, metrics.nd_score], rtol=0, atol=1e-9)
    for name in NUSCENES:
        ours = [*report.ap[name].values(), *(report.errors[name].get(kind, np.nan) for kind in names)]
        theirs = [metrics.get_label_ap(name, one) for one in (0.5, 1, 2, 4)]
        theirs += [metrics.get_label_tp(name, f"{kind}_err") for kind in names.values()]
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-9, err_msg=name)


def kitti_annotations(data):
    """Return the truth and the detections of each frame, in the camera's frame, as KITTI's evaluators take them."""

    def annotation(rows, prefix):
        x, y, z, length, width, height, yaw = data["truth" if prefix else "boxes"][rows].astype(float).T
        own = (
            {"truncated": data["truncation"], "occluded": data["occlusion"]}
            if prefix
            else {"score": data["scores"].astype(float)}
        )
        shared = {
            key: data[prefix + name] for key, name in [("name", "labels"), ("bbox", "image_boxes"), ("alpha", "alphas")]
        }
        solid = {"location": np.column_stack([-y, -z, x]), "dimensions": np.column_stack([length, height, width])}
        return {key: values[rows] for key, values in (own | shared).items()} | solid | {"rotation_y": -yaw - np.pi / 2}

    found, true = rows_by_frame(data)
    return [annotation(rows, "truth_") for rows in true], [annotation(rows, "") for rows in found]


#: OpenPCDet's two sets of thresholds, by view and class.
KITTI_THRESHOLDS = np.array([[[0.7, 0.5, 0.5]] * 3, [[0.7, 0.5, 0.5], [0.5, 0.25, 0.25], [0.5, 0.25, 0.25]]])


def kitti_curves(evaluator, annotations):
    """Return each view's precisions, and the similarities: by class, difficulty, set of thresholds and recall."""
    results = [
        evaluator.eval_class(*annotations, [0, 1, 2], [0, 1, 2], view, KITTI_THRESHOLDS, view == 0) for view in range(3)
    ]
    return np.array([*(one["precision"] for one in results), results[0]["orientation"]])


def kitti_reports(evaluate, data):
    return [
        evaluate(**data, thresholds=dict(zip(["Car", "Pedestrian", "Cyclist"], one.T, strict=True)))
        for one in KITTI_THRESHOLDS
    ]


def assert_equals_kitti(reports, curves):
    for place, report in enumerate(reports):
        for table, points in [(report.ap, slice(1, None)), (report.ap11, slice(None, None, 4))]:
            ours = [
                [list(by_view[view].values()) for by_view in table.values()] for view in ("image", "bev", "3d", "aos")
            ]
            np.testing.assert_allclose(ours, curves[:, :, :, place, points].mean(-1), rtol=0, atol=1e-9)
