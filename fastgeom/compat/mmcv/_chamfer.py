"""Chamfer distance between small sets of 2D points."""

from torch import Tensor

from fastgeom.compat.mmcv._arguments import check_floats
from fastgeom.torch._clouds.nearest import nearest_in_plane
from fastgeom.torch._features.backend import working_dtype


def chamfer_distance(xyz1: Tensor, xyz2: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Compute the **squared** distance from each 2D point to its nearest neighbour in the other set.

    Parameters
    ----------
    xyz1, xyz2 : Tensor, shapes (B, N, 2) and (B, M, 2)

    Returns
    -------
    dist1, dist2 : Tensor, shapes (B, N) and (B, M)
        The squared distances from ``xyz1`` to ``xyz2``, and from ``xyz2`` to ``xyz1``.
    idx1, idx2 : Tensor of int32, shapes (B, N) and (B, M)
        The indices of those neighbours. Ties go to the lowest index.
    """
    check_floats("xyz1", xyz1, "b", "n", 2)
    check_floats("xyz2", xyz2, xyz1.shape[0], "m", 2)
    first, second = (one.to(working_dtype(xyz1, xyz2)) for one in (xyz1, xyz2))
    (distances1, nearest1), (distances2, nearest2) = nearest_in_plane(first, second), nearest_in_plane(second, first)
    return distances1.to(xyz1.dtype), distances2.to(xyz2.dtype), nearest1.int(), nearest2.int()
