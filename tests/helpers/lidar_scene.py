"""One synthetic sweep with three cars, and a camera's image, as MMDetection3D's models take them."""

import numpy as np
import torch
from mmdet.structures.mask import BitmapMasks
from mmdet3d.structures import Det3DDataSample, LiDARInstance3DBoxes, PointData, get_box_type, points_cam2img
from mmengine.structures import InstanceData, PixelData

from helpers.client_inspection import sections
from helpers.client_models import settings_of

SIZE = 128
CARS = np.array(
    [[8, 2, -1.7, 3.9, 1.6, 1.5, 0.3], [14, -4, -1.7, 4.2, 1.7, 1.6, 1.4], [15, 5, -1.7, 3.7, 1.6, 1.5, -0.5]],
    np.float32,
)
CAMERA = np.float32([[100, 0, 64, 0], [0, 100, 64, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
LIDAR_TO_CAMERA = np.float32([[0, -1, 0, 0], [0, 0, -1, 0], [1, 0, 0, 0], [0, 0, 0, 1]])


def fitted(client, config):
    settings = settings_of(client, config)
    if "train_dataloader" not in settings:  # nuImages' configs have an older form
        settings.train_dataloader = settings.test_dataloader = {"pipeline": settings.train_pipeline}
        settings.model.data_preprocessor = {"type": "DetDataPreprocessor"}
    return settings


def small_pointpillars(client):
    settings = fitted(client, "pointpillars/pointpillars_hv_secfpn_8xb6-160e_kitti-3d-car.py")
    near, parts = [0, -10.24, -3, 20.48, 10.24, 1], settings.model
    parts.data_preprocessor.voxel_layer.point_cloud_range = parts.voxel_encoder.point_cloud_range = near
    parts.middle_encoder.output_shape = [128, 128]
    parts.bbox_head.anchor_generator.ranges = [[0, -10.24, -1.78, 20.48, 10.24, -1.78]]
    parts.backbone.layer_nums = [1, 1, 1]
    return settings


def sweep(count, columns=4):
    """Return the points, half of them in the cars and half on the ground, and each one's car or else 3."""
    rng = np.random.default_rng(0)
    owner = np.minimum(rng.integers(6, size=count), 3)
    car = CARS[owner % 3]
    local = rng.uniform([-0.5, -0.5, 0.05], [0.5, 0.5, 1], (count, 3)) * car[:, 3:6]
    turned = (local[:, 0] + 1j * local[:, 1]) * np.exp(1j * car[:, 6])
    places = car[:, :3] + np.column_stack([turned.real, turned.imag, local[:, 2]])
    places = np.where(owner[:, None] < 3, places, rng.uniform([1, -10, -1.8], [20, 10, -1.72], (count, 3)))
    return torch.tensor(np.column_stack([places, rng.random((count, columns - 3))])).float(), torch.tensor(owner)


def first(settings, key, default=None):
    return next((one[key] for one in sections(settings) if one.get(key) is not None), default)


def point_columns(loader):
    sweeps = next((one for one in sections(loader) if one.get("type") == "LoadPointsFromMultiSweeps"), loader)
    used = first(sweeps, "use_dim", 4)
    return (
        (used if isinstance(used, int) else len(used))
        + bool(first(loader, "shift_height"))
        + 3 * bool(first(loader, "use_normalized_coord"))
    )


def objects(settings):
    box_type, mode = get_box_type(first(settings.train_dataloader, "box_type_3d", "LiDAR"))
    model = settings.model
    has_velocity = first(model, "code_size", 7) == 9 or "vel" in first(model, "common_heads", {})
    rows = np.pad(CARS, [(0, 0), (0, 2 * bool(has_velocity or first(model, "pred_velo")))])
    boxes = LiDARInstance3DBoxes(rows, box_dim=rows.shape[1])
    boxes = box_type(rows) if box_type.__name__.startswith("Depth") else boxes.convert_to(mode)
    return box_type, mode, boxes


def sample_of(settings, owner):
    box_type, mode, boxes = objects(settings)
    ground = 1 if "decode_head" in settings.model else first(settings.model, "num_classes", 1)
    labels, to_image = torch.zeros(3, dtype=torch.int64), CAMERA @ LIDAR_TO_CAMERA
    seen = LiDARInstance3DBoxes(CARS).convert_to(get_box_type("Camera")[1])
    centres, corners = points_cam2img(seen.gravity_center, CAMERA, True), points_cam2img(seen.corners, CAMERA)
    ends = torch.cat([corners.amin(1), corners.amax(1)], 1).clamp(0, SIZE - 1)
    masks = np.zeros((3, SIZE, SIZE), np.uint8)
    for mask, (left, top, right, bottom) in zip(masks, ends.int().tolist(), strict=True):
        mask[top:bottom, left:right] = 1

    shapes = dict.fromkeys(["img_shape", "ori_shape", "pad_shape", "batch_input_shape"], (SIZE, SIZE))
    views = {
        "cam2img": CAMERA,
        "lidar2img": to_image,
        "depth2img": to_image[:3, :3],
        "trans_mat": np.eye(3, dtype="f4") / 4,
    }
    sample = Det3DDataSample(metainfo={"box_type_3d": box_type, "box_mode_3d": mode, "scale_factor": (1, 1)})
    sample.set_metainfo(shapes | views | {"affine_aug": False})
    sample.set_metainfo({"num_views": 1, "num_ref_frames": -1, "lidar2cam": [LIDAR_TO_CAMERA], "ori_cam2img": [CAMERA]})
    sample.gt_instances_3d = InstanceData(
        bboxes_3d=boxes, labels_3d=labels, centers_2d=centres[:, :2], depths=centres[:, 2], attr_labels=labels
    )
    sample.gt_instances = InstanceData(bboxes=ends, labels=labels, masks=BitmapMasks(masks, SIZE, SIZE))
    sample.gt_sem_seg = PixelData(sem_seg=torch.zeros(1, SIZE, SIZE, dtype=torch.int64))
    sample.gt_pts_seg = PointData(pts_semantic_mask=(owner == 3) * ground, pts_instance_mask=owner)
    return sample


def batch(settings, is_training=True, count=4096):
    loader = settings.train_dataloader if is_training else settings.test_dataloader or settings.train_dataloader
    points, owner = sweep(count, point_columns(loader))
    if settings.model.type == "EncoderDecoder3D":  # it slides over a room in blocks of a metre
        points[:, :3] = (points[:, :3] - points[:, :3].amin(0)) / 25
    steps = {one.get("type", "").rpartition(".")[2] for one in sections(loader)}
    image = torch.rand(3, SIZE, SIZE, generator=torch.Generator().manual_seed(0)) * 255
    inputs = {"points": [points]} if "LoadPointsFromFile" in steps else {}
    if any("Image" in step and step.startswith("Load") for step in steps):
        inputs["img"] = [image[None] if "LoadMultiViewImageFromFiles" in steps else image]
    is_3d = "Det3D" in settings.model.data_preprocessor.type
    return {"inputs": inputs if is_3d else [image], "data_samples": [sample_of(settings, owner)]}
