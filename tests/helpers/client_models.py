"""Build a published config of MMDetection, mmrotate or MMDetection3D with random weights, and run it."""

import logging
from pathlib import Path

import torch
import torch.distributed as dist
from mmengine import Config
from mmengine.logging import MessageHub
from mmengine.model import revert_sync_batchnorm
from mmengine.optim import OptimWrapper
from mmengine.registry import MODELS, init_default_scope

from helpers.client_inspection import sections


def folder_of(client):
    return Path(client.__file__).parent / ".mim/configs"


def settings_of(client, config):
    return Config.fromfile(folder_of(client) / config)


def prepare(settings, proposals=32):
    """Make the model download no weights, take few RoIs, and drop no detection for its score."""
    for section in sections(settings.model):
        if any("checkpoint" in one for one in sections(section.get("init_cfg"))):
            section["init_cfg"] = None
        section.pop("pretrained", None)
        section.pop("teacher_ckpt", None)
        for key in ("score_thr", "score_threshold"):
            if section.get(key) is not None:
                section[key] = 0
        if isinstance(sampler := section.get("sampler"), dict) and "num" in sampler:
            sampler["num"] = min(sampler["num"], proposals)
        for key in ("rpn", "rpn_proposal"):
            if isinstance(stage := section.get(key), dict):
                stage.update({cap: proposals for cap in ("max_per_img", "nms_post") if cap in stage})
    return settings


def build(settings, proposals=32):
    prepare(settings, proposals)
    if any(one.get("type") == "MMSyncBN" for one in sections(settings.model)) and not dist.is_initialized():
        dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)  # its constructor needs a group
    MessageHub.get_current_instance().update_info_dict({"epoch": 0, "iter": 0})  # TOOD and YOLOX read these
    logging.disable(logging.WARNING)  # or it lists every weight
    init_default_scope(settings.default_scope)
    torch.manual_seed(0)
    model = revert_sync_batchnorm(MODELS.build(settings.model))
    model.init_weights()
    return model


def train_once(model, batch):
    """Return the losses and the gradients."""
    model.train()
    losses = model._run_forward(model.data_preprocessor(batch, True), mode="loss")
    total, losses = model.parse_losses(losses)
    total.backward()
    gradients = {name: one.grad for name, one in model.named_parameters() if one.grad is not None}
    assert total.isfinite(), "the loss is not finite"
    assert torch.nn.utils.clip_grad_norm_(model.parameters(), 10).isfinite(), "the gradient is not finite"
    torch.optim.SGD(model.parameters(), 1e-4).step()
    return losses, gradients


def learn(model, make_batch, steps, rate=1e-3):
    optimiser = OptimWrapper(torch.optim.AdamW(model.parameters(), rate), clip_grad={"max_norm": 10})
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser.optimizer, rate, steps, pct_start=0.1)
    for _ in range(steps):
        model.train_step(make_batch(), optimiser)
        schedule.step()


def predict(model, batch):
    for layer in model.modules():  # running statistics are far off for random weights or one small sample
        if hasattr(layer, "running_mean") and type(layer).__module__ != "mmcv.ops.sync_bn":  # MMSyncBN needs them
            layer.running_mean = layer.running_var = None
    model.eval()
    with torch.no_grad():
        return model.test_step(batch)[0]
