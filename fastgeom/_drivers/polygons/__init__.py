"""Preparing polygons, and their gradients and convex hulls."""
