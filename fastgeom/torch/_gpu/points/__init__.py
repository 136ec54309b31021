"""Points in boxes."""
