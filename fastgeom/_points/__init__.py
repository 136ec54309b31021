"""Points in boxes, and minimum-area rectangles."""
