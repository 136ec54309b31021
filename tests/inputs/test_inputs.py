"""Data as users hold it, and the messages for bad arguments."""

import ml_dtypes
import numpy as np
import pandas as pd
import pytest
import shapely

import fastgeom
from fastgeom import box_iou_quadri, box_iou_rotated
from helpers import scenes
from helpers.comparing import assert_identical, peak_memory

BOXES = np.array([[10, 10, 8, 4, 0], [11, 9, 6, 6, 1], [12, 12, 9, 3, 2]], float)


def memory_mapped(path):
    np.save(path / "boxes.npy", BOXES)
    return np.load(path / "boxes.npy", mmap_mode="r")


FORMS = {
    "list": lambda _: BOXES.tolist(),
    "tuples": lambda _: tuple(map(tuple, BOXES.astype(int).tolist())),
    "list of arrays": lambda _: list(BOXES),
    **{
        str(np.dtype(dtype)): lambda _, dtype=dtype: BOXES.astype(dtype)
        for dtype in [
            "u1",
            "i2",
            "i8",
            "u8",
            "f2",
            "f4",
            ">f2",
            ">f4",
            ">f8",
            ">i4",
            "g",
            "O",
            ml_dtypes.bfloat16,
        ]
    },
    "read-only": lambda _: np.frombuffer(BOXES.tobytes()).reshape(3, 5),
    "unaligned": lambda _: np.frombuffer(b"x" + BOXES.tobytes(), offset=1).reshape(3, 5),
    "fortran": lambda _: np.asfortranarray(BOXES),
    "columns of a wider table": lambda _: np.column_stack([BOXES, [np.nan] * 3])[:, :5],
    "reversed": lambda _: BOXES[::-1].copy()[::-1],
    "memory-mapped": memory_mapped,
    "nothing masked": lambda _: np.ma.masked_array(BOXES, False),
    "data frame": lambda _: pd.DataFrame(BOXES),
    "mixed data frame": lambda _: pd.DataFrame(BOXES).astype({0: "Int64", 1: "Float32"}),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_result(form, tmp_path):
    boxes, expected = FORMS[form](tmp_path), box_iou_rotated(BOXES, BOXES)
    assert_identical(box_iou_rotated(boxes, BOXES), expected)
    assert_identical(box_iou_rotated(BOXES, boxes), expected)


def test_reordering_corners_does_not_touch_the_input(rng):
    quads = scenes.quadri(rng, 50)
    before = quads.copy()
    box_iou_quadri(quads, quads)
    np.testing.assert_array_equal(quads, before)


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("f4", "f4", "f4"),
        ("f2", ">f4", "f4"),
        ("f4", "f8", "f8"),
        ("f4", "i1", "f8"),
        ("f4", None, "f4"),
        (None, "f8", "f8"),
        (None, None, "f8"),
    ],
)
def test_result_dtype(first, second, expected):
    inputs = ([] if dtype is None else BOXES.astype(dtype) for dtype in (first, second))
    assert box_iou_rotated(*inputs).dtype == expected


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (
            {"boxes2": np.ones((3, 6))},
            ValueError,
            r"boxes2 must have shape \(n, 5\), got \(3, 6\); pass boxes2\[:, :5\]",
        ),
        ({"boxes2": np.ones((3, 4))}, ValueError, r"box_convert\(boxes2, 'xyxy', 'rotated'\)"),
        ({"boxes2": np.ma.masked_equal(BOXES, 9)}, ValueError, "boxes2 has masked values"),
        ({"boxes2": list(np.ma.masked_equal(BOXES, 9))}, ValueError, "boxes2 has masked values"),
        ({"boxes2": [[1, 2, 3, 4, pd.NA]]}, ValueError, "boxes2 must have no missing values, got pandas' <NA>"),
        ({"boxes2": pd.Series(list(BOXES))}, TypeError, r"each of its items is a whole row; pass np.stack\(boxes2\)"),
        ({"boxes2": pd.Series(BOXES.tolist())}, TypeError, "each of its items is a whole row"),
        ({"mode": pd.NA}, ValueError, "mode must be one of"),
        ({"boxes1": 3.0}, ValueError, r"boxes1 must have shape \(n, 5\), got \(\)"),
        ({"boxes1": [[1, 2, 3, 4, 5], [1, 2]]}, (ValueError, TypeError), "boxes1 must"),
        ({"boxes1": None}, ValueError, "boxes1 must have shape"),
        ({"boxes1": BOXES.astype(complex)}, TypeError, "boxes1 must hold real numbers, got dtype complex128"),
        ({"boxes2": BOXES.astype(str)}, TypeError, "boxes2 must hold real numbers"),
        (
            {"boxes2": BOXES.astype(str).astype(object)},
            TypeError,
            "boxes2 must hold real numbers, got '10.0'",
        ),
        ({"boxes2": BOXES.astype("m8[s]")}, TypeError, "boxes2 must hold real numbers"),
        ({"boxes2": BOXES > 0}, TypeError, "boxes2 must hold real numbers, got dtype bool"),
        ({"boxes2": [[10**400] * 5]}, TypeError, "boxes2 must hold real numbers that fit"),
        (
            {"boxes1": np.ones((2, 3, 5)), "boxes2": np.ones((4, 3, 5))},
            ValueError,
            r"broadcast, got \(2,\) and \(4,\)",
        ),
        (
            {"boxes2": BOXES[:2], "aligned": True},
            ValueError,
            "aligned pairs need as many boxes1 as boxes2, got 3 and 2",
        ),
        ({"boxes2": BOXES[:1], "aligned": True}, ValueError, "pass it as a single row"),
        ({"mode": "diou"}, ValueError, "must be one of 'iou', 'iof', 'ios', 'intersection', 'giou', got 'diou'"),
        ({"mode": ["iou"]}, ValueError, "mode must be one of"),
        ({"threads": 0}, ValueError, "threads must be at least 1, got 0"),
        ({"threads": 1.5}, TypeError, "threads must be an integer, got 1.5"),
    ],
)
def test_bad_arguments_leave_out_alone(arguments, error, message):
    out = np.full((3, 3), -1.0)
    with pytest.raises(error, match=message):
        box_iou_rotated(**{"boxes1": BOXES, "boxes2": BOXES, **arguments}, out=out)
    assert np.all(out == -1)


@pytest.mark.usefixtures("isa")
@pytest.mark.parametrize(("bad", "dtype"), [(np.nan, "f4"), (np.inf, "f2"), (-np.inf, "f8"), (-1.1e100, "f8")])
@pytest.mark.parametrize("row", [0, 819, 2999])
def test_the_first_bad_row_is_named(bad, dtype, row):
    boxes = np.ones((3000, 5), dtype)
    boxes[row, row % 5] = boxes[-1, -1] = bad
    with pytest.raises(ValueError, match=f"boxes2 must be finite and at most 1e100 in magnitude, but row {row} is"):
        box_iou_rotated([], boxes)
    with pytest.raises(ValueError, match=rf"row \({row // 1000}, {row % 1000}\)"):
        box_iou_rotated(boxes.reshape(3, 1000, 5), BOXES)


@pytest.mark.parametrize(
    ("out", "error", "message"),
    [
        ([[0.0] * 3] * 3, TypeError, "a NumPy array, got list"),
        (np.zeros((3, 4)), ValueError, r"shape \(3, 3\), got \(3, 4\)"),
        (np.zeros((3, 3), "f2"), TypeError, "dtype float32 or float64, got float16"),
        (np.zeros((3, 3), ">f8"), TypeError, "got >f8"),
        (np.zeros((3, 3), order="F"), ValueError, "C-contiguous"),
        (np.frombuffer(bytes(72)).reshape(3, 3), ValueError, "read-only"),
        (np.frombuffer(bytearray(73), offset=1).reshape(3, 3), ValueError, "aligned"),
    ],
)
def test_bad_out(out, error, message):
    with pytest.raises(error, match=f"out must .*{message}"):
        box_iou_rotated(BOXES, BOXES, out=out)


def test_out_may_not_share_memory_even_with_an_input_that_gets_copied():
    table = np.ones((3, 6))
    with pytest.raises(ValueError, match="out must not share memory with boxes2"):
        box_iou_rotated(BOXES, table[:, :5], out=table.ravel()[:9].reshape(3, 3))


def test_a_result_too_large_points_to_the_sparse_call():
    boxes = np.ones((2**23, 5), np.float32)
    with pytest.raises(MemoryError, match=r"262,144\.0 GiB.*overlapping_pairs"):
        box_iou_rotated(boxes, boxes)


@pytest.mark.parametrize(
    ("call", "shape", "limit"),
    [
        (lambda boxes: fastgeom.nms_rotated(boxes, [], 0.5), (2**31, 5), "2,147,483,647"),
        (lambda boxes: fastgeom.overlapping_pairs(boxes, kind="quadri"), (2**31, 4, 2), "2,147,483,647"),
        (lambda boxes: fastgeom.points_in_boxes_count([], boxes), (2**27 + 1, 7), "134,217,728"),
    ],
)
def test_too_many_rows_are_refused_before_their_values_are_read(call, shape, limit):
    def refuse():
        with pytest.raises(ValueError, match=f"may have at most {limit} rows, got {shape[0]:,}"):
            call(np.broadcast_to(np.float16("nan"), shape))

    assert peak_memory(refuse) < 10**6


def test_rings_and_contours_are_quadrilaterals(rng):
    quads = np.round(scenes.quadri(rng, 6, span=20))
    corners, expected = quads.reshape(6, 4, 2), box_iou_quadri(quads, quads)
    rings = np.array([polygon.exterior.coords for polygon in shapely.polygons(corners)])
    for form in (rings, rings[:, :, None], corners[:, :, None].astype(np.int32), list(corners[:, :, None])):
        assert_identical(box_iou_quadri(form, quads), expected)
        assert_identical(box_iou_quadri(form[2], quads), expected[2])
    rings[3, 4] += 1
    with pytest.raises(ValueError, match="boxes1 has five corners, so the last must repeat the first, but row 3 is"):
        box_iou_quadri(rings, quads)


def test_nine_columns_may_start_with_a_class():
    with pytest.raises(
        ValueError, match=r"boxes1\[:, 1:\] if the first column is a class.*boxes1\[:, :8\] if the last"
    ):
        box_iou_quadri(np.ones((2, 9)), [])


@pytest.mark.skipif(np.__version__ < "2", reason="NumPy 1 has at most 32 axes")
def test_over_32_axes():
    deep = np.ones((1,) * 40 + (2, 5))
    assert box_iou_rotated(deep, deep).shape == (1,) * 40 + (2, 2)
    for call, message in [
        (lambda: box_iou_rotated(BOXES, deep), "boxes2 has 42 axes, but NumPy broadcasts at most 32"),
        (lambda: fastgeom.fp16.exp(deep.astype(np.float16)), "x has 42 axes"),
        (lambda: box_iou_rotated(deep * np.nan, deep), r"boxes1 must be finite.*row \(0, 0"),
        (lambda: box_iou_rotated(np.full(deep.shape, pd.NA), deep), "boxes1 must have no missing values"),
        (lambda: fastgeom.box_corners_3d(np.ones((1,) * 63 + (7,))), "boxes has 64 axes"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.parametrize(
    ("call", "hint"),
    [
        (lambda: fastgeom.points_in_boxes_part(np.ones((1, 3)), np.ones((1, 8))), "need the kind 'quadri'"),
        (lambda: fastgeom.box_convert(np.ones((2, 3, 8)), "corners", "cuboid"), r"swapaxes\(-1, -2\)"),
        (lambda: fastgeom.box_iou_quadri(np.ones((2, 10)), []), "if they are closed rings"),
        (lambda: fastgeom.box_iou_rotated([((1, 2), (3, 4), 30)], []), "the format 'opencv'"),
        (lambda: fastgeom.metrics.evaluate([np.ones((1, 5)), np.ones((2, 5))], [], []), "concatenate sets"),
        (lambda: fastgeom.box_area(np.array([((1, 2), (3, 4), 30)], object)), "the format 'opencv'"),
        (lambda: fastgeom.metrics.evaluate([], [], [], protocol="hmean"), "fastgeom.metrics.hmean"),
        (lambda: fastgeom.soft_nms([], [], iou_threshold={0: 0.3}), "iou_threshold must hold real numbers, got {0"),
    ],
)
def test_a_likely_mistake_is_named(call, hint):
    with pytest.raises((TypeError, ValueError), match=hint):
        call()
