"""Take a training step and predict with every published config of a client, and write the table for docs/clients.rst.

Given some families, it runs only those, prints their whole errors, and replaces their rows of the table.
"""

import argparse
import collections.abc
import csv
import functools
import importlib
import multiprocessing
import re
import socket
import traceback
import warnings
from pathlib import Path

import torch

import fastgeom
from helpers import client_models

#: For each client: the module of its scene, and how many configs must predict.
CLIENTS = {"mmrotate": ("aerial_scene", 95), "mmdet3d": ("lidar_scene", 115)}
#: Words of an error, and what they mean. The first match counts: spconv's errors end in a call of CUDA too.
CAUSES = {
    "FileNotFoundError": "its config inherits from a file that the package lacks",
    "is not in the mmrotate::model registry": "its config names a model that mmrotate lacks",
    "mmcls.models": "needs mmcls",
    "install Torchsparse": "needs TorchSparse",
    "install MinkowskiEngine": "needs MinkowskiEngine",
    "install Minkowski Engine": "needs MinkowskiEngine",
    "is output 0 of Relu": "its own head changes a ReLU's output in place, which PyTorch refuses",
    "get_indice_pairs_3d": "takes sparse convolution from mmcv, and not from spconv",
    "in indice_conv_backward": "spconv's CPU wheel has no backward pass",
    "spconv/pytorch": "this use of spconv needs its CUDA wheel",
    "in _lazy_init": "its own code calls CUDA",
    "Class values must be non-negative": "mmdet's focal loss for a CPU refuses an ignored label",
}
TABLES = Path(__file__).parents[2] / "docs" / "zoo"


def refuse_network(*_):
    raise OSError("it tried to download something")


def cause_of(error):
    text, unknown = "".join(traceback.format_exception(error)), f"{type(error).__name__}: {error}".splitlines()[0]
    return next((cause for sign, cause in CAUSES.items() if sign in text), unknown[:120])


def outcome(client, scene, config, is_verbose):
    """Give what stops the training step, and what stops the prediction. Each is None if it runs."""

    def attempt(step):
        try:
            step()
        except Exception as error:
            if is_verbose:
                traceback.print_exc()
            return cause_of(error)

    @functools.cache
    def built():
        settings = scene.fitted(client, config)
        return settings, client_models.build(settings)

    if cause := attempt(built):
        return cause, cause
    settings, model = built()
    training = attempt(lambda: client_models.train_once(model, scene.batch(settings)))
    return training, attempt(lambda: client_models.predict(model, scene.batch(settings, is_training=False)))


def key_of(task):
    """Configs that differ only in their schedules or data paths build the same model, and give it the same batches."""
    name, config = task
    scene = importlib.import_module(f"helpers.{CLIENTS[name][0]}")
    try:
        settings = scene.fitted(importlib.import_module(name), config)
        batches = [scene.batch(settings, is_training) for is_training in (True, False)]
    except Exception:
        return config
    return re.sub(r"at 0x\w+", "", repr([settings.model, batches]))


def run(task):
    name, config, is_verbose = task
    client, scene = importlib.import_module(name), importlib.import_module(f"helpers.{CLIENTS[name][0]}")
    result = outcome(client, scene, config, is_verbose)
    print(config, *(cause or "runs" for cause in result), sep="  |  ", flush=True)
    return result


def write_table(path, outcomes, keeps_others):
    """Give the number of configs that predict."""
    old = csv.reader(path.read_text(encoding="utf-8").splitlines()[1:-1] if keeps_others else [])
    rows, families = {row[0]: row for row in old}, collections.defaultdict(list)
    for config, causes in outcomes.items():
        families[Path(config).parts[0]].append(causes)
    for family, results in families.items():
        causes = "; ".join(sorted({cause for result in results for cause in result if cause}))
        rows[family] = [family, len(results), *(column.count(None) for column in zip(*results, strict=True)), causes]
    totals = [sum(int(row[column]) for row in rows.values()) for column in (1, 2, 3)]
    with path.open("w", encoding="utf-8", newline="") as file:
        header = "Family", "Configs", "Train", "Predict", "What stops the others"
        csv.writer(file, lineterminator="\n").writerows([header, *rows.values(), ["**All**", *totals, ""]])
    return totals[2]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("client", choices=CLIENTS)
    parser.add_argument("families", nargs="*")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    socket.socket.connect = refuse_network
    torch.set_num_threads(1)
    fastgeom.compat.install()
    collections.Sequence = collections.abc.Sequence
    importlib.import_module(f"{options.client}.models")

    folder = client_models.folder_of(importlib.import_module(options.client))
    configs = [path.relative_to(folder).as_posix() for path in sorted(folder.rglob("*.py"))]
    configs = [one for one in configs if "_base_" not in one]
    configs = [one for one in configs if not options.families or Path(one).parts[0] in options.families]
    with multiprocessing.get_context("fork").Pool() as pool:
        keys = pool.map(key_of, [(options.client, config) for config in configs])
    distinct = dict(zip(keys, configs, strict=True))
    with multiprocessing.get_context("fork").Pool(maxtasksperchild=1) as pool:
        tasks = [(options.client, config, bool(options.families)) for config in distinct.values()]
        results = list(map(dict(zip(distinct, pool.map(run, tasks, 1), strict=True)).get, keys))
    count = write_table(TABLES / f"{options.client}.csv", dict(zip(configs, results, strict=True)), options.families)
    print(f"{options.client}: {count} predict")
    assert count >= CLIENTS[options.client][1]


if __name__ == "__main__":
    main()
