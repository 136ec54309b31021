"""The other libraries, each None where it is not installed. Converting their input is never timed."""

import importlib.metadata
import importlib.util
import os
import pickle
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.timing import THREADS, Timed

#: Each peer that was asked for, with its version or None.
versions: dict[str, str | None] = {}

os.environ["RAYON_NUM_THREADS"] = str(THREADS)  # powerboxes' thread pool


@cache
def module(name, distribution=None):
    if importlib.util.find_spec(name) is None:
        versions[name] = None
        return None
    peer = importlib.import_module(name)
    versions[name] = importlib.metadata.version(distribution or name)
    if name.startswith("torch"):
        importlib.import_module("torch").set_num_threads(THREADS)
    return peer


def in_degrees(boxes, sign=1):
    return np.column_stack([boxes[:, :4], sign * np.degrees(boxes[:, 4].astype(float))])


@cache
def _mmcv_process():
    # mmcv is tied to one PyTorch, so it may live in another environment.
    command = [os.environ.get("MMCV_PYTHON", sys.executable), Path(__file__).with_name("mmcv_process.py")]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    versions["mmcv"] = pickle.load(process.stdout)
    return process if versions["mmcv"] else None


def mmcv(function, *arguments):
    """Give a call of one of mmcv.ops, which times itself."""
    process = _mmcv_process()

    def call():
        pickle.dump((function, arguments), process.stdin)
        process.stdin.flush()
        return Timed(*pickle.load(process.stdout))

    return process and call
