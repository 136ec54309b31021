"""Triton kernels for tensors on a GPU. Importing any module here imports Triton.

Each file in the folders has a Cython twin at the same place under ``_kernels/``, which is the reference and explains
the formulas. Where the twin has a vector, here is a block of lanes, one to a GPU thread. ``launch.py`` is the way in.
"""
