"""The enums of enums.pxd, for Python."""
