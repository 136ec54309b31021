"""examples/sahi_tiles.py on the published SAHI, with a model that replays given detections."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from sahi.models.base import DetectionModel
from sahi.predict import get_sliced_prediction
from sahi.prediction import ObjectPrediction

import fastgeom
from helpers import scenes, tiled_detector

predict_in_tiles = runpy.run_path(str(Path(__file__).parents[2] / "examples/sahi_tiles.py"))["predict_in_tiles"]


class Replay(DetectionModel):
    """It knows a tile by its first pixel, and reports rotated boxes as SAHI's model for Ultralytics does."""

    def __init__(self, quads, scores, tiles, labels):
        super().__init__(load_at_init=False)
        starts, self.tile_of = np.unique(tiles[:, :2].astype(int), axis=0, return_inverse=True)
        self.found, self.image = (quads, scores, labels), np.zeros((*tiles.max(axis=0)[:1:-1].astype(int), 3), np.uint8)
        self.image[starts[:, 1], starts[:, 0], 0] = 1 + np.arange(len(starts))

    def perform_inference(self, image):
        self._original_predictions = [one[self.tile_of.ravel() + 1 == image[0, 0, 0]] for one in self.found]

    def _create_object_prediction_list_from_original_predictions(self, shift_amount_list, full_shape_list):
        options = {"shift_amount": np.ravel(shift_amount_list).tolist(), "full_shape": list(self.image.shape[:2])}
        self._object_prediction_list_per_image = [
            [
                ObjectPrediction(segmentation=[quad.tolist()], score=score, category_id=int(label), **options)
                for quad, score, label in zip(*self._original_predictions, strict=True)
            ]
        ]


def by_sahi(image, model, size, overlap):
    """With the NMS that it forces for rotated boxes."""
    result = get_sliced_prediction(image, model, size, size, overlap, overlap, False, "NMS", verbose=0)
    found = [(one.mask.segmentation[0], one.score.value, one.category.id) for one in result.object_prediction_list]
    return map(np.array, zip(*found, strict=True))


def test_a_row_of_ships_across_a_seam():
    ships = scenes.corners(np.array([[450 + 50 * k, 300, 280, 25, 0.8] for k in range(5)], float))
    quads, tiles, _ = tiled_detector.perfectly(ships, tiled_detector.windows(1080, 600, 600, 120), "quadri")
    model = Replay(quads, np.linspace(0.5, 0.9, len(quads)), tiles, np.full(len(quads), 3))
    corners, _, labels = predict_in_tiles(model.image, model)
    assert labels.tolist() == [3] * 5
    assert fastgeom.best_overlap(ships, corners, kind="quadri")[1].min() > 0.99
    assert [len(one) for one in predict_in_tiles(0 * model.image, model)] == [0, 0, 0]


@pytest.mark.parametrize(("predict", "expected"), [(by_sahi, 0.51), (predict_in_tiles, 0.82)])
def test_the_manuals_figures(shared, predict, expected):
    given = shared("dota_gt.npz")
    quads, scores, tiles, images, labels, truth = tiled_detector.real(shared("dota_premerge.npz"), given)
    evaluator = fastgeom.metrics.Evaluator(protocol="voc12", kind="quadri")
    for image in np.unique(images):
        rows, true = images == image, truth["image"] == image
        model = Replay(quads[rows], scores[rows], tiles[rows], labels[rows])
        corners, new_scores, classes = predict(model.image, model, 600, 1 / 6)
        evaluator.update(corners, new_scores, truth["quads"][true], labels=classes, truth_labels=truth["labels"][true])
    report = evaluator.compute()
    ship = given["class_names"].tolist().index("ship")
    assert report.ap[report.classes == ship].item() == pytest.approx(expected, abs=0.005)
