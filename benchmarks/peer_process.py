"""Time mmcv or pytorch3d in its own environment: pickled calls come in, and times with results go out."""

import ctypes
import importlib.util
import io
import pickle
import re
import sys
import time
from pathlib import Path

import numpy as np


def as_bytes(value):
    """An array's pickle may not open under another NumPy, but its .npy file does."""
    if not isinstance(value, np.ndarray):
        return value
    np.save(file := io.BytesIO(), value)
    return file.getvalue()


def sort_vertices(vertices, mask, valid_count):
    """Stand in for mmcv's CUDA-only sort: the valid vertices by angle, the first again, then an unused crossing."""
    import torch

    order = torch.atan2(vertices[..., 1], vertices[..., 0]).masked_fill(~mask, 9).argsort(-1)[..., :9]
    places, count = torch.arange(9, device=mask.device), valid_count[..., None]
    unused = 8 + mask[..., 8:].int().argmin(-1, keepdim=True)
    return torch.where(places < count, order, torch.where((places == count) & (count > 0), order[..., :1], unused))


def passes(function, learned, *arguments):
    """Return the result, or the first argument's gradient if the first `learned` arguments are trained."""
    leaves = [one.detach().requires_grad_(one.is_floating_point()) for one in arguments[:learned]]
    result = function(*leaves, *arguments[learned:])
    if not leaves:
        return result
    result.backward(result.detach())
    return leaves[0].grad


def peak_memory(call):
    """Return the most bytes that a call adds to the process, its result included. It needs Linux and glibc."""

    def kibibytes(name):
        return int(re.search(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())[1])

    ctypes.CDLL(None).malloc_trim(0)  # or the call would reuse memory that is already counted
    Path("/proc/self/clear_refs").write_text("5")  # it resets the peak
    before, _result = kibibytes("VmRSS"), call()
    return 1024 * (kibibytes("VmHWM") - before)


def mmcv_functions():
    import mmcv.ops
    import torch
    from mmcv.ops.multi_scale_deform_attn import multi_scale_deformable_attn_pytorch as tensor_attention

    def nms_quadri_by_group(quads, scores, threshold, groups):
        kept = [torch.from_numpy(rows)[mmcv.ops.nms_quadri(quads[rows], scores[rows], threshold)[1]] for rows in groups]
        return torch.cat(kept)

    def train_step(first, second):
        iou = mmcv.ops.diff_iou_rotated_2d(first.requires_grad_(), second.requires_grad_())
        iou.sum().backward()
        return first.grad

    mmcv.ops.diff_iou_rotated.SortVertices.forward = staticmethod(lambda _, *tensors: sort_vertices(*tensors))
    added = {"nms_quadri_by_group": nms_quadri_by_group, "train_step": train_step}
    added["ms_deform_attn"] = lambda value, shapes, _, *others: tensor_attention(value, shapes, *others)
    added["passes"] = lambda name, *others: passes(functions[name], *others)
    added["memory_of_passes"] = lambda *arguments: torch.tensor(peak_memory(lambda: added["passes"](*arguments)))
    functions = vars(mmcv.ops) | added
    return functions


def pytorch3d_functions():
    import pytorch3d.ops
    import torch

    def filtered_overlap(first, second):
        """Return each box only those whose bounding spheres meet its own."""
        centres = first.mean(1), second.mean(1)
        radii = (first[:, 0] - centres[0]).norm(dim=1), (second[:, 0] - centres[1]).norm(dim=1)
        is_near = torch.cdist(*centres) < radii[0][:, None] + radii[1]
        iou = torch.zeros(is_near.shape)
        for row in is_near.any(1).nonzero()[:, 0]:
            iou[row, is_near[row]] = pytorch3d.ops.box3d_overlap(first[row][None], second[is_near[row]])[1][0]
        return iou

    return {**vars(pytorch3d.ops), "filtered_overlap": filtered_overlap}


def main():
    requests, replies, sys.stdout = sys.stdin.buffer, sys.stdout.buffer, sys.stderr

    def reply(value):
        pickle.dump(value, replies)
        replies.flush()

    peer = sys.argv[1]
    if importlib.util.find_spec(peer) is None:
        reply(None)
        return
    import torch

    torch.set_num_threads(2)
    functions = {"mmcv": mmcv_functions, "pytorch3d": pytorch3d_functions}[peer]()
    reply(sys.modules[peer].__version__)
    while requests.peek(1):
        name, arguments = pickle.load(requests)
        tensors = [
            torch.from_numpy(np.load(io.BytesIO(item))) if isinstance(item, bytes) else item for item in arguments
        ]
        start = time.perf_counter()
        result = functions[name](*tensors)
        seconds = time.perf_counter() - start
        reply((seconds, as_bytes((result[1] if isinstance(result, tuple) else result).numpy())))


if __name__ == "__main__":
    sys.path.pop(0)  # this folder's modules must not hide any of the peer's imports
    main()
