# One face for the three kinds of shape, so that each loop over shapes is written once.

# A vector's worth of prepared shapes.
ctypedef fused Shape:
    Rectangle
    Prism
    Quadrilateral


cdef inline void prepare(Shape* shape, Rows rows) noexcept nogil:
    if Shape is Rectangle:
        prepare_rectangle(shape, &rows)
    elif Shape is Prism:
        prepare_prism(shape, &rows)
    else:
        prepare_quadrilateral(shape, &rows)


cdef inline Bounds bounds_of(Shape* shape) noexcept nogil:
    if Shape is Rectangle:
        return rectangle_bounds(shape)
    elif Shape is Prism:
        return rectangle_bounds(&shape.footprint)
    else:
        return shape.bounds


cdef inline vec raw_area(Shape* a, Shape* b) noexcept nogil:
    if Shape is Rectangle:
        return rectangle_overlap(a, b)
    elif Shape is Prism:
        return rectangle_overlap(&a.footprint, &b.footprint)
    else:
        return quadrilateral_overlap(a, b)


cdef inline vec finish(Shape* a, Shape* b, vec area, Mode mode) noexcept nogil:
    """The result for two shapes whose `raw_area` is given."""
    if Shape is Prism:
        area = snap_area(
            area, a.footprint.area, b.footprint.area, a.footprint.diameter * b.footprint.diameter
        )
        return measure(
            area * height_overlap(a, b), a.footprint.area * a.height, b.footprint.area * b.height, mode
        )
    else:
        return measure(snap_area(area, a.area, b.area, a.diameter * b.diameter), a.area, b.area, mode)


cdef inline void spread_lane(void* out, const void* fields, size_t size, int lane) noexcept nogil:
    """Copy a struct of vectors, with one lane's value in every lane."""
    cdef size_t field
    for field in range(size // sizeof(vec)):
        (<vec*>out)[field] = splat((<const double*>fields)[field * LANES + lane])
