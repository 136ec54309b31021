"""Whole training steps on a GPU, at their configs' sizes: on fastgeom alone, and on a compiled mmcv.

It needs mmrotate, MMDetection3D and a compiled mmcv. The weights are random, and the input is synthetic. Each side runs
in a process of its own, as `python -m benchmarks.gpu_models MODEL SIDE`.
"""

import collections.abc
import copy
import importlib
import importlib.util
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import torch

import fastgeom
from benchmarks import peers, workloads
from benchmarks.gpu import MMCV, median_time
from benchmarks.timing import Row

#: The client, its config, the samples of a batch, and the proposals of each.
MODELS = {
    "Oriented R-CNN": ("mmrotate", "oriented_rcnn/oriented-rcnn-le90_r50_fpn_1x_dota.py", 2, 2000),
    "S2ANet": ("mmrotate", "s2anet/s2anet-le135_r50_fpn_1x_dota.py", 2, 2000),
    "PointPillars": ("mmdet3d", "pointpillars/pointpillars_hv_secfpn_8xb6-160e_kitti-3d-3class.py", 6, 512),
    "PointRCNN": ("mmdet3d", "point_rcnn/point-rcnn_8xb2_kitti-3d-3class.py", 2, 512),
}
SIDE, OBJECTS, POINTS = 1024, 60, 16_384


def aerial_batch():
    from mmdet.structures import DetDataSample
    from mmengine.structures import InstanceData
    from mmrotate.structures import RotatedBoxes

    sample = DetDataSample(metainfo={"img_shape": (SIDE, SIDE), "ori_shape": (SIDE, SIDE), "scale_factor": (1, 1)})
    boxes = RotatedBoxes(workloads.boxes(48, OBJECTS, SIDE, (10, 80)))
    sample.gt_instances = InstanceData(bboxes=boxes, labels=torch.arange(OBJECTS) % 15)
    image = np.random.default_rng(49).integers(256, size=(3, SIDE, SIDE), dtype=np.uint8)
    return {"inputs": [torch.from_numpy(image)], "data_samples": [sample]}


def training_step(name, side):
    """Return the model, and a function that takes one step."""
    client, config, samples, proposals = MODELS[name]
    collections.Sequence = collections.abc.Sequence  # for mmrotate
    importlib.import_module("mmcv").__version__ = "2.0.1"  # mmrotate refuses a later one
    if side == "fastgeom":
        sys.modules["mmcv._ext"] = None  # as in mmcv-lite
        fastgeom.compat.install()
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    from mmengine.optim import OptimWrapper

    from helpers import client_models

    settings = client_models.settings_of(importlib.import_module(client), config)
    model = client_models.build(settings, proposals).train()
    is_aerial = client == "mmrotate"
    batch = (
        aerial_batch() if is_aerial else importlib.import_module("helpers.lidar_scene").batch(settings, count=POINTS)
    )
    for rows in [batch["data_samples"], batch["inputs"] if is_aerial else batch["inputs"]["points"]]:
        rows += [copy.deepcopy(rows[0]) for _ in range(samples - 1)]
    optimiser = OptimWrapper(torch.optim.SGD(model.parameters(), 1e-6), clip_grad={"max_norm": 10})
    return model, lambda: model.train_step(copy.deepcopy(batch), optimiser)


def measure(name, side):
    model, step = training_step(name, side)
    model.cuda()
    for _ in range(3):
        assert step()["loss"].isfinite()
    torch.cuda.reset_peak_memory_stats()
    return median_time(step, seconds=3).seconds, torch.cuda.max_memory_allocated()


def steps():
    if not (peers.module("mmcv") and all(map(importlib.util.find_spec, ["mmcv._ext", "mmrotate", "mmdet3d"]))):
        print("The training steps are skipped: they need mmrotate, MMDetection3D and a compiled mmcv.")
        return
    for name in MODELS:
        ours, theirs = (
            json.loads(subprocess.check_output([sys.executable, "-m", __name__, name, side]).splitlines()[-1])
            for side in ("fastgeom", "mmcv")
        )
        yield Row(f"A training step of {name}", ours[0], MMCV, theirs[0])
        yield Row(f"A training step of {name}: memory", ours[1], MMCV, theirs[1], is_memory=True)


BENCHMARKS = [steps]

if __name__ == "__main__":
    print(json.dumps(measure(*sys.argv[1:])))
