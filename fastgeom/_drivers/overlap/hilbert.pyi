# Only other drivers use this module, through hilbert.pxd.
