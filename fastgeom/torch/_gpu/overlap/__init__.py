"""The overlap of many pairs."""
