# One file for each kind of shape: how to prepare it, its bounds, and the area that two of them share.
