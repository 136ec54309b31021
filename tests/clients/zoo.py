"""Take a training step and predict with every published config of a client, and write the table for docs/clients.rst.

Given some patterns, it runs only the configs that match, prints their whole errors, and writes nothing.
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
#: Words of an error, and what they mean.
CAUSES = {
    "mmcls.models": "needs mmcls",
    "install Torchsparse": "needs TorchSparse",
    "install MinkowskiEngine": "needs MinkowskiEngine",
    "get_indice_pairs_3d": "takes sparse convolution from mmcv, and not from spconv",
    'spconv/pytorch/functional.py", line': "spconv's CPU wheel has no backward pass",
    "spconv/pytorch": "this use of spconv needs its CUDA wheel",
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


def lines_of(outcomes):
    yield "Family", "Configs", "Train", "Predict", "What stops the others"
    families = collections.defaultdict(list)
    for config, causes in outcomes.items():
        families[Path(config).parts[0]].append(causes)
    for family, rows in [*families.items(), ("**All**", list(outcomes.values()))]:
        causes = sorted({cause for row in rows for cause in row if cause}) if family in families else []
        yield family, len(rows), *(column.count(None) for column in zip(*rows, strict=True)), "; ".join(causes)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("client", choices=CLIENTS)
    parser.add_argument("patterns", nargs="*")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    socket.socket.connect = refuse_network
    torch.set_num_threads(1)
    fastgeom.compat.install()
    collections.Sequence = collections.abc.Sequence
    importlib.import_module(f"{options.client}.models")

    folder = client_models.folder_of(importlib.import_module(options.client))
    configs = [path.relative_to(folder).as_posix() for path in sorted(folder.rglob("*.py"))]
    configs = [one for one in configs if "_base_" not in one and any(part in one for part in options.patterns or [""])]
    with multiprocessing.get_context("fork").Pool() as pool:
        keys = pool.map(key_of, [(options.client, config) for config in configs])
    distinct = dict(zip(keys, configs, strict=True))
    with multiprocessing.get_context("fork").Pool(maxtasksperchild=1) as pool:
        tasks = [(options.client, config, bool(options.patterns)) for config in distinct.values()]
        results = list(map(dict(zip(distinct, pool.map(run, tasks, 1), strict=True)).get, keys))
    if options.patterns:
        return
    TABLES.mkdir(exist_ok=True)
    with (TABLES / f"{options.client}.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(lines_of(dict(zip(configs, results, strict=True))))
    count = sum(prediction is None for _, prediction in results)
    print(f"{options.client}: {count} of {len(configs)} predict")
    assert count >= CLIENTS[options.client][1]


if __name__ == "__main__":
    main()
