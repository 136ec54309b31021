"""Point clouds on their own: voxels, samples and neighbours."""
