# The threshold of NMS: one for all rows, or one for each.

cimport numpy as cnp


cdef struct Thresholds:
    const double* by_row  # NULL where all have the common one
    double common


cdef inline Thresholds thresholds_of(threshold) except *:
    """From one float, or a contiguous float64 array with one for each row."""
    if cnp.PyArray_Check(threshold):
        return Thresholds(<double*>cnp.PyArray_DATA(threshold), 0)
    return Thresholds(NULL, threshold)


cdef inline double threshold_at(Thresholds thresholds, Py_ssize_t row) noexcept nogil:
    return thresholds.by_row[row] if thresholds.by_row else thresholds.common
