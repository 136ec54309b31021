"""Each function that the manual leads with has a docstring that stands alone."""

import inspect
import re

import pytest

LEADING = {
    "fastgeom": "best_overlap box_area box_convert box_corners_3d box_iou box_iou_grad box_nms merge_boxes "
    "min_area_rect overlapping_pairs points_in_boxes_all points_in_boxes_count points_in_boxes_indices "
    "merge_tiles points_in_boxes_part soft_nms voxelize farthest_points nearest_points points_in_balls",
    "fastgeom.metrics": "evaluate hmean",
    "fastgeom.torch": "box_iou box_nms iou_loss",
    "fastgeom.dask": "box_iou",
}


@pytest.mark.parametrize(("module", "name"), [(one, name) for one, names in LEADING.items() for name in names.split()])
def test_it_has_every_parameter_and_section(module, name):
    function = getattr(pytest.importorskip(module), name)
    _, *parts = re.split(r"^(.+)\n-+$", inspect.getdoc(function), flags=re.MULTILINE)
    sections = dict(zip(parts[::2], parts[1::2], strict=True))
    assert list(sections) == ["Parameters", "Returns", "See Also", "Examples"]
    headings = re.findall(r"^\w[\w, ]*", sections["Parameters"], re.MULTILINE)
    assert sorted(re.findall(r"\w+", " ".join(headings))) == sorted(inspect.signature(function).parameters)
    assert not re.search(r"[Aa]s in :func:`(?!numpy)|are those of|Do as", inspect.getdoc(function))
