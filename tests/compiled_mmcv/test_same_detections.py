"""Whole detectors, with the same weights, on the compiled operators and on ours."""

from pathlib import Path

import numpy as np
import pytest

PROGRAM = """
    import collections.abc, sys
    import numpy as np
    collections.Sequence = collections.abc.Sequence
    sys.path.append({tests!r})
    import mmcv
    mmcv.__version__ = "2.0.1"  # mmrotate refuses a later one
    if {is_ours}:
        import fastgeom
        sys.modules["mmcv._ext"] = None  # as in mmcv-lite
        fastgeom.compat.install()
    import mmrotate, torch
    from helpers import aerial_scene, client_models
    from helpers.client_inspection import our_calls

    settings = aerial_scene.narrowed(aerial_scene.fitted(mmrotate, {config!r}))
    model = client_models.build(settings)
    if {is_ours}:
        model.load_state_dict(torch.load({weights!r}))
    else:
        client_models.learn(model, lambda: aerial_scene.batch(settings), 25)  # so that the scores differ
        torch.save(model.state_dict(), {weights!r})
    with our_calls() as called:
        found = client_models.predict(model, aerial_scene.batch(settings)).pred_instances
    assert ({operator!r} in called) == {is_ours}
    rows = torch.column_stack([found.scores, found.labels, found.bboxes])
    np.save({result!r}, rows[found.scores.argsort(descending=True)[:20]])
"""


@pytest.mark.parametrize(
    ("config", "operator"),
    [
        ("oriented_rcnn/oriented-rcnn-le90_r50_fpn_1x_dota.py", "roi_align_rotated"),
        ("s2anet/s2anet-le135_r50_fpn_1x_dota.py", "deform_conv2d"),
    ],
)
def test_the_same_detections(python, tmp_path, config, operator):
    paths = {"tests": Path(__file__).parents[1], "weights": tmp_path / "weights.pt", "result": tmp_path / "found.npy"}
    results = []
    for is_ours in (False, True):
        names = {name: str(path) for name, path in paths.items()}
        python(PROGRAM.format(config=config, operator=operator, is_ours=is_ours, **names), timeout=600)
        results.append(np.load(paths["result"]))
    assert len(results[0]) == 20
    np.testing.assert_allclose(*results, rtol=1e-4, atol=1e-4)
