"""The groupings of Voxel R-CNN, PV-RCNN++ and DSVT."""

from collections.abc import Sequence
from typing import Final

import torch
from torch import Tensor

from fastgeom._inputs.options import integer
from fastgeom.compat.mmcv._arguments import check_floats, check_integers, divisor
from fastgeom.compat.mmcv._neighbours import check_frames
from fastgeom.torch._clouds.vector_pooling import members_of, pool_cells, ranks_in_groups, three_nearest
from fastgeom.torch._clouds.voxel_windows import points_in_windows

_LONGEST_LIST: Final = 1000  # of OpenPCDet's kernel, on which the published weights were trained


def voxel_query(
    max_range: Sequence[int],
    radius: float,
    nsample: int,
    xyz: Tensor,
    new_xyz: Tensor,
    new_coords: Tensor,
    point_indices: Tensor,
) -> tuple[Tensor, Tensor]:
    check_floats("xyz", xyz, "n", 3)
    check_floats("new_xyz", new_xyz, "m", 3)
    check_integers("new_coords", new_coords, len(new_xyz), 4)
    check_integers("point_indices", point_indices, "b", "z", "y", "x")
    options = max_range, radius, integer("nsample", nsample, 1)
    found = points_in_windows(xyz.detach(), new_xyz.detach(), new_coords, point_indices, *options)
    return found.clamp(min=0), found[:, 0] < 0


def three_nn_for_vector_pool(
    support_xyz: Tensor,
    xyz_batch_cnt: Tensor,
    new_xyz: Tensor,
    new_xyz_grid_centers: Tensor,
    new_xyz_batch_cnt: Tensor,
    max_neighbour_distance: float,
    nsample: int,
    neighbor_type: int,
    avg_length_of_neighbor_idxs: int,
    num_total_grids: int,
    neighbor_distance_multiplier: float,
) -> tuple[Tensor, Tensor, Tensor]:
    check_frames(("support_xyz", support_xyz), ("new_xyz", new_xyz), xyz_batch_cnt, new_xyz_batch_cnt)
    check_floats("new_xyz_grid_centers", new_xyz_grid_centers, len(new_xyz), num_total_grids, 3)
    points, reach = support_xyz.detach(), max_neighbour_distance * neighbor_distance_multiplier
    members = members_of(points, xyz_batch_cnt, new_xyz.detach(), new_xyz_batch_cnt, reach, neighbor_type == 1)
    members = members.where(members.ranks() < (min(nsample, _LONGEST_LIST) if nsample > 0 else _LONGEST_LIST))
    mean_length = torch.tensor(-(-len(members.points) // max(len(new_xyz), 1)))
    return *three_nearest(points, new_xyz_grid_centers.detach(), members), mean_length


def vector_pool(
    support_xyz: Tensor,
    xyz_batch_cnt: Tensor,
    support_features: Tensor,
    new_xyz: Tensor,
    new_xyz_batch_cnt: Tensor,
    num_grid_x: int,
    num_grid_y: int,
    num_grid_z: int,
    max_neighbour_distance: float,
    num_c_out_each_grid: int,
    use_xyz: bool,
    num_mean_points_per_grid: int = 100,
    nsample: int = -1,
    neighbor_type: int = 0,
    pooling_type: int = 0,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Run PV-RCNN++'s vector pooling. Extra channel groups are summed for a mean; a first point uses the last."""
    check_frames(("support_xyz", support_xyz), ("new_xyz", new_xyz), xyz_batch_cnt, new_xyz_batch_cnt)
    check_floats("support_features", support_features, len(support_xyz), "c")
    width = divisor("num_c_out_each_grid", num_c_out_each_grid, support_features.shape[1])
    points, centres, takes_first = (
        support_xyz.detach(),
        new_xyz.detach(),
        integer("pooling_type", pooling_type, 0, 1) == 1,
    )
    runs = support_features.unflatten(1, (support_features.shape[1] // width, width))
    members = members_of(points, xyz_batch_cnt, centres, new_xyz_batch_cnt, max_neighbour_distance, neighbor_type == 1)
    options = (num_grid_x, num_grid_y, num_grid_z), max_neighbour_distance, takes_first, nsample
    features, offsets, counts = pool_cells(
        points, runs[:, -1] if takes_first else runs.sum(1), centres, members, *options
    )
    mean_count = -(-counts.sum().view(1).cpu() // max(len(centres), 1))
    return features, offsets * bool(use_xyz), mean_count.int(), counts


def ingroup_inds(group_inds: Tensor, out_inds: Tensor) -> None:
    """Number the members of each group. OpenPCDet's order varies from run to run; this is that of the input."""
    out_inds.copy_(ranks_in_groups(group_inds))
