"""box_iou and box_nms on tensors follow the conventions of those on arrays. api/test_every_job.py has the kinds."""

import itertools

import numpy as np
import pytest

import fastgeom
from helpers import scenes
from helpers.comparing import assert_identical

torch = pytest.importorskip("torch")
ops = pytest.importorskip("fastgeom.torch")
mmcv = pytest.importorskip("fastgeom.compat.mmcv")


@pytest.mark.parametrize("dtypes", list(itertools.combinations_with_replacement(["f2", "f4", "f8", "i4"], 2)))
def test_the_dtypes_shapes_and_bits_of_arrays(rng, dtypes):
    first, second = (scenes.boxes_3d(rng, 12, span=20).astype(dtype) for dtype in dtypes)
    for pair, aligned in itertools.product(
        [(first, second), (first[0], second[1]), (first.reshape(3, 4, 7), second[:4])], [False, True]
    ):
        expected = fastgeom.box_iou(*pair, kind="3d", aligned=aligned)
        for trains in {False, aligned and dtypes[0] != "i4"}:
            result = ops.box_iou(
                torch.tensor(pair[0], requires_grad=trains), torch.tensor(pair[1]), kind="3d", aligned=aligned
            )
            assert result.requires_grad == trains
            assert_identical(result.detach(), expected)


@pytest.mark.parametrize("trains", [False, True])
def test_bad_rows_are_errors_as_on_arrays(refuses, trains):
    boxes = torch.tensor([[0, 0, 4, 2, 0], [0, np.nan, 4, 2, 0]], requires_grad=trains)
    refuses(lambda: ops.box_iou(boxes[0], boxes, aligned=True), r"boxes2 must be finite .* row 1")
    with pytest.raises(ValueError, match=r"boxes must be finite .* row 1"):
        ops.box_nms(boxes, torch.ones(2), 0.5)
    with pytest.raises(ValueError, match=r"pass boxes1\[:, :5\] if the last column is a score"):
        ops.box_iou(torch.ones(2, 6), boxes)
    assert ops.iou_loss(boxes[0], boxes).isnan().tolist() == [False, True]


@pytest.mark.parametrize("count", [0, 40, 900])
def test_nms_options(rng, count):
    boxes, scores, labels = scenes.detections(rng, "xyxy", count), rng.random(count), rng.integers(2, size=(count, 2))
    by_pair = dict(zip(itertools.product([0, 1], repeat=2), [0.1, 0.5, np.float32(0.9), 1], strict=True))
    for threshold, given, as_tensors in [
        (0.3, None, None),
        ({0: 0.1, 1: 0.9}, labels[:, 0], torch.tensor(labels[:, 0])),
        (by_pair, labels, torch.tensor(labels)),
        (by_pair, labels, tuple(torch.tensor(labels).T)),
    ]:
        options = {"kind": "xyxy", "mode": "ios", "max_keep": 30, "return_owner": True, "threads": 2}
        result = ops.box_nms(torch.tensor(boxes), torch.tensor(scores), threshold, labels=as_tensors, **options)
        for ours, expected in zip(
            result, fastgeom.box_nms(boxes, scores, threshold, labels=given, **options), strict=True
        ):
            assert_identical(ours, expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"iou_threshold": {0: 0.5}}, "has none for 1"),
        ({"iou_threshold": {"car": 0.5}}, "a label in iou_threshold must be an integer"),
        ({"iou_threshold": {0: 0.5, (1, 1): 0.5}}, "the same number of parts"),
        ({"labels": [0, 1]}, "labels must be a tensor"),
        ({"mode": 3}, "mode must be one of"),
        ({"kind": None}, "kind must be one of"),
        ({"threads": 0}, "threads must be at least 1"),
        ({"max_keep": 1.5}, "max_keep must be an integer"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ops.box_nms(torch.ones(2, 5), torch.ones(2), **{"iou_threshold": 0.5, "labels": torch.arange(2), **options})
