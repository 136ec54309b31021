"""Rectangles round points, and boxes merged from several."""
