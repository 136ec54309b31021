"""Columns with the usual names are read by name, in any order and letter case."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fastgeom
from helpers import scenes
from helpers.comparing import assert_identical

HOLDERS = {
    "pandas": pd.DataFrame,
    "polars": pl.DataFrame,
    "arrow": pa.table,
    "records": lambda columns: pd.DataFrame(columns).to_records(index=False),
}


@pytest.fixture(params=HOLDERS)
def table(request, rng):
    """Shuffle named columns, among an index and some text."""

    def make(rows, names):
        names = names.split()
        columns = {names[k]: np.array(rows)[:, k].copy() for k in rng.permutation(len(names))}
        return HOLDERS[request.param]({"Unnamed: 0": np.arange(len(rows)), **columns, "class": ["car"] * len(rows)})

    return make


@pytest.mark.parametrize(
    ("kind", "names"),
    [
        ("xyxy", "xmin ymin xmax ymax"),
        ("xyxy", "X_Min Y_Min X_Max Y_Max"),
        ("xyxy", "minx miny maxx maxy"),
        ("xyxy", "x0 y0 x1 y1"),
        ("xyxy", "x1 y1 x2 y2"),
        ("xyxy", "left top right bottom"),
        ("xyxy", "left bottom right top"),
        ("rotated", "cx cy w h angle"),
        ("rotated", "x_center y_center Width Height theta"),
        ("quadri", "x1 y1 x2 y2 x3 y3 x4 y4"),
        ("quadri", "X0 Y0 X1 Y1 X2 Y2 X3 Y3"),
        ("3d", "x y z dx dy dz heading"),
        ("3d", "center_x center_y center_z l w h yaw"),
    ],
)
def test_boxes(rng, table, kind, names):
    boxes = scenes.RANDOM[kind](rng, 9)
    assert_identical(fastgeom.box_iou(table(boxes, names), boxes, kind=kind), fastgeom.box_iou(boxes, boxes, kind=kind))


@pytest.mark.parametrize(
    ("name", "names"),
    [
        ("xywh", "left top width height"),
        ("xywh", "x y w h"),
        ("opencv", "x y w h degrees"),
        ("nuscenes", "x y z width length height yaw"),
        ("kitti_camera", "h w l x y z rotation_y"),
        ("cuboid", "tx_m ty_m tz_m length_m width_m height_m qw qx qy qz"),
        ("cuboid_xyzw", "x y z dx dy dz qx qy qz qw"),
    ],
)
def test_formats(rng, table, name, names):
    rows = rng.uniform(1, 9, (5, len(names.split())))
    assert_identical(
        fastgeom.box_convert(table(rows, names), name, "quadri"), fastgeom.box_convert(rows, name, "quadri")
    )


@pytest.mark.parametrize("names", ["x y z", "X Y Z", "x Y z"])
def test_points(rng, table, names):
    points, boxes = scenes.cloud(rng, 200)[:, :3], scenes.boxes_3d(rng, 9)
    for call in (
        lambda cloud: fastgeom.points_in_boxes_part(cloud, boxes),
        lambda cloud: fastgeom.points_in_boxes_part(cloud, scenes.footprints(boxes), kind="rotated"),
        lambda cloud: fastgeom.voxelize(cloud, 9).cells,
        lambda cloud: fastgeom.farthest_points(cloud, 9),
        lambda cloud: fastgeom.nearest_points(cloud, cloud, 2)[1],
    ):
        assert_identical(call(table(points, names)), call(points))
    assert_identical(fastgeom.min_area_rect(table(points, names)), fastgeom.min_area_rect(points[:, :2]))


@pytest.mark.parametrize(
    ("kind", "names"),
    [
        ("xyxy", "x y w h"),
        ("xyxy", "x1 y1 x2 y2 x3 y3 x4 y4"),
        ("xyxy", "index a b c"),
        ("xyxy", "XMIN Xmin ymin xmax ymax"),
        ("rotated", "xmin ymin xmax ymax score"),
        ("rotated", "x y z l w h yaw"),
        ("rotated", "cx cy w h degrees"),
        ("quadri", "x1 y1 x2 y2 x3 y3 x4 y4 x5 y5"),
        ("3d", "h w l x y z ry"),
    ],
)
def test_names_that_mean_something_else_are_refused(kind, names):
    frame = pd.DataFrame(np.ones((2, len(names.split()))), columns=names.split())
    with pytest.raises(ValueError, match=r"boxes must have (the|one) column"):
        fastgeom.box_area(frame, kind=kind)


def test_other_names_go_by_position():
    frame = pd.DataFrame([[1.0, 2, 3]], columns=["east", "north", "up"])
    assert fastgeom.voxelize(frame, 1).cells.tolist() == [[1, 2, 3]]
    assert fastgeom.voxelize(frame.set_axis(["x", "y", "elevation"], axis=1), 1).cells.tolist() == [[1, 2, 3]]
    with pytest.raises(ValueError, match="must have the columns x, y, z, got the columns 'index', 'east'"):
        fastgeom.voxelize(frame.reset_index(), 1)


def frame_of(columns, row):
    return pd.DataFrame([row], columns=columns.split(","))


def test_a_row_of_a_frame_and_a_list_of_them_go_by_name():
    frame = frame_of("xmin,xmax,ymin,ymax", [0, 10, 20, 25])
    for boxes in (frame.iloc[0], [row for _, row in frame.iterrows()], list(frame.itertuples()), [frame, frame]):
        assert np.all(fastgeom.box_area(boxes, kind="xyxy") == 50)
    clouds = [frame_of("Unnamed: 0,x,y,z", [50, 0, 0, 0.5])]
    assert fastgeom.points_in_boxes_part(clouds, [[[0, 0, 0, 2, 2, 2, 0]]]).tolist() == [[0]]


@pytest.mark.parametrize(
    ("columns", "row", "form", "expected"),
    [
        ("bbox_xmin,bbox_xmax,bbox_ymin,bbox_ymax", [0, 10, 20, 25], "xyxy", [0, 20, 10, 25]),
        ("width,height,bb_left,bb_top,bb_width,bb_height", [640, 480, 1, 1, 4, 2], "xywh", [1, 1, 5, 3]),
        ("x,y,w,h,rot,r,g,b", [10, 10, 4, 2, 0, 200, 0, 0], "rotated", [8, 9, 12, 11]),
        ("cx,cy,width,length,yaw", [10, 10, 2, 4, 0], "rotated", [8, 9, 12, 11]),
        ("x,y,dx,dy,heading", [10, 10, 4, 2, 0], "rotated", [8, 9, 12, 11]),
        ("x0,x1,top,bottom", [0, 10, 20, 25], "xyxy", [0, 20, 10, 25]),
    ],
)
def test_other_usual_names(columns, row, form, expected):
    assert fastgeom.box_convert(frame_of(columns, row), form, "xyxy").tolist() == [expected]


@pytest.mark.parametrize(
    ("columns", "form"),
    [
        ("x,y,z,length,width,height,yaw,dx,dy", "3d"),
        ("x,y,width,height,w,h", "xywh"),
        ("width,height,xmin,ymin,xmax,ymax", "xywh"),
    ],
)
def test_two_sets_of_sizes_are_an_error(columns, form):
    with pytest.raises(ValueError, match="size in two ways"):
        fastgeom.box_convert(frame_of(columns, [1] * len(columns.split(","))), form, "xyxy")
