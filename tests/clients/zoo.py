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
from zoo_operators import MissingOperatorError, checked_build

import fastgeom
from helpers import client_models

#: For each client: the module of its scene, and how many configs must both train and predict.
CLIENTS = {"mmdet": ("image_scene", 650), "mmrotate": ("aerial_scene", 95), "mmdet3d": ("lidar_scene", 120)}
#: Words of an error, and what they mean. The first match counts.
CAUSES = {
    "FileNotFoundError": "its config inherits from a file that the package lacks",
    "is not in the mmrotate::model registry": "its config names a model that mmrotate lacks",
    "mmcls.models": "needs mmcls",
    "mmcls is not installed": "needs mmcls",
    "install Detectron2": "needs Detectron2",
    "No module named 'torchvision'": "needs torchvision",
    "required positional argument: 'num_classes'": "its config omits its head's num_classes",
    "install Torchsparse": "needs TorchSparse",
    "install MinkowskiEngine": "needs MinkowskiEngine",
    "install Minkowski Engine": "needs MinkowskiEngine",
    "is output 0 of Relu": "its own head changes a ReLU's output in place, which PyTorch refuses",
    "in _lazy_init": "its own code calls CUDA",
    "Class values must be non-negative": "mmdet's focal loss for a CPU refuses an ignored label",
}
TABLES = Path(__file__).parents[2] / "docs" / "zoo"


def refuse_network(*_, **__):
    raise OSError("it tried to download something")


def cause_of(error):
    if isinstance(error, MissingOperatorError):
        return str(error)
    text, unknown = "".join(traceback.format_exception(error)), f"{type(error).__name__}: {error}".splitlines()[0]
    return next((cause for sign, cause in CAUSES.items() if sign in text), unknown[:120])


def outcome(client, scene, config, is_verbose):
    """Return what stops the training step, and what stops the prediction. Each is None if it runs."""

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
        return settings, checked_build(settings)

    if cause := attempt(built):
        return cause, cause
    settings, model = built()
    training = attempt(lambda: client_models.train_once(model, scene.batch(settings)))
    return training, attempt(lambda: client_models.predict(model, scene.batch(settings, is_training=False)))


def key_of(task):
    """Configs that differ only in their schedules or data paths build the same model, and give it the same batches.

    A file with no model, which is only there to be inherited, has the key None.
    """
    name, config = task
    scene = importlib.import_module(f"helpers.{CLIENTS[name][0]}")
    try:
        settings = scene.fitted(importlib.import_module(name), config)
        if "model" not in settings:
            return None
        client_models.prepare(settings)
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


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("client", choices=CLIENTS)
    parser.add_argument("families", nargs="*")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    socket.socket.connect = socket.getaddrinfo = refuse_network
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
    keys = {config: key for config, key in zip(configs, keys, strict=True) if key is not None}
    distinct = {key: config for config, key in keys.items()}
    with multiprocessing.get_context("fork").Pool(maxtasksperchild=1) as pool:
        tasks = [(options.client, config, bool(options.families)) for config in distinct.values()]
        results = dict(zip(distinct, pool.map(run, tasks, 1), strict=True))
    outcomes = {config: results[key] for config, key in keys.items()}
    write_table(TABLES / f"{options.client}.csv", outcomes, options.families)
    count = list(outcomes.values()).count((None, None))
    print(f"{options.client}: {count} train and predict")
    assert options.families or count >= CLIENTS[options.client][1]


if __name__ == "__main__":
    main()
