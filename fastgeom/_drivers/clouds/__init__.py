"""The drivers of voxels, farthest points and neighbours, and their tree."""
