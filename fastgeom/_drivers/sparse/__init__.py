"""The drivers of sparse convolution."""
