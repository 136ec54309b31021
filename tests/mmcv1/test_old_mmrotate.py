"""The published mmrotate 0.3.4 on an uncompiled mmcv 1.7.2, and the checkout of its fork LSKNet that LSKNET names."""

import os
from pathlib import Path

import cv2
import mmrotate
import old_models
import pytest
import torch

from helpers import oracles

HERE = Path(__file__).parent
START = (HERE / "conftest.py").read_text(encoding="utf-8")
PUBLISHED = Path(mmrotate.__file__).parent / ".mim"
ORIENTED_RCNN = PUBLISHED / "configs/oriented_rcnn/oriented_rcnn_r50_fpn_1x_dota_le90.py"
LSKNET = os.environ.get("LSKNET")


@pytest.mark.parametrize(
    ("name", "operators"),
    [
        ("oriented_rcnn_r50_fpn_1x_dota_le90", "batched_nms box_iou_rotated roi_align_rotated"),
        ("roi_trans_r50_fpn_1x_dota_le90", "roi_align roi_align_rotated"),
        ("s2anet_r50_fpn_1x_dota_le135", "deform_conv2d active_rotated_filter"),
        ("r3det_r50_fpn_1x_dota_oc", "rotated_feature_align"),
        ("redet_re50_refpn_1x_dota_le90", "riroi_align_rotated"),
        ("oriented_reppoints_r50_fpn_1x_dota_le135", "chamfer_distance convex_giou min_area_polygons"),
        ("rotated_fcos_r50_fpn_1x_dota_le90", "diff_iou_rotated_2d"),
    ],
)
def test_a_training_step_and_a_prediction(name, operators):
    (config,) = PUBLISHED.rglob(f"{name}.py")
    old_models.check_a_step_and_a_prediction(config, operators)


@pytest.mark.skipif(not LSKNET, reason="LSKNET is not set")
def test_lsknet(python):
    """Its package is named mmrotate too, so it needs another process."""
    config = str(Path(LSKNET, "configs/lsknet/lsk_t_fpn_1x_dota_le90.py"))
    program = f"""import sys
sys.path[:0] = {[LSKNET, str(HERE), str(HERE.parent)]}
import old_models
old_models.check_a_step_and_a_prediction({config!r}, "batched_nms box_iou_rotated roi_align_rotated")
"""
    python(START + program, timeout=1800)


def test_it_learns_an_image():
    settings, steps = old_models.settings_of(ORIENTED_RCNN), 120
    settings.model.backbone = {"type": "ResNet", "depth": 50, "base_channels": 8, "norm_eval": False}
    settings.model.neck.in_channels = [32, 64, 128, 256]
    settings.model.roi_head.bbox_head.fc_out_channels = 256
    model = old_models.build(settings)
    optimiser = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 1e-3, steps, pct_start=0.1)
    for _ in range(steps):
        old_models.backward(model, settings)
        optimiser.step()
        schedule.step()
    for expected, rows in zip(old_models.OBJECTS, old_models.predict(model)[:2], strict=True):
        best = rows[rows[:, 5].argmax()]
        assert best[5] > 0.5
        assert oracles.shapely_overlap(expected[None], best[None, :5]) > 0.7


def test_its_own_scripts_train_and_test(python, tmp_path):
    """A data set on disk, forked loaders, a checkpoint, and DOTA's metric, whose workers are spawned."""
    cv2.imwrite(str(tmp_path / "one.png"), old_models.image())
    (tmp_path / "one.txt").write_text("\n".join(" ".join(map(str, quad)) + " plane 0" for quad in old_models.CORNERS))
    settings = old_models.settings_of(ORIENTED_RCNN)
    settings.runner.max_epochs, settings.evaluation.nproc, settings.work_dir = 1, 1, str(tmp_path)
    for part in ("train", "test"):
        settings.data[part].update(ann_file=str(tmp_path), img_prefix=str(tmp_path))
    config = str(tmp_path / "settings.py")
    settings.dump(config)

    def run(tool, *arguments):
        script = (PUBLISHED / "tools" / tool).read_text(encoding="utf-8")
        return python(f"{START}import sys\nsys.argv[1:] = {arguments}\n{script}", timeout=1800)

    run("train.py", config, "--no-validate")
    assert "'mAP':" in run("test.py", config, str(tmp_path / "epoch_1.pth"), "--eval", "mAP")
