"""box_area."""

import numpy as np
import pytest

from fastgeom import box_area
from helpers import oracles, scenes
from helpers.comparing import assert_identical
from helpers.kinds import IOU

pytestmark = pytest.mark.usefixtures("isa")


@pytest.mark.parametrize("kind", scenes.RANDOM)
def test_areas(rng, kind):
    boxes = scenes.detections(rng, kind, 20_002)
    areas = box_area(boxes, kind=kind)
    np.testing.assert_allclose(areas[:60], oracles.shapely_overlap(boxes[:60], boxes[:60], "intersection").diagonal())
    assert_identical(areas, IOU[kind](boxes, boxes, "intersection", True))
    assert_identical(box_area(boxes.reshape(2, 10_001, -1), kind=kind), areas.reshape(2, -1))
    assert type(box_area(boxes[0].astype(np.float16), kind=kind)) is np.float32
