"""Sampling of feature maps. fastgeom works out where, and PyTorch's own operators move the features."""
