# Polygons of any size. Here a lane holds one edge, and not one shape.
