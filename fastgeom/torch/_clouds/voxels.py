"""The cells of points, and the features of each cell's points."""

import torch
from torch import Tensor

from fastgeom.torch._features.sampler import reduce_runs, working_dtype
from fastgeom.torch._ops.voxelize import cell_counts


def cells_of_points(places: Tensor, size: list[float], bounds: list[float]) -> Tensor:
    """Return each point's cell as z, y, x, or -1s."""
    settings = torch.tensor([bounds[:3], size], dtype=torch.float32).to(places.device)
    counts = torch.from_numpy(cell_counts(size, bounds)).float().to(places.device)
    cells = ((places.to(working_dtype(places)) - settings[0]) / settings[1]).floor()
    return torch.where(((cells >= 0) & (cells < counts)).all(1, keepdim=True), cells, -1).int().flip(1)


def reduce_by_voxel(feats: Tensor, voxel: Tensor, counts: Tensor, reduce_type: str) -> Tensor:
    # The points with no voxel sort first, and make a run of their own.
    starts = torch.cat([counts.new_zeros(1), counts.cumsum(0) - counts + (voxel < 0).sum()])
    return reduce_runs(feats, voxel.argsort(stable=True), starts, reduce_type)[1:]
