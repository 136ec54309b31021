# The loops over many shapes: matrices, lists of pairs, and the tree of bounds.
