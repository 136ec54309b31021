"""A synthetic sweep with three cars, and images and proposals, as OpenPCDet's datasets load them."""

from pathlib import Path

import numpy as np
from easydict import EasyDict
from pcdet.config import cfg_from_yaml_file
from pcdet.datasets import DatasetTemplate
from pcdet.models import load_data_to_gpu
from pcdet.utils.box_utils import boxes3d_kitti_camera_to_imageboxes, boxes3d_lidar_to_kitti_camera
from pcdet.utils.calibration_kitti import Calibration
from PIL import Image

from helpers.client_inspection import sections

SIDE = 19.2  # in metres; every config's voxel size and strides divide it
SIZE = 64  # of an image, in pixels
CARS = np.float32(
    [[5, 3, -0.95, 3.9, 1.6, 1.5, 0.3], [7, 0, -0.9, 4.2, 1.7, 1.6, -0.2], [5, -4, -0.95, 3.7, 1.6, 1.5, 1.4]]
)
CAMERA = np.float32([[30, 0, 32, 0], [0, 30, 32, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
LIDAR_TO_CAMERA = np.float32([[0, -1, 0, 0], [0, 0, -1, 0], [1, 0, 0, 0], [0, 0, 0, 1]])
#: Config values that make a model small, keep its detections whatever their scores, and load no weights.
OVERRIDES = {
    "NUM_KEYPOINTS": 256,
    "ROI_PER_IMAGE": 16,
    "MAX_OBJ_PER_SAMPLE": 64,
    "IMAGE_SIZE": [SIZE, SIZE],
    "FEATURE_SIZE": [SIZE // 8, SIZE // 8],
    "XBOUND": [-SIDE / 2, SIDE / 2, 0.3],
    "YBOUND": [-SIDE / 2, SIDE / 2, 0.3],
    "SCORE_THRESH": 0,
    "INIT_CFG": None,
    "IMG_PRETRAIN": None,
    "pretrained_path": None,
}


def fitted(config):
    """Load a config and shrink it to the scene. Its layers and voxel sizes stay as published."""
    settings = cfg_from_yaml_file(config, EasyDict())
    data, model = settings.DATA_CONFIG, settings.MODEL
    left, _, bottom, _, _, top = data.POINT_CLOUD_RANGE
    left = max(left, -SIDE / 2)
    data.POINT_CLOUD_RANGE = [left, -SIDE / 2, bottom, left + SIDE, SIDE / 2, top]
    data.DATA_AUGMENTOR.DISABLE_AUG_LIST = [*data.DATA_AUGMENTOR.get("DISABLE_AUG_LIST", []), "gt_sampling"]
    for section in sections(settings):
        section.update({key: value for key, value in OVERRIDES.items() if key in section})
        if isinstance(section.get("NMS_POST_MAXSIZE"), int):
            section.NMS_POST_MAXSIZE = 32
        if section.get("NAME") == "sample_points":
            section.NUM_POINTS = {"train": 4096, "test": 4096}
        if section.get("NAME") == "PointNet2MSG":
            section.SA_CONFIG.NPOINTS = [1024, 256, 64, 16]
        if section.get("NAME") == "VoxelBackBone8xFocal":  # its projection into the image assumes KITTI's corner
            data.POINT_CLOUD_RANGE[1] = -40
        if section.get("NAME") == "DSVT":
            cells = round(SIDE / data.DATA_PROCESSOR[-1].VOXEL_SIZE[0])
            for shape in (section.INPUT_LAYER.sparse_shape, section.output_shape, model.MAP_TO_BEV.INPUT_SHAPE):
                shape[:2] = cells, cells
    return settings


def sweep(rng, count, columns):
    """Return points, half of them in the cars and half on the ground."""
    car = CARS[rng.integers(3, size=count // 2)]
    local = rng.uniform(-0.5, 0.5, (len(car), 3)) * car[:, 3:6]
    turned = (local[:, 0] + 1j * local[:, 1]) * np.exp(1j * car[:, 6])
    in_cars = car[:, :3] + np.column_stack([turned.real, turned.imag, local[:, 2]])
    ground = rng.uniform([-9, -9, -1.8], [18, 9, -1.7], (count - len(car), 3))
    return np.float32(np.hstack([np.vstack([in_cars, ground]), rng.random((count, columns - 3))]))


def kitti_camera(rng, items):
    calibration = Calibration({"P2": CAMERA[:3], "R0": np.eye(3, dtype="f4"), "Tr_velo2cam": LIDAR_TO_CAMERA[:3]})
    seen = boxes3d_lidar_to_kitti_camera(CARS, calibration)
    depths = {"depth_maps": np.float32(rng.uniform(2, 20, (SIZE, SIZE)))} if "depth_maps" in items else {}
    return depths | {
        "images": rng.random((SIZE, SIZE, 3), np.float32),
        "image_shape": np.int32([SIZE, SIZE]),
        "gt_boxes2d": boxes3d_kitti_camera_to_imageboxes(seen, calibration, (SIZE, SIZE)),
        "calib": calibration,
        "trans_lidar_to_cam": LIDAR_TO_CAMERA,
        "trans_cam_to_img": CAMERA[:3],
    }


def nuscenes_cameras(rng):
    """BEVFusion needs six. These all look ahead."""
    return {
        "camera_imgs": [Image.fromarray(one) for one in rng.integers(256, size=(6, SIZE, SIZE, 3), dtype=np.uint8)],
        "img_process_infos": [[1, (0, 0, SIZE, SIZE), False, 0] for _ in range(6)],
        "camera_intrinsics": [CAMERA] * 6,
        "camera2lidar": [LIDAR_TO_CAMERA.T] * 6,
        "lidar2image": [CAMERA @ LIDAR_TO_CAMERA] * 6,
    }


def proposals(rng, frames):
    """Return a first stage's output for MPPNet: in each frame, the cars with some noise, and three misses."""
    boxes = np.vstack([CARS, CARS + np.float32([-6, 0, 0, 0, 0, 0, 1])]) + rng.normal(0, 0.03, (frames, 6, 7))
    return {
        "roi_boxes": np.float32(np.pad(boxes, [(0, 0), (0, 0), (0, 2)])),
        "roi_scores": rng.uniform(0.3, 1, (frames, 6)),
        "roi_labels": np.ones((frames, 6)),
    }


class Scene(DatasetTemplate):
    def __init__(self, settings, is_training):
        super().__init__(settings.DATA_CONFIG, settings.CLASS_NAMES, is_training, Path())

    def __getitem__(self, index):
        data, rng = self.dataset_cfg, np.random.default_rng(index)
        points = sweep(rng, 4096 + 100 * index, len(data.POINT_FEATURE_ENCODING.src_feature_list))
        has_velocity = data.get("PRED_VELOCITY") or data.get("TRAIN_WITH_SPEED")
        sample = {"frame_id": str(index), "sample_idx": index, "points": points}
        sample["gt_boxes"] = np.pad(CARS, [(0, 0), (0, 2 if has_velocity else 0)])
        sample["gt_names"] = np.array(self.class_names[:1] * 3)
        if "images" in data.get("GET_ITEM_LIST", []):
            sample |= kitti_camera(rng, data.GET_ITEM_LIST)
        if "CAMERA_CONFIG" in data:
            sample |= nuscenes_cameras(rng)
        if data.get("SEQUENCE_CONFIG", {}).get("ENABLED"):
            frames = 1 - data.SEQUENCE_CONFIG.SAMPLE_OFFSET[0]
            points[:, -1] = rng.integers(frames, size=len(points)) / 10  # each point's age in seconds
            sample["poses"] = np.tile(np.eye(4), (frames, 1))
            if data.get("USE_PREDBOX"):
                sample |= proposals(rng, frames)
        if data.POINT_CLOUD_RANGE[2] == -2:  # Waymo's origin, and the custom dataset's, is on the ground
            for key in sample.keys() & {"points", "gt_boxes", "roi_boxes"}:
                sample[key][..., 2] += 1.7
        return self.prepare_data(sample)

    def batch(self):
        """Training takes two sweeps, as DeepLab's batch norm on a pooled image needs two."""
        batch = self.collate_batch([self[index] for index in range(2 if self.training else 1)])
        load_data_to_gpu(batch)
        return batch
