"""Point-cloud operators. Operators turn coordinates into indices, and the features stay on their device."""
