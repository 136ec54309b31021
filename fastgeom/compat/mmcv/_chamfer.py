"""The distance from each point of a small set to the nearest of another."""

from torch import Tensor

from fastgeom.compat.mmcv._arguments import check_floats
from fastgeom.torch._clouds.nearest import nearest_in_plane
from fastgeom.torch._features.backend import working_dtype


def chamfer_distance(xyz1: Tensor, xyz2: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """For (B, N, 2) and (B, M, 2) points, give each one's **squared** distance to the nearest in the other set.

    The results are the (B, N) and (B, M) distances, and then the int32 indices of those nearest points. The lowest
    index wins a tie.
    """
    check_floats("xyz1", xyz1, "b", "n", 2)
    check_floats("xyz2", xyz2, xyz1.shape[0], "m", 2)
    first, second = (one.to(working_dtype(xyz1, xyz2)) for one in (xyz1, xyz2))
    (distances1, nearest1), (distances2, nearest2) = nearest_in_plane(first, second), nearest_in_plane(second, first)
    return distances1.to(xyz1.dtype), distances2.to(xyz2.dtype), nearest1.int(), nearest2.int()
