# Storing a vector of results as float32 or float64.

from fastgeom._kernels.shapes.table cimport float_size, real
from fastgeom._kernels.simd.vector cimport *


cdef inline void write_lanes(
    char* out, Py_ssize_t step, bint is_float32, vec result, Py_ssize_t count
) noexcept nogil:
    """Store the first min(count, LANES) lanes, `step` bytes apart."""
    cdef double values[LANES]
    cdef Py_ssize_t lane
    if count >= LANES and step == float_size(is_float32):
        if is_float32:
            store(<float*>out, result)
        else:
            store(<double*>out, result)
        return
    store(values, result)
    for lane in range(min(count, <Py_ssize_t>LANES)):
        if is_float32:
            (<float*>(out + lane * step))[0] = <float>values[lane]
        else:
            (<double*>(out + lane * step))[0] = values[lane]


cdef inline void write_run(char* out, bint is_float32, const vec* results, Py_ssize_t count) noexcept nogil:
    """Store `count` consecutive values from consecutive vectors."""
    cdef Py_ssize_t i, whole = count // LANES, size = float_size(is_float32)
    if is_float32:
        for i in range(whole):
            store(<float*>out + i * LANES, results[i])
    else:
        for i in range(whole):
            store(<double*>out + i * LANES, results[i])
    if count % LANES:
        write_lanes(out + whole * LANES * size, size, is_float32, results[whole], count % LANES)


cdef inline void transpose_lanes(real* out, const vec* columns, int width, Py_ssize_t count) noexcept nogil:
    cdef real values[LANES]
    cdef int column, lane
    for column in range(width):
        store(&values[0], columns[column])
        for lane in range(LANES if count >= LANES else count):
            out[lane * width + column] = values[lane]


cdef inline void write_rows(char* out, bint is_float32, const vec* columns, int width, Py_ssize_t count) noexcept nogil:
    """Store the first min(count, LANES) lanes of `width` vectors, each lane as one row."""
    if is_float32 and count >= LANES:  # the usual case, with a constant count
        transpose_lanes(<float*>out, columns, width, LANES)
    elif is_float32:
        transpose_lanes(<float*>out, columns, width, count)
    else:
        transpose_lanes(<double*>out, columns, width, count)
