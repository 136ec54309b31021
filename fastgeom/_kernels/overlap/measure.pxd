# From an intersection to IoU, IoF, IoS or GIoU. "Content" means area in 2D, and volume in 3D.

from libc.float cimport DBL_MIN

from fastgeom._kernels.enums cimport Measure
from fastgeom._kernels.shapes.shape cimport Shape, content, enclosing_content, intersect
from fastgeom._kernels.simd.vector cimport *


cdef inline vec whole_of(vec shared, vec content_a, vec content_b, Measure measure) noexcept nogil:
    """What IoU, IoF or IoS divides by."""
    if measure == Measure.IOU:
        return (content_a + content_b) - shared
    return content_a if measure == Measure.IOF else minimum(content_a, content_b)


cdef inline vec overlap_ratio(vec shared, vec content_a, vec content_b, Measure measure) noexcept nogil:
    return shared / maximum(whole_of(shared, content_a, content_b, measure), splat(DBL_MIN))


cdef inline vec generalised_iou(vec shared, vec content_a, vec content_b, vec enclosing) noexcept nogil:
    cdef vec whole = whole_of(shared, content_a, content_b, Measure.IOU)
    cdef vec value = shared / whole - (splat(1) - whole / maximum(enclosing, whole))
    return choose(below(splat(0), minimum(content_a, content_b)), value, splat(-1))


cdef inline void measure_batch(Shape** a, Shape** b, Py_ssize_t count, Measure measure, vec* values) noexcept nogil:
    """Measure the overlap of a[i] and b[i], for up to BATCH vectors. Every form of call ends here."""
    cdef Py_ssize_t i
    intersect(a, b, count, values)
    if measure == Measure.IOU:  # the usual case gets a loop with no branch in it
        for i in range(count):
            values[i] = overlap_ratio(values[i], content(a[i]), content(b[i]), Measure.IOU)
    elif measure == Measure.GIOU:
        for i in range(count):
            values[i] = generalised_iou(values[i], content(a[i]), content(b[i]), enclosing_content(a[i], b[i]))
    elif measure != Measure.INTERSECTION:
        for i in range(count):
            values[i] = overlap_ratio(values[i], content(a[i]), content(b[i]), measure)
