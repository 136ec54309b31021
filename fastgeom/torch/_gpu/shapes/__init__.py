"""Preparing shapes, and the area that two share."""
