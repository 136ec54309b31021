"""The manual's lines for the top of a script. The tests put this file in front of mmrotate's own scripts too."""

import torch

import fastgeom

fastgeom.compat.install()

# Only with no GPU, as mmrotate 0.3.4 asks for CUDA itself:
from mmdet.core.anchor import AnchorGenerator, MlvlPointGenerator  # noqa: E402

AnchorGenerator.grid_priors.__defaults__ = (torch.float32, "cpu")
MlvlPointGenerator.valid_flags.__defaults__ = ("cpu",)
torch.Tensor.cuda = torch.nn.Module.cuda = lambda self, *_, **__: self
