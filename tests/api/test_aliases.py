"""The functions that are named by kind, and mmcv's names in fastgeom.torch."""

import numpy as np
import pytest

import fastgeom
from helpers import scenes
from helpers.comparing import assert_identical

OPTIONS = [
    ("rotated", {"clockwise": False}),
    ("quadri", {}),
    ("3d", {"z_origin": "center"}),
    ("3d", {"bev": True}),
    ("cuboid", {}),
]


@pytest.mark.parametrize(("kind", "options"), OPTIONS)
def test_each_passes_its_arguments_on(rng, kind, options):
    boxes, scores, labels = scenes.detections(rng, kind, 60, span=40), rng.random(60), rng.integers(2, size=60)
    pair, out = (boxes[1:], boxes[:-1]), np.empty(59, np.float32)
    expected = fastgeom.box_iou(*pair, kind=kind, mode="iof", aligned=True, **options)
    assert getattr(fastgeom, f"box_iou_{kind}")(*pair, "iof", True, out=out, **options) is out
    assert_identical(out, expected.astype(np.float32))
    if kind in ("rotated", "3d"):
        expected = fastgeom.box_iou(*pair, kind=kind, mode="giou", aligned=True, **options)
        assert_identical(getattr(fastgeom, f"box_giou_{kind}")(*pair, True, **options), expected)
    options = {"mode": "ios", "max_keep": 7, "return_owner": True, **options}
    expected = fastgeom.box_nms(boxes, scores, 0.4, labels=labels, kind=kind, **options)
    np.testing.assert_equal(getattr(fastgeom, f"nms_{kind}")(boxes, scores, 0.4, labels, **options), expected)


def test_the_tensor_module_has_only_its_own_conventions(python):
    pytest.importorskip("torch")
    program = """
        import sys, fastgeom.torch
        assert "fastgeom.compat.mmcv" not in sys.modules
        from fastgeom.compat import mmcv
        print([name for name in mmcv.__all__ if hasattr(fastgeom.torch, name)])
    """
    assert python(program) == "[]"
