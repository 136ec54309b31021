# Point clouds: voxels, farthest points and neighbours.
