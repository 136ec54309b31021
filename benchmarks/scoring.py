"""Scoring a detector, and merging its boxes."""

import contextlib
import io
from functools import partial

import numpy as np
import shapely

import fastgeom
from benchmarks import checks, peers, workloads
from benchmarks.timing import THREADS, cost, race, speedups

evaluate = partial(fastgeom.metrics.evaluate, protocol="coco", max_detections=workloads.NO_CAP, threads=THREADS)
SIZES = {"small": (0, 32**2), "medium": (32**2, 96**2), "large": (96**2, 1e10)}


def as_coco(data, kind):
    """Return the truth and the detections, in the form of COCO's files."""

    def annotations(boxes, images, labels):
        ends = fastgeom.box_convert(boxes, kind, "xyxy").astype(float)
        ends[:, 2:] -= ends[:, :2]
        rows = zip(boxes.tolist(), ends.tolist(), images.tolist(), labels.tolist(), strict=True)
        return [
            {
                "id": i + 1,
                **({"obb": box} if kind == "rotated" else {}),
                "bbox": bbox,
                "area": box[2] * box[3] if kind == "rotated" else bbox[2] * bbox[3],
                "iscrowd": 0,
                "image_id": image,
                "category_id": label,
            }
            for i, (box, bbox, image, label) in enumerate(rows)
        ]

    index = {
        "images": [{"id": image, "width": 1, "height": 1} for image in np.unique(data["images"]).tolist()],
        "categories": [{"id": label, "name": str(label)} for label in np.unique(data["labels"]).tolist()],
    }
    found = annotations(data["boxes"], data["images"], data["labels"])
    found = [{**one, "score": score} for one, score in zip(found, data["scores"].tolist(), strict=True)]
    truth = annotations(data["truth"], data["truth_images"], data["truth_labels"])
    return [{**index, "annotations": side} for side in (truth, found)]


def hotcoco_call(data):
    hotcoco = peers.module("hotcoco")
    if hotcoco is None:
        return None
    sides = list(map(hotcoco.COCO, as_coco(data, "rotated")))

    def call():
        evaluator = hotcoco.COCOeval(*sides, "obb")
        parameters = evaluator.params
        parameters.area_rng, parameters.area_rng_lbl, parameters.max_dets = [[0, 1e18]], ["all"], [workloads.NO_CAP]
        evaluator.params = parameters
        with contextlib.redirect_stdout(io.StringIO()):
            evaluator.evaluate()
            evaluator.accumulate()
        return np.asarray(evaluator.eval["precision"])[..., 0, 0].mean(axis=1).T

    return call


def scoring():
    data = workloads.scoring()
    if data is None:
        print("Skipped scoring: FASTGEOM_TEST_DATA is not set.")
        return
    calls = {"fastgeom": partial(evaluate, **data), "ten": partial(evaluate, **workloads.scoring(10))}
    times = race({**calls, "hotcoco": hotcoco_call(data)})
    report = times["fastgeom"].result
    np.testing.assert_allclose(times["ten"].result.recall, report.recall)
    if "hotcoco" in times:
        np.testing.assert_allclose(times["hotcoco"].result, report.ap, atol=1e-4)
    yield from speedups("COCO mAP of 97,660 DOTA detections", times["fastgeom"], times, "hotcoco")
    yield cost("The same, with ten times the images", times["ten"], "the first", times["fastgeom"])


def axis_aligned_call(library, evaluator_name, data):
    """Return AP by range of areas, class and threshold. Reading the annotations is not timed."""
    if library is None:
        return None
    sides = list(map(library.COCO, as_coco(data, "xyxy")))

    def call():
        evaluator = getattr(library, evaluator_name)(*sides, "bbox")
        parameters = evaluator.params
        setattr(parameters, "max_dets" if library.__name__ == "hotcoco" else "maxDets", [100])
        evaluator.params = parameters
        with contextlib.redirect_stdout(io.StringIO()):
            evaluator.evaluate()
            evaluator.accumulate()
        return np.asarray(evaluator.eval["precision"])[..., 0].mean(axis=1).T

    return call


def axis_aligned_scoring():
    if (data := workloads.scoring()) is None:
        return
    data |= {name: fastgeom.box_convert(data[name], "rotated", "xyxy") for name in ("boxes", "truth")}
    others = {
        "hotcoco": axis_aligned_call(peers.module("hotcoco"), "COCOeval", data),
        "faster-coco-eval": axis_aligned_call(
            peers.module("faster_coco_eval", "faster-coco-eval"), "COCOeval_faster", data
        ),
    }
    times = race({"fastgeom": partial(evaluate, **data, kind="xyxy", area_ranges=SIZES, max_detections=100), **others})
    report = times["fastgeom"].result
    ap = np.nan_to_num([part.ap for part in (report, *report.by_area.values())], nan=-1)
    for name in others.keys() & times.keys():
        np.testing.assert_allclose(times[name].result, ap, atol=1e-9)
    yield from speedups("The same as axis-aligned boxes, by size, with a cap of 100", times["fastgeom"], times, *others)


def image_by_image():
    if (data := workloads.scoring()) is None:
        return
    sides = {"images": ("boxes", "scores", "labels"), "truth_images": ("truth", "truth_labels")}
    images = [
        {name: data[name][data[key] == image] for key, names in sides.items() for name in names}
        for image in np.unique(data["images"])
    ]

    def loop():
        evaluator = fastgeom.metrics.Evaluator(protocol="coco", max_detections=workloads.NO_CAP, threads=THREADS)
        for image in images:
            evaluator.update(**image)
        return evaluator.compute()

    times = race({"Evaluator": loop, "evaluate": partial(evaluate, **data)})
    np.testing.assert_allclose(times["Evaluator"].result.ap, times["evaluate"].result.ap, atol=1e-12)
    yield cost("The first through Evaluator, in 589 updates", times["Evaluator"], "evaluate", times["evaluate"])


def tiles():
    if (data := workloads.tiled()) is None:
        return

    def calls(copies):
        quads, scores, windows, images, labels = (np.concatenate([one] * copies) for one in data)
        images += np.arange(copies, dtype=images.dtype).repeat(len(data[0])) * (images.max() + 1)
        moved, options = quads + np.tile(windows[:, :2], 4), {"kind": "quadri", "threads": THREADS}
        nms = partial(fastgeom.box_nms, moved, scores, 0.1, labels=(images, labels), **options)
        return partial(fastgeom.merge_tiles, quads, scores, windows, images=images, labels=labels, **options), nms

    times = race(dict(zip(["tiles", "NMS", "more tiles", "more NMS"], [*calls(1), *calls(10)], strict=True)), rounds=4)
    counts = [len(times[name].result[2]) for name in ("tiles", "more tiles")]
    assert 0.9 * len(times["NMS"].result) < counts[0] == counts[1] / 10 < 1.1 * len(times["NMS"].result)
    yield cost("Merging the tiles of 97,660 DOTA detections", times["tiles"], "NMS", times["NMS"])
    yield cost("The same, with ten times the images", times["more tiles"], "NMS", times["more NMS"])


def merging():
    boxes, scores = workloads.detections()
    nms = partial(fastgeom.box_nms, boxes, scores, 0.3, threads=THREADS)
    kept, owner = nms(return_owner=True)
    merge = partial(fastgeom.merge_boxes, boxes, kept, owner, threads=THREADS)
    calls = {
        "Soft-NMS": partial(fastgeom.soft_nms, boxes, scores, threads=THREADS),
        "Weighted means": partial(merge, scores),
        "Enclosing rectangles": partial(merge, method="enclose"),
    }
    times = race({**calls, "NMS": nms})

    order, new_scores = times["Soft-NMS"].result
    for place in checks.sample(len(order), 200):
        box, better = order[place], order[:place]
        iou = checks.iou_of(
            checks.polygons(boxes[[box]]), checks.polygons(boxes[better[checks.near(boxes[better], boxes[box])]])
        )
        np.testing.assert_allclose(new_scores[place], scores[box] * np.exp(-2 * np.sum(iou**2)), rtol=1e-5)
    for place in checks.sample(len(kept), 200):
        members = owner == kept[place]
        centre = np.average(boxes[members, :2].astype(float), 0, scores[members].astype(float))
        np.testing.assert_allclose(times["Weighted means"].result[place, :2], centre, atol=1e-3)
        least = shapely.oriented_envelope(shapely.union_all(checks.polygons(boxes[members]))).area
        np.testing.assert_allclose(times["Enclosing rectangles"].result[place, 2:4].prod(), least, rtol=1e-5)
    for name in calls:
        yield cost(f"{name} of 20,000 detections", times[name], "NMS", times["NMS"])


def rectangles():
    cv2, sets = peers.module("cv2", "opencv-python-headless"), workloads.point_sets()
    calls = {"fastgeom": partial(fastgeom.min_area_rect, sets, threads=THREADS)}
    times = race({**calls, "OpenCV": cv2 and partial(lambda each: list(map(cv2.minAreaRect, each)), list(sets))})
    areas = times["fastgeom"].result[:, 2:4].prod(axis=1)
    np.testing.assert_allclose(
        areas[:2000], shapely.area(shapely.oriented_envelope(shapely.multipoints(sets[:2000]))), 1e-5
    )
    if cv2:
        assert np.mean(np.isclose([w * h for _, (w, h), _ in times["OpenCV"].result], areas, rtol=1e-3)) > 0.99
    yield from speedups("Minimum-area rectangles round 100,000 sets of 9 points", times["fastgeom"], times, "OpenCV")


BENCHMARKS = [scoring, axis_aligned_scoring, image_by_image, tiles, merging, rectangles]
