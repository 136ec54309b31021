"""The functions that serve each kind of shape."""

import fastgeom

IOU = {
    "rotated": fastgeom.box_iou_rotated,
    "quadri": fastgeom.box_iou_quadri,
    "3d": fastgeom.box_iou_3d,
    "cuboid": fastgeom.box_iou_cuboid,
}
NMS = {
    "rotated": fastgeom.nms_rotated,
    "quadri": fastgeom.nms_quadri,
    "3d": fastgeom.nms_3d,
    "cuboid": fastgeom.nms_cuboid,
}
GIOU = {"rotated": fastgeom.box_giou_rotated, "3d": fastgeom.box_giou_3d}
