"""Data in pandas, polars and Arrow, and labels of the types that those hold."""

import datetime
import enum
import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fastgeom
from fastgeom.metrics import evaluate, hmean
from helpers.comparing import assert_identical

SAME = [[0, 0, 4, 2, 0]] * 2
each_library = pytest.mark.parametrize(
    "frame", [pd.DataFrame, pl.DataFrame, pa.table], ids=["pandas", "polars", "Arrow"]
)


class Vehicle(str, enum.Enum):
    CAR, VAN = "car", "van"


class Numbered(enum.Enum):
    CAR, VAN = 3, 5


def told_apart(labels):
    """Through each way in which labels are read."""
    kept = fastgeom.nms_rotated(SAME, [0.9, 0.8], 0.5, labels).tolist()
    pairs = fastgeom.overlapping_pairs(SAME, SAME, labels1=labels, labels2=labels)
    answers = {kept == [0, 1], pairs.col.tolist() == [0, 1], fastgeom.soft_nms(SAME, [1, 1], labels=labels)[1][1] == 1}
    answers.add(evaluate(SAME, [1, 1], SAME, images=labels, truth_images=labels).recall.item() == 1)
    lazy = pytest.importorskip("fastgeom.dask").overlapping_pairs(SAME, labels1=labels)
    answers.add(len(lazy.compute(scheduler="synchronous").row) == 0)
    (answer,) = answers
    return answer


@each_library
@pytest.mark.parametrize(
    "values",
    [
        ["a", "b"],
        [2**60, 2**60 + 1],
        [1.0, 2.0],
        [False, True],
        [datetime.date(2024, 1, 1), datetime.date(2024, 1, 2)],
        [datetime.datetime(2024, 1, 1, microsecond=step, tzinfo=datetime.timezone.utc) for step in (0, 1)],
    ],
    ids=lambda values: type(values[0]).__name__,
)
def test_labels_in_a_frame(frame, values):
    different, equal = (frame({"id": ids, "cls": [0.0, 0.0]}) for ids in (values, values[:1] * 2))
    assert [told_apart(one) for one in (different, different["id"], (different["id"], different["cls"]))] == [True] * 3
    assert [told_apart(one) for one in (equal, equal["id"], different["cls"])] == [False] * 3


def test_labels_in_chunks_categories_and_columns_of_one_name():
    assert told_apart(pa.chunked_array([["a"], ["b"]]))
    assert told_apart(pa.array(["a", "b"]).dictionary_encode())
    assert told_apart(pl.Series(["a", "b"], dtype=pl.Categorical))
    assert told_apart(pd.concat([pd.Series([0.0, 0.0], name="x"), pd.Series([2**60, 2**60 + 1], name="x")], axis=1))
    assert told_apart(pa.table([[0.0, 0.0], [2**60, 2**60 + 1]], names=["x", "x"]))


@each_library
@pytest.mark.parametrize("value", [1, "a", datetime.datetime(2024, 1, 1)])
def test_a_missing_label_is_an_error(frame, value):
    with pytest.raises((TypeError, ValueError), match=r"labels must .* got .*(nan|None|NaT)"):
        fastgeom.nms_rotated(SAME, [2, 1], 0.5, frame({"id": [value, None]}))


@each_library
def test_boxes_scores_and_marks_in_frames(frame):
    boxes = frame({"x": [0, 1], "y": [0.5, 0.5], "w": [4, 4], "h": [2, 2], "angle": [0.0, 0.0]})
    assert fastgeom.box_iou_rotated(boxes, boxes).tolist() == [[1, 0.6], [0.6, 1]]
    scores = frame({"score": [2**60, 2**60 + 1]})
    assert [fastgeom.nms_rotated(boxes, one, 0.5).tolist() for one in (scores, scores["score"])] == [[1], [1]]
    assert evaluate(boxes, scores, boxes, ignore=frame({"difficult": [True, True]})).curve().score.size == 0


@each_library
@pytest.mark.parametrize(
    "sets", [[[[0, 0]], [[4, 4]]], [[[0, 0], [4, 0], [4, 2]], [], [[1, 1]]], [[[[0, 0]], [[4, 4]]]], [[], []]]
)
def test_a_column_of_point_sets_gives_a_rectangle_for_each_row(frame, sets):
    expected = [fastgeom.min_area_rect(np.reshape(one, (-1, 2))).tolist() for one in sets]
    assert fastgeom.min_area_rect(frame({"outline": sets})["outline"]).tolist() == expected


@each_library
def test_a_column_or_a_frame_of_points_is_one_set(frame):
    points = frame({"point": [[0, 0], [4, 0], [4, 2], [0, 2]]})["point"], frame({"x": [0, 4, 4, 0], "y": [0, 0, 2, 2]})
    assert [fastgeom.min_area_rect(one).tolist() for one in points] == [[2, 1, 4, 2, 0]] * 2
    with_missing = fastgeom.min_area_rect(frame({"outline": [[[1, 2]], None]})["outline"])
    assert with_missing.tolist() == [[1, 2, 0, 0, 0], [0] * 5]  # None is an empty outline


def test_columns_of_fixed_size_lists():
    for column in (
        pl.Series([[[0, 0]], [[4, 4]]], dtype=pl.Array(pl.Float64, (1, 2))),
        pa.array([[[0, 0]], [[4, 4]]], pa.list_(pa.list_(pa.int32(), 2))),
    ):
        assert fastgeom.min_area_rect(column)[:, :4].tolist() == [[0, 0, 0, 0], [4, 4, 0, 0]]


@pytest.mark.parametrize("members", [Vehicle, Numbered, enum.IntEnum("Class", ["CAR", "VAN"])])
@pytest.mark.parametrize("hold", [list, lambda labels: np.array(labels, object), pd.Series])
def test_an_enums_members_stand_for_their_values(members, hold):
    labels, values = hold(list(members)), [member.value for member in members]
    report = evaluate(SAME, [0.9, 0.8], SAME, labels=labels, truth_labels=values)
    assert_identical(report.classes, np.array(values))
    assert [report.curve(one).score.tolist() for one in (members.VAN, values[1])] == [[0.8], [0.8]]
    for keys in (members, values):
        twice = hold([*members, *members])
        assert fastgeom.nms_rotated(SAME * 2, [4, 3, 2, 1], dict(zip(keys, [0.5, 1], strict=True)), twice).tolist() == [
            0,
            1,
            3,
        ]


TIMES = np.array(["2024-01-01", "2024-01-01T00:00:01"], "M8[s]")
IDS = [uuid.UUID(int=1), uuid.UUID(int=2)]


@pytest.mark.parametrize(
    ("images", "truth_images"),
    [
        ([Path("a.png"), Path("b.png")], ["a.png", "b.png"]),
        (IDS, list(map(str, IDS))),
        (TIMES, TIMES.astype("M8[ns]")),
        (TIMES.tolist(), pd.Series(TIMES)),
        ([datetime.date(2024, 1, 1), TIMES[1]], list(pd.Series(TIMES))),
        (pd.Series(TIMES).dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"), pl.Series(TIMES.astype("M8[us]"))),
        ([pd.Timestamp(0), pd.Timestamp(1)], np.arange(2).astype("M8[ns]")),
    ],
)
def test_paths_uuids_and_times_name_images(images, truth_images):
    options = {"images": images, "truth_images": truth_images[::-1]}
    assert evaluate(SAME, [2, 1], SAME, **options).match.ravel().tolist() == [1, 0]
    assert hmean(SAME, SAME, kind="rotated", **options).hmean == 1


def test_values_for_each_box_may_be_one_column():
    scores, ignore, boxes = np.array([[0.8], [0.9]]), np.array([[True], [False]]), [[0, 0, 4, 2, 0], [1, 0, 4, 2, 0]]
    kept, owner = fastgeom.nms_rotated(boxes, scores, 0.5, return_owner=True)
    assert kept.tolist() == [1]
    assert fastgeom.merge_boxes(boxes, kept[:, None], owner[:, None], [[1], [3]]).tolist() == [[0.75, 0, 4, 2, 0]]
    np.testing.assert_equal(fastgeom.soft_nms(boxes, scores), fastgeom.soft_nms(boxes, scores.ravel()))
    assert evaluate(boxes, scores, boxes, ignore=ignore).curve().score.tolist() == [0.9]
    assert hmean(boxes[:1], boxes, kind="rotated", ignore=ignore).recall == 0
    with pytest.raises(ValueError, match=r"scores must have shape \(2,\), one for each box, got \(1, 2\)"):
        fastgeom.nms_rotated(boxes, scores.T, 0.5)
