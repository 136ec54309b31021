# Only other drivers use this module, through index.pxd.
