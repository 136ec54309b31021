"""NMS, Soft-NMS and box fusion."""
