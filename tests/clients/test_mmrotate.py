"""The published mmrotate, on mmcv-lite."""

from functools import partial

import cv2
import mmrotate
import numpy as np
import pytest
from mmengine import Config
from mmrotate.evaluation import eval_rbbox_map

import fastgeom
from helpers import aerial_scene, client_models, oracles, scenes
from helpers.aerial_scene import OBJECTS, SIZE
from helpers.client_inspection import our_calls

CONFIGS = client_models.folder_of(mmrotate)


@pytest.mark.parametrize(
    ("config", "steps"),
    [
        ("rotated_rtmdet/rotated_rtmdet_tiny-3x-dota.py", 150),
        ("oriented_rcnn/oriented-rcnn-le90_r50_fpn_1x_dota.py", 120),
    ],
)
def test_it_learns_an_image(config, steps):
    settings = aerial_scene.fitted(mmrotate, config)
    model = client_models.build(aerial_scene.narrowed(settings) if "r50" in config else settings)
    client_models.learn(model, partial(aerial_scene.batch, settings), steps)
    found = client_models.predict(model, aerial_scene.batch(settings)).pred_instances
    best = found[found.scores.argsort(descending=True)[:2]]
    assert sorted(best.labels.tolist()) == [0, 1]
    overlaps = oracles.shapely_overlap(OBJECTS.astype(float), best.bboxes.double().numpy(), "iou")
    assert np.all(overlaps[best.labels, [0, 1]] > 0.7)


def test_its_own_scripts_train_and_test(python, tmp_path):
    """With the manual's lines in front: a data set on disk, forked loaders, a checkpoint, and DOTA's metric."""
    cv2.imwrite(str(tmp_path / "one.png"), aerial_scene.image())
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


POOLING = {"roi_head.bbox_roi_extractor.roi_layer": {"_delete_": True, "type": "RoIPool", "output_size": 7}}
MODULATED = {"backbone.dcn": {"type": "DCNv2"}, "backbone.stage_with_dcn": (False, False, True, True)}


@pytest.mark.parametrize(
    ("pattern", "changes", "operators"),
    [
        ("rotated-retinanet-rbox-le90_r50_fpn_1x_dota", MODULATED, "modulated_deform_conv2d batched_nms"),
        ("rotated-fcos-le90_r50_fpn_1x_dota", {}, "diff_iou_rotated_2d"),
        ("rotated-faster-rcnn-le90_r50_fpn_1x_dota", {}, "roi_align"),
        ("rotated-faster-rcnn-le90_r50_fpn_1x_dota", POOLING, "roi_pool"),
        ("redet-le90_re50_refpn_1x_dota", {}, "riroi_align_rotated"),
        ("r3det-oc_r50_fpn_1x_dota", {}, "rotated_feature_align"),
        ("s2anet-le135_r50_fpn_1x_dota", {}, "deform_conv2d active_rotated_filter"),
        ("oriented-reppoints-qbox_r50_fpn_1x_dota", {}, "chamfer_distance convex_giou min_area_polygons"),
        ("cfa-qbox_r50_fpn_1x_dota", {}, "convex_iou"),
    ],
)
def test_a_training_step_and_a_prediction(pattern, changes, operators):
    (config,) = CONFIGS.rglob(f"{pattern}.py")
    settings = aerial_scene.narrowed(aerial_scene.fitted(mmrotate, config))
    settings.merge_from_dict({f"model.{key}": value for key, value in changes.items()})
    model = client_models.build(settings)
    with our_calls() as called:
        _, gradients = client_models.train_once(model, aerial_scene.batch(settings))
        found = client_models.predict(model, aerial_scene.batch(settings)).pred_instances[:200]
    assert set(operators.split()) <= called
    assert any(one.any() for name, one in gradients.items() if name.startswith("backbone"))
    test_settings = settings.model.test_cfg.get("rcnn", settings.model.test_cfg)
    check_suppressed(found.bboxes.double().numpy(), found.labels.numpy(), test_settings.nms.iou_threshold)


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
