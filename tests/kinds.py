"""The functions that serve each kind of shape."""

import fastgeom

IOU = {"rotated": fastgeom.box_iou_rotated, "quadri": fastgeom.box_iou_quadri, "3d": fastgeom.box_iou_3d}
