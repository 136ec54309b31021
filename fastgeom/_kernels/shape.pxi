# One face for the three kinds of shape, so that each loop over shapes is written once.

cdef enum:
    BATCH = 8  # set on the crowded and aligned benchmarks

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
        return rectangle_bounds(shape, shape.size.area)
    elif Shape is Prism:
        return rectangle_bounds(&shape.footprint, shape.volume)
    else:
        return shape.bounds


cdef inline vec content(Shape* shape) noexcept nogil:
    if Shape is Prism:
        return shape.volume
    else:
        return shape.size.area


cdef inline vec enclosing(Shape* a, Shape* b) noexcept nogil:
    if Shape is Prism:
        return hull_area(&a.footprint, &b.footprint) * joint_height(a, b)
    else:
        return hull_area(<Rectangle*>a, <Rectangle*>b)


cdef inline void overlap_batch(Shape** a, Shape** b, Py_ssize_t count, Mode mode, vec* results) noexcept nogil:
    """Up to BATCH vectors of pairs, a stage at a time: short loops let the processor overlap their rounds."""
    cdef Placed placed[BATCH]
    cdef Gap gaps[BATCH][16]
    cdef vec heights[BATCH]
    cdef vec shared
    cdef Py_ssize_t i
    cdef int edge
    if Shape is Quadrilateral:
        for i in range(count):
            for edge in range(4):
                compare_edges(&gaps[i][4 * edge], a[i], edge, b[i])
        for i in range(count):
            results[i] = quadrilateral_overlap(gaps[i]) & meet(&a[i].bounds, &b[i].bounds)
    else:
        for i in range(count):
            # A prism starts with its footprint.
            place_rectangles(&placed[i], <Rectangle*>a[i], <Rectangle*>b[i])
        for i in range(count):
            results[i] = rectangle_overlap(&placed[i])
    if Shape is Prism:
        for i in range(count):
            heights[i] = height_overlap(a[i], b[i])
    for i in range(count):
        if Shape is Prism:
            shared = snap_area(results[i], &a[i].footprint.size, &b[i].footprint.size) * heights[i]
        else:
            shared = snap_area(results[i], &a[i].size, &b[i].size)
        results[i] = measure(shared, content(a[i]), content(b[i]), mode)
    if Shape is not Quadrilateral:
        for i in range(count if mode == GIOU else 0):
            results[i] = generalised_iou(results[i], content(a[i]), content(b[i]), enclosing(a[i], b[i]))


cdef inline void spread_lane(void* out, const void* fields, size_t size, int lane) noexcept nogil:
    """Copy a struct of vectors, with one lane's value in every lane."""
    cdef size_t field
    for field in range(size // sizeof(vec)):
        (<vec*>out)[field] = splat((<const double*>fields)[field * LANES + lane])
