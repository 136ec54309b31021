"""Which calls reach a Triton kernel, and how it is launched."""

from functools import partial

import numpy as np
import pytest

from helpers import scenes
from helpers.comparing import assert_identical
from helpers.gpu_calls import DEVICE, mmcv, needs_gpu, ops, overlap, torch


def test_other_calls_go_through_the_cpu(both, rng):
    boxes, quads = scenes.rotated(rng, 9, span=30), scenes.quadri(rng, 9, span=30)
    rings = np.tile(quads, 2)[:, :10].reshape(9, 5, 2)
    assert_identical(*both(None, ops.box_giou_rotated, boxes, boxes))
    assert_identical(*both(None, mmcv.box_iou_quadri, rings, quads))
    assert_identical(*both(None, partial(ops.iou_loss, mode="giou"), boxes, boxes[0]))
    assert_identical(*both(None, partial(ops.iou_loss, kind="quadri"), quads, quads[0]))
    assert_identical(*both(None, lambda rows: mmcv.nms_rotated(rows, rows[:, 0], 0.1)[1], boxes))


def test_bad_shapes(monkeypatch):
    monkeypatch.setenv("FASTGEOM_GPU", "1")
    ones = partial(torch.ones, device=DEVICE)
    with pytest.raises(ValueError, match=r"bboxes2 must have shape \(n, 5\), got \(2, 4\)"):
        mmcv.box_iou_rotated(ones(2, 5), ones(2, 4))
    with pytest.raises(TypeError, match="bboxes1 must hold real numbers"):
        mmcv.box_iou_rotated(ones(2, 5).bool(), ones(2, 5))
    with pytest.raises(ValueError, match="as many boxes1 as boxes2, got 2 and 3"):
        ops.iou_loss(ones(2, 5), ones(3, 5))
    with pytest.raises(ValueError, match=r"boxes must have shape \(2, t, 7\)"):
        mmcv.points_in_boxes_part(ones(2, 9, 3), ones(3, 1, 7))


@pytest.mark.skipif(DEVICE != "cpu", reason="only the interpreter can count calls inside a kernel")
@pytest.mark.parametrize("aligned", [False, True])
def test_a_block_whose_bounds_all_miss_skips_the_area(both, monkeypatch, aligned):
    from fastgeom.torch._gpu.overlap import matrix, pairs

    module, calls = pairs if aligned else matrix, []
    measure = module.measure_block
    monkeypatch.setattr(module, "measure_block", lambda *arguments: calls.append(1) or measure(*arguments))
    first = np.array([0, 0, 2, 2, 0.0]) + np.arange(300)[:, None] * [9, 0, 0, 0, 0]
    second = first[: 300 if aligned else 40] + np.array([0, 9, 0, 0, 0])
    second[7] = first[7]
    result = both("measure_pairs" if aligned else "measure_matrix", overlap, first, second, "rotated", "iou", aligned)
    assert (len(calls), result[0].sum()) == (1, 1)


@pytest.mark.skipif(DEVICE != "cpu", reason="a GPU runs these whole")
@pytest.mark.parametrize("counts", [(5, 1_289_035), (1_289_035, 5), (2**16, 2**16), (2**16 + 1, 2**15 - 1)])
def test_the_last_block_of_a_large_launch(monkeypatch, tmp_path, counts):
    """The interpreter is too slow for the rest. The result is a sparse file, so it takes no memory."""
    from triton.runtime.interpreter import interpreter_builder

    from fastgeom.torch._gpu import launch

    class LastBlock:
        def __init__(self, kernel):
            self.kernel = kernel

        def __getitem__(self, grid):
            (blocks,) = grid
            assert blocks < 2**31
            monkeypatch.setattr(interpreter_builder, "set_grid_idx", lambda *_: None)
            monkeypatch.setattr(interpreter_builder, "grid_idx", (blocks - 1, 0, 0))
            return self.kernel[(1,)]

    def mapped_zeros(_, shape):
        return torch.from_numpy(np.memmap(tmp_path / "result", np.float32, "w+", shape=shape))

    monkeypatch.setenv("FASTGEOM_GPU", "1")
    monkeypatch.setattr(torch.Tensor, "new_zeros", mapped_zeros)
    for name in ("prepare_others", "measure_matrix"):
        monkeypatch.setattr(launch, name, LastBlock(getattr(launch, name)))
    first, second = (torch.zeros(count, 5) for count in counts)
    first[-1] = second[-1] = 1
    assert mmcv.box_iou_rotated(first, second)[-2:, -2:].tolist() == [[0, 0], [0, 1]]


@needs_gpu
@pytest.mark.parametrize("counts", [(5, 1_289_035), (1_289_035, 5)])
def test_long_thin_matrices(both, rng, counts):
    sets = [scenes.rotated(rng, count, span=300) for count in counts]
    np.testing.assert_allclose(*both("measure_matrix", mmcv.box_iou_rotated, *sets), 0, 1e-12)


@needs_gpu
@pytest.mark.slow
def test_results_of_more_than_2_to_the_31_elements(monkeypatch):
    monkeypatch.setenv("FASTGEOM_GPU", "1")
    boxes = torch.ones(47_000, 7, device=DEVICE)
    boxes[:, 0] = 4 * torch.arange(len(boxes), device=DEVICE)
    for function, first in [(mmcv.boxes_iou3d, boxes), (mmcv.points_in_boxes_all, boxes[:, :3])]:
        result = function(first, boxes)
        assert bool((result.diagonal() == 1).all())
        assert sum(int(rows.count_nonzero()) for rows in result.split(1000)) == len(boxes)
        del result


@needs_gpu
@pytest.mark.parametrize("function", [mmcv.boxes_iou3d, mmcv.diff_iou_rotated_3d, mmcv.points_in_boxes_all])
def test_calls_can_be_captured_in_a_cuda_graph(monkeypatch, rng, function):
    """Capture fails if a call waits for the host, and a replay misses whatever went to another stream."""
    monkeypatch.setenv("FASTGEOM_GPU", "1")
    device = torch.cuda.device_count() - 1
    boxes, graph = torch.zeros(200, 7, device=device), torch.cuda.CUDAGraph()
    function(boxes, boxes)  # compiles
    with torch.cuda.device(device), torch.cuda.graph(graph, stream=torch.cuda.Stream()):
        result = function(boxes, boxes)
    boxes.copy_(torch.tensor(scenes.boxes_3d(rng, 200)))
    graph.replay()
    assert result.any()
    assert torch.equal(result, function(boxes, boxes))
