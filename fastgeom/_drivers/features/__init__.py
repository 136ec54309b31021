"""The drivers of RoI pooling and of the sampler."""
