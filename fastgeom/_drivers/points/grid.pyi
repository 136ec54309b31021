# Only other drivers use this module, through grid.pxd.
