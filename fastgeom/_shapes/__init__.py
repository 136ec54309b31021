"""Reading shapes of any kind. Polygons are prepared here, on threads, so this lies above the runtime."""
