"""Point-cloud operators: voxelization, sampling and neighbour search."""
