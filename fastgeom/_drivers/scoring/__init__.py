"""Matching detections to labels, and average precision."""
