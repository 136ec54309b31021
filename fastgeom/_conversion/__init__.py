"""Box formats, and the conversions between them."""
