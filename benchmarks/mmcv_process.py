"""Time mmcv's operators for the benchmarks: pickled calls come in, and times with results go out."""

import importlib.util
import pickle
import sys
import time

import numpy as np


def sort_vertices(vertices, mask, valid_count):
    """Stand in for mmcv's CUDA-only sort: the valid vertices by angle, the first again, then an unused crossing."""
    import torch

    order = torch.atan2(vertices[..., 1], vertices[..., 0]).masked_fill(~mask, 9).argsort(-1)[..., :9]
    places, count = torch.arange(9), valid_count[..., None]
    unused = 8 + mask[..., 8:].int().argmin(-1, keepdim=True)
    return torch.where(places < count, order, torch.where((places == count) & (count > 0), order[..., :1], unused))


def main():
    requests, replies, sys.stdout = sys.stdin.buffer, sys.stdout.buffer, sys.stderr

    def reply(value):
        pickle.dump(value, replies)
        replies.flush()

    if importlib.util.find_spec("mmcv") is None:
        reply(None)
        return
    import mmcv.ops
    import torch

    def nms_quadri_by_group(quads, scores, threshold, groups):
        kept = [torch.from_numpy(rows)[mmcv.ops.nms_quadri(quads[rows], scores[rows], threshold)[1]] for rows in groups]
        return torch.cat(kept)

    def train_step(first, second):
        iou = mmcv.ops.diff_iou_rotated_2d(first.requires_grad_(), second.requires_grad_())
        iou.sum().backward()
        return first.grad

    mmcv.ops.diff_iou_rotated.SortVertices.forward = staticmethod(lambda _, *tensors: sort_vertices(*tensors))
    torch.set_num_threads(2)
    functions = {**vars(mmcv.ops), "nms_quadri_by_group": nms_quadri_by_group, "train_step": train_step}
    reply(mmcv.__version__)
    while requests.peek(1):
        name, arguments = pickle.load(requests)
        tensors = [torch.from_numpy(item) if isinstance(item, np.ndarray) else item for item in arguments]
        start = time.perf_counter()
        result = functions[name](*tensors)
        seconds = time.perf_counter() - start
        reply((seconds, (result[1] if isinstance(result, tuple) else result).numpy()))


if __name__ == "__main__":
    sys.path.pop(0)  # this folder's modules must not hide any of mmcv's imports
    main()
