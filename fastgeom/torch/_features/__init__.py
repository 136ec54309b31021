"""What the operators on features share: their two back ends, and the sampler."""
