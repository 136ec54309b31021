"""The derivatives of the overlap."""
