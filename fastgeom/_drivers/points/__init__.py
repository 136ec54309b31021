"""The driver of points in boxes, and its grid."""
