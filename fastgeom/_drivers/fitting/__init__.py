"""The drivers of minimum-area rectangles, box fusion and tile merging."""
