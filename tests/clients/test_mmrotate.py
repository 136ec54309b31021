"""The published mmrotate, on mmcv-lite."""

import logging
from pathlib import Path

import cv2
import mmrotate
import numpy as np
import pytest
import torch
from mmdet.structures import DetDataSample
from mmengine import Config
from mmengine.model import revert_sync_batchnorm
from mmengine.optim import OptimWrapper
from mmengine.structures import InstanceData
from mmrotate.evaluation import eval_rbbox_map
from mmrotate.registry import MODELS
from mmrotate.structures import RotatedBoxes
from mmrotate.utils import register_all_modules

import fastgeom
from helpers import oracles, scenes

CONFIGS = Path(mmrotate.__file__).parent / ".mim/configs"
SIZE = 128
OBJECTS = np.array([[40, 44, 56, 22, 0.5], [88, 86, 44, 26, -0.9]], np.float32)


def build(config):
    register_all_modules()
    logging.disable(logging.INFO)  # or it lists every weight
    torch.manual_seed(0)
    settings = Config.fromfile(CONFIGS / config).model
    settings.backbone.init_cfg = None  # random weights, and no download
    model = revert_sync_batchnorm(MODELS.build(settings))
    model.init_weights()
    return model


def batch():
    image = np.full((SIZE, SIZE, 3), 40, np.uint8)
    for quad, colour in zip(scenes.corners(OBJECTS.astype(float)), [(250, 80, 80), (80, 250, 80)], strict=True):
        cv2.fillConvexPoly(image, quad.reshape(4, 2).round().astype(np.int32), colour)
    sample = DetDataSample(metainfo={"img_shape": (SIZE, SIZE), "ori_shape": (SIZE, SIZE), "scale_factor": (1, 1)})
    sample.gt_instances = InstanceData(bboxes=RotatedBoxes(OBJECTS), labels=torch.arange(2))
    return {"inputs": [torch.from_numpy(image).permute(2, 0, 1)], "data_samples": [sample]}


def predict(model):
    with torch.no_grad():
        return model.eval().test_step(batch())[0].pred_instances


def test_rtmdet_learns_an_image():
    model = build("rotated_rtmdet/rotated_rtmdet_tiny-3x-dota.py")
    optimiser, steps = OptimWrapper(torch.optim.AdamW(model.parameters(), 1e-3)), 150
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser.optimizer, 1e-3, steps, pct_start=0.1)
    for _ in range(steps):
        model.train_step(batch(), optimiser)
        schedule.step()
    for layer in model.modules():  # running statistics are far off for one small image, so use its own
        if hasattr(layer, "running_mean"):
            layer.running_mean = layer.running_var = None

    found = predict(model)
    assert sorted(found.labels[:2].tolist()) == [0, 1]
    overlaps = oracles.shapely_overlap(OBJECTS.astype(float), found.bboxes[:2].double().numpy(), "iou")
    assert np.all(overlaps[found.labels[:2], [0, 1]] > 0.7)


def test_its_own_scripts_train_and_test(python, tmp_path):
    """With the manual's lines in front: a data set on disk, forked loaders, a checkpoint, and DOTA's metric."""
    cv2.imwrite(str(tmp_path / "one.png"), batch()["inputs"][0].permute(1, 2, 0).numpy())
    lines = [" ".join(map(str, quad)) + " plane 0" for quad in scenes.corners(OBJECTS.astype(float))]
    (tmp_path / "one.txt").write_text("\n".join(lines))
    settings = Config.fromfile(CONFIGS / "rotated_rtmdet/rotated_rtmdet_tiny-3x-dota.py")
    settings.model.backbone.init_cfg, settings.model.test_cfg.score_thr, settings.train_cfg.max_epochs = None, 0, 1
    for loader in (settings.train_dataloader, settings.val_dataloader, settings.test_dataloader):
        loader.update(batch_size=1, num_workers=1)
        loader.dataset.update(data_root=str(tmp_path), ann_file=str(tmp_path), data_prefix={"img_path": ""})
        for step in loader.dataset.pipeline:
            step.update({key: (SIZE, SIZE) for key in ("scale", "size") if key in step})
    settings.val_cfg = settings.val_dataloader = settings.val_evaluator = None
    settings.work_dir = str(tmp_path)
    settings.dump(tmp_path / "settings.py")

    def run(tool, *arguments):
        start = f"""import collections.abc, fastgeom, sys
collections.Sequence = collections.abc.Sequence
fastgeom.compat.install()
sys.argv[1:] = {[str(tmp_path / name) for name in arguments]}
"""
        script = (CONFIGS.parent / "tools" / tool).read_text(encoding="utf-8")
        return python(start + script, timeout=600, TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD="1")

    run("train.py", "settings.py")
    assert "dota/mAP" in run("test.py", "settings.py", "epoch_1.pth")


def test_a_config_may_inherit_from_the_packages(tmp_path):
    (tmp_path / "mine.py").write_text('_base_ = "mmrotate::rotated_rtmdet/rotated_rtmdet_tiny-3x-dota.py"')
    assert Config.fromfile(tmp_path / "mine.py").model.bbox_head.type == "RotatedRTMDetSepBNHead"


def test_its_map_drops_ignored_boxes_that_have_no_others_beside_them():
    nothing, found = np.zeros((0, 5), np.float32), np.column_stack([OBJECTS, [0.9, 0.8]])
    sides = [(nothing, OBJECTS[:1]), (OBJECTS[1:], nothing)]
    annotations = [
        {"bboxes": a, "labels": np.zeros(len(a)), "bboxes_ignore": b, "labels_ignore": np.zeros(len(b))}
        for a, b in sides
    ]
    theirs = eval_rbbox_map([[found[:1]], [found[1:]]], annotations, use_07_metric=False, logger="silent", nproc=1)[0]
    options = {"images": [0, 1], "truth_images": [0, 1], "ignore": [True, False], "protocol": "voc12"}
    assert (theirs, fastgeom.metrics.evaluate(OBJECTS, found[:, 5], OBJECTS, **options).mean_ap) == (0.5, 1)


def check_suppressed(boxes, labels, threshold):
    assert len(boxes) > 1
    overlaps = oracles.shapely_overlap(boxes, boxes, "iou") * (labels[:, None] == labels)
    assert np.triu(overlaps, 1).max() <= threshold + 1e-6


@pytest.mark.parametrize(
    "config",
    [
        "rotated_retinanet/rotated-retinanet-rbox-le90_r50_fpn_1x_dota.py",
        "rotated_fcos/rotated-fcos-le90_r50_fpn_1x_dota.py",
    ],
)
def test_a_training_step_and_a_prediction(config):
    model = build(config)
    regressor = next(one for name, one in model.bbox_head.named_parameters() if "_reg.weight" in name)
    before = regressor.clone()
    losses = model.train_step(batch(), OptimWrapper(torch.optim.SGD(model.parameters(), 1e-4)))
    assert 0 < losses["loss_bbox"] < np.inf
    assert regressor.isfinite().all()
    assert not torch.equal(regressor, before)

    model.bbox_head.test_cfg.update(score_thr=0, max_per_img=200)
    found = predict(model)
    check_suppressed(found.bboxes.double().numpy(), found.labels.numpy(), model.bbox_head.test_cfg.nms.iou_threshold)


def test_the_proposal_head_of_oriented_rcnn():
    model = build("oriented_rcnn/oriented-rcnn-le90_r50_fpn_1x_dota.py").eval()
    data = model.data_preprocessor(batch())
    with torch.no_grad():
        features = model.extract_feat(data["inputs"])
        (kept,) = model.rpn_head.predict(features, data["data_samples"])
        model.rpn_head.test_cfg.nms.iou_threshold = 0.1
        (fewer,) = model.rpn_head.predict(features, data["data_samples"])
    assert 0 < len(fewer) < len(kept) / 2
    assert kept.bboxes.shape == (len(kept), 5)
    assert kept.scores.diff().max() <= 0
    with pytest.raises(NotImplementedError, match="roi_align_rotated"):
        predict(model)


@pytest.mark.parametrize(("box_type", "kind", "protocol"), [("rbox", "rotated", "voc07"), ("qbox", "quadri", "voc12")])
def test_its_map_is_ours(rng, box_type, kind, protocol):
    """Its workers are spawned, and pytest's main module does not call install()."""
    truth = scenes.rotated(rng, 120, span=200)
    source = rng.integers(len(truth), size=400)
    boxes = truth[source] + rng.normal(0, [3, 3, 2, 2, 0.1], (400, 5))
    truth, boxes = (np.float32(scenes.corners(one) if kind == "quadri" else one) for one in (truth, boxes))
    images, labels, ignore = rng.integers(4, size=120), rng.integers(3, size=120), rng.random(120) < 0.1
    scores = np.float32(rng.permutation(400) / 400)

    rows = np.column_stack([boxes, scores])
    found = [[rows[(images[source] == i) & (labels[source] == c)] for c in range(3)] for i in range(4)]
    annotations = [
        {"bboxes": truth[counted], "labels": labels[counted]}
        | {"bboxes_ignore": truth[ignored], "labels_ignore": labels[ignored]}
        for counted, ignored in (((images == i) & ~ignore, (images == i) & ignore) for i in range(4))
    ]
    mean_ap, classes = eval_rbbox_map(
        found, annotations, use_07_metric=protocol == "voc07", box_type=box_type, logger="silent", nproc=1
    )
    groups = {"images": images[source], "labels": labels[source], "truth_images": images, "truth_labels": labels}
    report = fastgeom.metrics.evaluate(boxes, scores, truth, protocol=protocol, kind=kind, ignore=ignore, **groups)
    assert 0.2 < mean_ap < 0.9
    np.testing.assert_allclose(report.ap[:, 0], [one["ap"] for one in classes], atol=1e-6)
    assert report.mean_ap == pytest.approx(mean_ap, abs=1e-6)
