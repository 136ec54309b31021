"""The drivers of IoU, sparse overlap and NMS, and the spatial index that the last two share."""
