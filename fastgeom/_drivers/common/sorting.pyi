# Only other drivers use this module, through sorting.pxd.
