"""Work on point clouds. Operators turn coordinates into indices, and the features stay on their device."""
