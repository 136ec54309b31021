"""The overlap of shapes: as a matrix, pair by pair, as sparse pairs, or with gradients; and their areas."""
