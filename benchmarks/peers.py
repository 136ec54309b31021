"""The other libraries, each None where it is not installed. Converting their input is never timed."""

import importlib.metadata
import importlib.util
import io
import os
import pickle
import subprocess
import sys
from functools import cache, partial

import numpy as np

from benchmarks import peer_process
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
    try:
        versions[name] = getattr(peer, "__version__", None) or importlib.metadata.version(distribution or name)
    except importlib.metadata.PackageNotFoundError:
        versions[name] = "from a checkout"
    if name.startswith("torch"):
        importlib.import_module("torch").set_num_threads(THREADS)
    return peer


def in_degrees(boxes, sign=1):
    return np.column_stack([boxes[:, :4], sign * np.degrees(boxes[:, 4].astype(float))])


@cache
def _process(peer):
    # Each of these is tied to one PyTorch, so it may live in another environment.
    python = os.environ.get(f"{peer.upper()}_PYTHON", sys.executable)
    process = subprocess.Popen([python, peer_process.__file__, peer], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    versions[peer] = pickle.load(process.stdout)
    return process if versions[peer] else None


def _remote_call(peer, function, *arguments):
    """Return a call of one of the peer's operators, which times itself."""
    process = _process(peer)

    def call():
        pickle.dump((function, list(map(peer_process.as_bytes, arguments))), process.stdin)
        process.stdin.flush()
        seconds, result = pickle.load(process.stdout)
        return Timed(seconds, np.load(io.BytesIO(result)))

    return process and call


mmcv = partial(_remote_call, "mmcv")
pytorch3d = partial(_remote_call, "pytorch3d")
