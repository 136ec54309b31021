"""A result or a working list that can grow as the product of two inputs has a limit."""

import numpy as np
import pytest

import fastgeom


def calls(count):
    """Each has `count` squared pairs, or for tiles half as many."""
    points, boxes, scores = np.zeros((count, 3)), np.tile([1, 1, 4, 4, 0], (count, 1)), np.ones(count)
    return {
        "balls": lambda **options: fastgeom.points_in_balls(points, points, 1, **options),
        "boxes": lambda **options: fastgeom.points_in_boxes_indices(points, boxes, kind="rotated", **options),
        "pairs": lambda **options: fastgeom.overlapping_pairs(boxes, boxes, **options),
        "evaluate": lambda **options: fastgeom.metrics.evaluate(boxes, scores, boxes, **options),
        "hmean": lambda **options: fastgeom.metrics.hmean(boxes, boxes, kind="rotated", **options),
        "evaluator": lambda **options: collected(boxes, scores, **options),
        "tiles": lambda **options: fastgeom.merge_tiles(boxes, scores, [0, 0, 9, 9], **options),
    }


def collected(boxes, scores, **options):
    evaluator = fastgeom.metrics.Evaluator(**options)
    evaluator.update(boxes, scores, boxes)
    return evaluator.compute()


@pytest.mark.parametrize("name", calls(0))
@pytest.mark.parametrize("threads", [1, 3])
def test_the_limit_is_exact(name, threads):
    call, pairs = calls(300)[name], 300 * 299 // 2 if name == "tiles" else 300**2
    call(max_pairs=pairs, threads=threads)
    with pytest.raises(ValueError, match=f"more than max_pairs={pairs - 1:,} .* or raise max_pairs"):
        call(max_pairs=pairs - 1, threads=threads)


@pytest.mark.parametrize("name", calls(0))
def test_the_refusal_comes_before_the_work(name):
    """All 4e10 pairs would fill any memory."""
    with pytest.raises(ValueError, match="more than max_pairs=1,000,000"):
        calls(200_000)[name](max_pairs=10**6)
