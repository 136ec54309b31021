"""Sampling of feature maps. fastgeom works out where, and PyTorch's own operators move the features."""

from fastgeom.torch._features import pooling

__all__ = ["pooling"]
