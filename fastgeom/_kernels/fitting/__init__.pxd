# Fitting a rectangle round some points.
