"""Detection scores by plain loops over shapely, and by pycocotools. Nothing here imports fastgeom."""

import contextlib
import io
import itertools
from typing import NamedTuple

import numpy as np
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from helpers.oracles import shapely_overlap


class DataSet(NamedTuple):
    boxes: np.ndarray
    scores: np.ndarray
    truth: np.ndarray
    images: np.ndarray
    labels: np.ndarray
    truth_images: np.ndarray
    truth_labels: np.ndarray
    ignore: np.ndarray


def overlaps(first, second, mode="iou"):
    """Rounded, so that an IoU on a threshold or equal to another is exactly so."""
    return shapely_overlap(first, second, mode).round(11) if len(first) and len(second) else np.zeros((len(first), 0))


def areas(boxes):
    return [overlaps(box[None], box[None], "intersection").item() for box in boxes]


def voc(data, label, threshold, most=None):
    """Return one class's matches by detection, and its recall, precision and scores."""
    taken, matches, hits, scores, seen = set(), {}, [], [], []
    for row in sorted(np.flatnonzero(data.labels == label), key=lambda row: -data.scores[row]):
        seen.append(data.images[row])
        if most is not None and seen.count(data.images[row]) > most:
            continue
        columns = np.flatnonzero((data.truth_labels == label) & (data.truth_images == data.images[row]))
        iou = overlaps(data.boxes[[row]], data.truth[columns])[0]
        best = columns[iou.argmax()] if iou.max(initial=0) > threshold else None
        if best is not None and (data.ignore[best] or best not in taken):
            matches[row] = best
            taken.add(best)
        if best is None or not data.ignore[best]:
            hits.append(row in matches)
            scores.append(data.scores[row])
    right, total = np.cumsum(hits), np.sum((data.truth_labels == label) & ~data.ignore) or np.nan
    return matches, right / total, right / np.arange(1, len(hits) + 1), np.array(scores)


def voc07_ap(recall, precision):
    return np.mean([precision[recall >= level].max(initial=0) for level in np.arange(0, 1.1, 0.1)])


def voc12_ap(recall, precision):
    return sum(gain * precision[i:].max() for i, gain in enumerate(np.diff(recall, prepend=0)))


def coco(data, thresholds, most, crowd=None, area_range=(0, 1e10)):
    """Return AP and recall by class and threshold, and the matches. Images and labels are integers."""

    crowd = np.zeros(len(data.truth), bool) if crowd is None else crowd

    def as_coco(images, labels, extras):
        result = COCO()
        result.dataset = {
            "images": [{"id": image} for image in {*data.images.tolist(), *data.truth_images.tolist()}],
            "categories": [{"id": label} for label in {*data.labels.tolist(), *data.truth_labels.tolist()}],
            "annotations": [
                {"id": row + 1, "image_id": image, "category_id": label, "iscrowd": 0, **extra}
                for row, (image, label, extra) in enumerate(zip(images.tolist(), labels.tolist(), extras, strict=True))
            ],
        }
        result.createIndex()
        return result

    class Evaluator(COCOeval):
        def _prepare(self):
            """pycocotools follows a flag `ignore`, but would set it for crowds alone."""
            super()._prepare()
            for one in itertools.chain(*self._gts.values()):
                one["ignore"] = int(data.ignore[one["id"] - 1] or one["iscrowd"])

        def computeIoU(self, image, label):
            found = sorted(self._dts[image, label], key=lambda one: -one["score"])[:most]
            rows, columns = ([one["id"] - 1 for one in side] for side in (found, self._gts[image, label]))
            if not rows or not columns:
                return []
            return np.where(
                crowd[columns], *(overlaps(data.boxes[rows], data.truth[columns], m) for m in ("iof", "iou"))
            )

    with contextlib.redirect_stdout(io.StringIO()):
        truth = as_coco(
            data.truth_images,
            data.truth_labels,
            [{"area": a, "iscrowd": int(c)} for a, c in zip(areas(data.truth), crowd, strict=True)],
        )
        found = as_coco(
            data.images,
            data.labels,
            [{"area": a, "score": s} for a, s in zip(areas(data.boxes), data.scores, strict=True)],
        )
        evaluator = Evaluator(truth, found, "bbox")
        parameters = evaluator.params
        parameters.areaRng, parameters.maxDets, parameters.iouThrs = [list(area_range)], [most], thresholds
        evaluator.evaluate()
        evaluator.accumulate()
    matches = np.full((len(data.boxes), len(thresholds)), -1)
    for one in filter(None, evaluator.evalImgs):
        matches[np.array(one["dtIds"], int) - 1] = one["dtMatches"].T - 1
    ap, recall = evaluator.eval["precision"][..., 0, 0].mean(axis=1).T, evaluator.eval["recall"][..., 0, 0].T
    return np.where(ap < 0, np.nan, ap), np.where(recall < 0, np.nan, recall), matches


def icdar(data, threshold=0.5):
    matched = counted = 0
    for image in np.unique(data.images):
        found, is_here = data.boxes[data.images == image], data.truth_images == image
        found = found[overlaps(found, data.truth[is_here & data.ignore], "iof").max(axis=1, initial=0) <= 0.5]
        free = list(range(len(found)))
        for iou in overlaps(data.truth[is_here & ~data.ignore], found):
            free = [one for one in free if one != next((other for other in free if iou[other] > threshold), None)]
        matched, counted = matched + len(found) - len(free), counted + len(found)
    precision, recall = matched / counted, matched / np.sum(~data.ignore)
    return precision, recall, 2 * precision * recall / (precision + recall)


def unmodified_coco(boxes, scores, truth, images, labels, truth_images, truth_labels, crowd, truth_areas):
    """Return the twelve figures of pycocotools as it is, for rows of x1, y1, x2, y2."""

    def annotations(ends, **fields):
        fields["bbox"] = np.column_stack([ends[:, :2], ends[:, 2:] - ends[:, :2]])
        rows = zip(*(one.tolist() for one in fields.values()), strict=True)
        return [dict(zip(fields, row, strict=True)) for row in rows]

    true = COCO()
    true.dataset = {
        "info": {},
        "images": [{"id": image} for image in {*images.tolist(), *truth_images.tolist()}],
        "categories": [{"id": label} for label in {*labels.tolist(), *truth_labels.tolist()}],
        "annotations": annotations(
            truth,
            id=np.arange(len(truth)) + 1,
            image_id=truth_images,
            category_id=truth_labels,
            iscrowd=crowd.astype(int),
            area=truth_areas,
        ),
    }
    with contextlib.redirect_stdout(io.StringIO()):
        true.createIndex()
        found = true.loadRes(annotations(boxes, image_id=images, category_id=labels, score=scores))
        evaluator = COCOeval(true, found, "bbox")
        evaluator.evaluate()
        evaluator.accumulate()
        evaluator.summarize()
    return evaluator.stats
