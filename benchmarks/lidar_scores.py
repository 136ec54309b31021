"""The official LiDAR scores, at the sizes of the validation sets. OPENPCDET names a checkout with KITTI's evaluator."""

import importlib
import os
import sys
import time
from functools import partial

import numpy as np

import fastgeom
from benchmarks import peer_process, peers
from benchmarks.faults import TESTS
from benchmarks.timing import THREADS, Row, Timed, cost, race, speedups

sys.path.append(str(TESTS))
scenes = importlib.import_module("helpers.benchmark_scenes")


def nuscenes():
    data = scenes.nuscenes(np.random.default_rng(51), 6019, 31, 500, dtype=np.float32)
    ours = race({"fastgeom": partial(fastgeom.metrics.evaluate_nuscenes, **data, threads=THREADS)}, 4)["fastgeom"]
    if peers.module("nuscenes", "nuscenes-devkit"):
        call, start = scenes.devkit_call(data), time.perf_counter()
        metrics = call()  # only once, as it takes minutes
        theirs = {"nuscenes-devkit": Timed(time.perf_counter() - start, metrics)}
        scenes.assert_equals_devkit(ours.result, metrics)
        yield from speedups("nuScenes, 6,019 frames", ours, theirs, *theirs)


def kitti():
    if not os.environ.get("OPENPCDET"):
        peers.versions["pcdet"] = None
        return
    sys.path.append(os.environ["OPENPCDET"])
    fastgeom.compat.pcdet.install()
    evaluator = importlib.import_module("pcdet.datasets.kitti.kitti_object_eval_python.eval")
    data = scenes.kitti(np.random.default_rng(52), 3769, 7, 15, dtype=np.float32)
    ours = partial(scenes.kitti_reports, partial(fastgeom.metrics.evaluate_kitti, threads=THREADS), data)
    times = race(
        {"fastgeom": ours, "OpenPCDet": partial(scenes.kitti_curves, evaluator, scenes.kitti_annotations(data))}, 4
    )
    scenes.assert_equals_kitti(times["fastgeom"].result, times["OpenPCDet"].result)
    yield from speedups("KITTI, 3,769 frames", times["fastgeom"], times, "OpenPCDet")


def waymo():
    sets = {
        frames: scenes.waymo(np.random.default_rng(53), frames + 1, 60, 200, dtype=np.float32)
        for frames in (4000, 40_000)
    }
    calls = {frames: partial(fastgeom.metrics.evaluate_waymo, **data, threads=THREADS) for frames, data in sets.items()}
    small, large = race(calls, 3).values()
    np.testing.assert_allclose(*(list(one.result.as_dict().values()) for one in (small, large)), atol=0.03)
    yield cost("Waymo, 40,000 frames", large, "4,000 frames", small)
    if sys.platform == "linux":
        size = sum(one.nbytes for one in sets[40_000].values())
        yield Row(
            "Waymo, 40,000 frames: memory", peer_process.peak_memory(calls[40_000]), "its input", size, is_memory=True
        )


BENCHMARKS = [nuscenes, kitti, waymo]
