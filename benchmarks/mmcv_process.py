"""Time mmcv's operators for the benchmarks: pickled calls come in, and times with results go out."""

import importlib.util
import pickle
import sys
import time

import numpy as np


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

    torch.set_num_threads(2)
    functions = {**vars(mmcv.ops), "nms_quadri_by_group": nms_quadri_by_group}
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
