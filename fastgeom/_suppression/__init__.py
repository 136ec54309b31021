"""Thinning out detections: NMS, Soft-NMS and merging."""
