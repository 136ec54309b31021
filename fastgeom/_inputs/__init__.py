"""Conversion and validation of the public functions' arguments."""
