"""Take a training step and predict with every model config of OpenPCDet, and write the table for docs/clients.rst.

OPENPCDET names a checkout that was never built. Four configs use np.int, so they need a NumPy older than 1.24.
Given some families, it runs only those, prints their whole errors, and replaces their rows of the table.
"""

import argparse
import importlib
import importlib.util
import multiprocessing
import os
import socket
import sys
import traceback
import warnings
from pathlib import Path

import numpy as np
import torch
import yaml
from zoo import TABLES, refuse_network, write_table

import fastgeom.compat.pcdet

#: How many configs must both train and predict.
REQUIRED = 50
#: Words of an error, and what they mean.
CAUSES = {
    "'../dataset_configs/custom_dataset.yaml'": "its config for custom data has a wrong path to its base",
    "has no attribute 'int'": "its own code uses np.int, which NumPy 1.24 removed",
    "types of key_padding_mask": "its own code gives attention an integer mask, which PyTorch refuses",
    "KeyError: 'final_box_dicts'": "its own post-processing cannot read the anchor head of its KITTI config",
    "support the deepcopy protocol": "its config is only for inference",
    "in neg_loss_sparse": "its double-flip config is only for inference",
}


def family_of(config):
    model = yaml.safe_load(config.read_text(encoding="utf-8"))["MODEL"]
    return "DSVT" if config.stem.startswith("dsvt") else model["NAME"]


def cause_of(error):
    text, unknown = "".join(traceback.format_exception(error)), f"{type(error).__name__}: {error}".splitlines()[0]
    return next((cause for sign, cause in CAUSES.items() if sign in text), unknown[:120])


def train_once(model, batch):
    for layer in model.modules():
        if hasattr(layer, "running_mean"):
            layer.momentum = 1  # predict with this batch's statistics, as the initial ones are far off
    loss = model.train()(batch)[0]["loss"].mean()
    loss.backward()
    assert loss.isfinite(), "the loss is not finite"
    assert 0 < torch.nn.utils.clip_grad_norm_(model.parameters(), 10) < np.inf, "the gradient is zero or not finite"
    torch.optim.SGD(model.parameters(), 1e-4).step()


def predict(model, batch):
    with torch.no_grad():
        found = model.eval()(batch)[0][0]
    assert len(found["pred_boxes"]), "it predicts no boxes"
    assert found["pred_boxes"].isfinite().all(), "its boxes are not finite"
    assert found["pred_scores"].isfinite().all(), "its scores are not finite"


def run(config, is_verbose):
    """Return what stops the training step, and what stops the prediction. Each is None if it runs."""
    from pcdet.models import build_network

    from helpers.pcdet_scene import Scene, fitted

    np.random.seed(0)  # noqa: NPY002 (OpenPCDet draws from the global generator)
    torch.manual_seed(0)
    model, causes = None, []
    for step in (train_once, predict):
        try:
            settings = fitted(config)
            scene = Scene(settings, is_training=step is train_once)
            if model is None:
                model = build_network(settings.MODEL, len(settings.CLASS_NAMES), scene)
            step(model, scene.batch())
            causes.append(None)
        except Exception as error:
            if is_verbose:
                traceback.print_exc()
            causes.append(cause_of(error))
    print(config, *(cause or "runs" for cause in causes), sep="  |  ", flush=True)
    return tuple(causes)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*")
    families = parser.parse_args().families
    for name in ("spconv", "cumm", "torch_scatter"):
        assert not importlib.util.find_spec(name), f"the table is for an environment without {name}"
    checkout = Path(os.environ["OPENPCDET"]).resolve()
    sys.path = [str(checkout), *map(os.path.abspath, sys.path)]
    os.chdir(checkout / "tools")  # its configs name their bases from there
    warnings.simplefilter("ignore")
    socket.socket.connect = socket.getaddrinfo = refuse_network
    torch.set_num_threads(1)
    torch.Tensor.cuda = lambda tensor, *_, **__: tensor
    torch.cuda.current_device = lambda: "cpu"  # for CaDDN's loss
    fastgeom.compat.pcdet.install()
    importlib.import_module("helpers.pcdet_scene")  # once, before the forks

    configs = sorted(Path("cfgs").glob("*_models/*.yaml"), key=lambda one: (family_of(one).lower(), one))
    configs = [one for one in configs if not families or family_of(one) in families]
    with multiprocessing.get_context("fork").Pool(maxtasksperchild=1) as pool:
        results = pool.starmap(run, [(config, bool(families)) for config in configs], 1)
    outcomes = {Path(family_of(config), config): causes for config, causes in zip(configs, results, strict=True)}
    write_table(TABLES / "openpcdet.csv", outcomes, families)
    count = results.count((None, None))
    print(f"OpenPCDet: {count} of {len(configs)} train and predict")
    assert families or count >= REQUIRED


if __name__ == "__main__":
    main()
