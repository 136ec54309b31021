# What the fitting drivers and kernels share.

from libc.stdint cimport int64_t

from fastgeom._kernels.shapes.table cimport Shapes


cdef enum:
    SMALL_SET = 12  # points; with more, finding their convex hull first is faster

cdef struct Vector2:
    double x, y

cdef struct FittingKernels:
    # For each set of 1 to SMALL_SET consecutive points, the direction of a side of its minimum-area rectangle.
    void (*side_directions)(
        Shapes points, const int64_t* starts, const int64_t* sizes, Py_ssize_t count, Vector2* out
    ) noexcept nogil
