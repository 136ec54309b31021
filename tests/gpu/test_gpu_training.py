"""A detector's step on a real GPU: compiled, under autocast, on a side stream and in another thread."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from helpers import scenes
from helpers.gpu_calls import mmcv, needs_gpu, ops, torch

# PyTorch warns of its own deprecated parts, and advises on precision.
pytestmark = [needs_gpu, pytest.mark.filterwarnings("ignore:::torch", "ignore::FutureWarning")]


def detect(maps, weight, boxes, scores):
    features = mmcv.deform_conv2d(maps, maps[:, :2].repeat(1, 9, 1, 1), weight, padding=1)
    pooled = mmcv.roi_align_rotated(features, torch.nn.functional.pad(boxes, (1, 0)).detach(), 3, 0.125, 2)
    predicted = boxes + pooled.flatten(1)[:, :5].float() / 50
    loss = ops.iou_loss(predicted, boxes + 0.1, mode="giou", reduction="mean")
    return loss + ops.box_iou(predicted, boxes + 1).mean(), ops.box_nms(boxes, scores, 0.1)


def step(function, arguments):
    maps, weight, *others = arguments
    leaves = [one.clone().requires_grad_() for one in (maps, weight)]
    loss, kept = function(*leaves, *others)
    return [one.detach().cpu() for one in (loss, kept, *torch.autograd.grad(loss, leaves))]


def sample(rng):
    arrays = rng.normal(size=(1, 8, 16, 16)), rng.normal(size=(4, 8, 3, 3)) / 8, scenes.rotated(rng, 60), rng.random(60)
    return [torch.tensor(one, dtype=torch.float32) for one in arrays]


def check(rng, run, tolerance=1e-3):
    arguments = sample(rng)
    for result, expected in zip(run([one.cuda() for one in arguments]), step(detect, arguments), strict=True):
        error = tolerance * float(expected.abs().max()) if expected.is_floating_point() else 0
        torch.testing.assert_close(result, expected, rtol=0, atol=error)


@pytest.mark.skipif(not hasattr(torch.Tag, "cudagraph_unsafe"), reason="this PyTorch lacks the tag")
@pytest.mark.parametrize("mode", ["default", "reduce-overhead"])
def test_compiled(rng, mode):
    torch.compiler.reset()
    compiled = torch.compile(detect, mode=mode, fullgraph=True)
    for _ in range(4):  # a CUDA graph is warmed up, recorded and then replayed
        check(rng, lambda arguments: step(compiled, arguments))


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float16, 0.1), (torch.bfloat16, 0.3)])
def test_autocast(rng, dtype, tolerance):
    check(rng, lambda arguments: step(torch.autocast("cuda", dtype)(detect), arguments), tolerance)


def test_a_side_stream(rng):
    """The input is ready only once the stream has slept, so a kernel on any other would read zeros."""

    def run(arguments):
        step(detect, arguments)
        copies = [torch.zeros_like(one) for one in arguments]
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):
            torch.cuda._sleep(10**8)
            return step(detect, [copy.copy_(one) for copy, one in zip(copies, arguments, strict=True)])

    check(rng, run)


def test_a_new_thread(rng):
    """It starts with no CUDA context."""
    boxes = torch.tensor(scenes.rotated(rng, 60))
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(ops.box_iou, boxes.cuda(), boxes.cuda()).result()
    torch.testing.assert_close(result.cpu(), ops.box_iou(boxes, boxes))
