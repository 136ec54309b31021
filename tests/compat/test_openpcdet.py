"""An unedited checkout of OpenPCDet that was never built, in the folder that OPENPCDET names."""

import os
import pickle
from pathlib import Path

import numpy as np
import pytest

import fastgeom
from helpers import benchmark_scenes, oracles, scenes

CHECKOUT = os.environ.get("OPENPCDET")
pytestmark = [pytest.mark.skipif(not CHECKOUT, reason="OPENPCDET is not set"), pytest.mark.filterwarnings("ignore")]


@pytest.fixture(scope="module", autouse=True)
def installed():
    import torch

    import fastgeom.compat.pcdet

    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(CHECKOUT)
        patch.chdir(Path(CHECKOUT, "tools"))  # its configs name their bases from there
        before = torch.Tensor.cuda
        fastgeom.compat.pcdet.install()
        assert torch.Tensor.cuda is before
        patch.setattr(torch.Tensor, "cuda", lambda tensor, *_, **__: tensor)  # the manual's line for no GPU
        yield


def settings_of(name):
    from easydict import EasyDict
    from pcdet.config import cfg_from_yaml_file

    return cfg_from_yaml_file(f"cfgs/{name}.yaml", EasyDict())


def cars(rng, count):
    return np.float32(rng.uniform([5, -15, -1, 3.5, 1.5, 1.4, -3], [35, 15, -0.8, 4.5, 1.9, 1.7, 3], (count, 7)))


def from_bottom(boxes):
    return np.array(boxes, float) - np.outer(boxes[:, 5], np.arange(7) == 2) / 2


@pytest.mark.parametrize(
    "name",
    [
        "kitti_models/pointpillar",
        "kitti_models/second",
        "waymo_models/centerpoint_without_resnet",
        "kitti_models/pointrcnn",
        "kitti_models/pv_rcnn",
    ],
)
def test_a_model_predicts(shared, name):
    import torch
    from pcdet.datasets import DatasetTemplate
    from pcdet.models import build_network, load_data_to_gpu

    settings = settings_of(name)
    rules = settings.MODEL.DENSE_HEAD.POST_PROCESSING if "center" in name else settings.MODEL.POST_PROCESSING
    rules.SCORE_THRESH = 0  # the weights are random
    data = DatasetTemplate(settings.DATA_CONFIG, settings.CLASS_NAMES, training=False, root_path=Path())
    torch.manual_seed(0)
    model = build_network(settings.MODEL, len(settings.CLASS_NAMES), data).eval()
    columns = len(settings.DATA_CONFIG.POINT_FEATURE_ENCODING.src_feature_list)
    points = np.pad(shared("kitti_000008.npz")["points"], [(0, 0), (0, columns - 4)])
    batch = data.collate_batch([data.prepare_data({"points": points, "frame_id": 0})])
    load_data_to_gpu(batch)
    with torch.no_grad():
        ((found,), _) = model(batch)
    flat = scenes.footprints(found["pred_boxes"][:200, :7].double().numpy())
    assert len(flat) > 1
    assert np.triu(oracles.shapely_overlap(flat, flat), 1).max() <= rules.NMS_CONFIG.NMS_THRESH + 1e-6


def test_transfusions_assigner(rng):
    import torch
    from pcdet.models.dense_heads.target_assigner.hungarian_assigner import HungarianAssigner3D

    truth = cars(rng, 5)
    boxes = np.vstack([cars(rng, 20), truth + np.float32([0.3, 0.1, 0, 0, 0, 0, 0.1])])
    arguments = torch.tensor(boxes), torch.tensor(truth), torch.zeros(5).long(), torch.zeros(1, 1, 25)
    taken, overlaps = HungarianAssigner3D({}, {}, {}).assign(*arguments, [0, -20, -3, 40, 20, 1])
    assert taken.tolist() == [0] * 20 + [1, 2, 3, 4, 5]
    expected = oracles.shapely_overlap(from_bottom(boxes[20:]), from_bottom(truth)).diagonal()
    np.testing.assert_allclose(overlaps[20:], expected, atol=1e-5)


def test_the_database_sampler(rng, tmp_path):
    from pcdet.datasets.augmentor.database_sampler import DataBaseSampler

    np.zeros((9, 4), np.float32).tofile(tmp_path / "car.bin")
    stored = {"name": "Car", "path": "car.bin", "num_points_in_gt": 9, "difficulty": 0}
    rules = settings_of("kitti_models/pointpillar").DATA_CONFIG.DATA_AUGMENTOR.AUG_CONFIG_LIST[0]
    rules.USE_ROAD_PLANE = False
    database = {"Car": [stored | {"box3d_lidar": box} for box in cars(rng, 40)]}
    (tmp_path / rules.DB_INFO_PATH[0]).write_bytes(pickle.dumps(database))
    points = np.float32(rng.uniform([0, -20, -2, 0], [40, 20, 0, 1], (20_000, 4)))
    scene = {"gt_boxes": cars(rng, 1), "gt_names": np.array(["Car"]), "gt_boxes_mask": np.ones(1, bool)}
    scene = DataBaseSampler(tmp_path, rules, ["Car"])(scene | {"points": points})
    boxes = from_bottom(scene["gt_boxes"])
    assert len(boxes) > 3
    assert not np.triu(oracles.shapely_overlap(boxes, boxes), 1).any()
    assert oracles.scipy_inside(scene["points"].astype(float), boxes[1:]).sum(axis=0).tolist() == [9] * len(boxes[1:])


def test_the_kitti_evaluator(rng):
    from pcdet.datasets.kitti.kitti_object_eval_python.eval import get_official_eval_result

    labels = [scenes.kitti_labels(rng) for _ in range(20)]
    scores = get_official_eval_result(labels, labels, ["Car"])[1]
    assert "Car_3d/moderate_R40" in scores
    np.testing.assert_allclose(list(scores.values()), 100)


def test_the_once_evaluator(rng):
    from pcdet.datasets.once.once_eval.evaluation import get_evaluation_results

    def score(shift):
        found = [one | {"boxes_3d": one["boxes_3d"] + [0, shift, 0, 0, 0, 0, 0]} for one in truth]
        return get_evaluation_results(truth, found, ["Car"], False, difficulty_mode="Overall")[1]["AP_Car/overall"]

    row = np.add([0, 0, 0, 4, 2, 1.5, 0], np.outer(range(8), [6, 0, 0, 0, 0, 0, 0]))
    truth = [{"name": np.array(["Car"] * 8), "boxes_3d": row, "score": rng.random(8)} for _ in range(20)]
    assert [score(0.35), score(0.36)] == pytest.approx([100, 0])  # an IoU of 0.702, and of 0.695


@pytest.mark.parametrize("seed", [0, 1, 2, "real"])
def test_our_kitti_scores_are_its_evaluators(shared, seed):
    from pcdet.datasets.kitti.kitti_object_eval_python import eval as evaluator

    if seed == "real":  # it has no image boxes, so all get one, and only the figures in 3D mean much
        real = shared("kitti_tracking_0001.npz")
        data = {"scores": real["det_scores"], "boxes": real["det_boxes"], "truth": real["gt_boxes"]}
        for ours, theirs in [("", "det"), ("truth_", "gt")]:
            data |= {f"{ours}images": real[f"{theirs}_frame"], f"{ours}labels": real[f"{theirs}_labels"]}
            data[f"{ours}alphas"] = real[f"{theirs}_boxes"][:, 6]
            data[f"{ours}image_boxes"] = np.tile([0.0, 0, 50, 50], (len(data[f"{ours}alphas"]), 1))
        data["truncation"] = data["occlusion"] = np.zeros(len(data["truth"]))
    else:
        data = benchmark_scenes.kitti(np.random.default_rng(seed), 200, 8, 14, reach=4 + 8 * seed)
        data["scores"] = data["scores"].round(2 + seed)
    reports = benchmark_scenes.kitti_reports(fastgeom.metrics.evaluate_kitti, data)
    assert reports[0].ap["Car"]["3d"]["moderate"] > 0.05
    curves = benchmark_scenes.kitti_curves(evaluator, benchmark_scenes.kitti_annotations(data))
    benchmark_scenes.assert_equals_kitti(reports, curves)
