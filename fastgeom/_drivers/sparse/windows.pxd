# Sites on a grid, and the kernel that slides over them.
#
# A site is a row of int32: its frame, and then its place along each axis. A line is the cells that differ only along
# the last axis. A site's key counts the cells before it, so keys sort as the rows do.

cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t

from fastgeom._drivers.common.arguments cimport data_of


cdef struct Axis:
    int64_t size  # of the grid that the sites lead to
    int64_t kernel, stride, padding, dilation

cdef struct Walk:
    const Axis* axes
    Py_ssize_t axis_count, taps, count
    const int32_t* sites
    const int64_t* order  # the rows by key; NULL if they come so
    bint is_from_input  # the sites are a convolution's inputs, and lead to its outputs


cdef inline Walk walk_of(cnp.ndarray sites, cnp.ndarray order, cnp.ndarray window, bint is_from_input) noexcept:
    """The window is int64, with an Axis in each row."""
    cdef Walk walk = Walk(
        <Axis*>data_of(window), window.shape[0], 1, sites.shape[0], <int32_t*>data_of(sites), <int64_t*>data_of(order),
        is_from_input,
    )
    cdef Py_ssize_t axis
    for axis in range(walk.axis_count):
        walk.taps *= walk.axes[axis].kernel
    return walk


cdef inline Py_ssize_t row_at(const Walk* walk, Py_ssize_t position) noexcept nogil:
    return walk.order[position] if walk.order else position


cdef inline const int32_t* site_at(const Walk* walk, Py_ssize_t position) noexcept nogil:
    return walk.sites + row_at(walk, position) * (walk.axis_count + 1)


cdef inline Py_ssize_t end_of_line(const Walk* walk, Py_ssize_t position, Py_ssize_t stop) noexcept nogil:
    """Return the first position whose site is on another line, or `stop`."""
    cdef const int32_t* first = site_at(walk, position)
    cdef Py_ssize_t axis
    cdef int32_t differences = 0
    while not differences and position + 1 < stop:
        position += 1
        for axis in range(walk.axis_count):
            differences |= site_at(walk, position)[axis] ^ first[axis]
    return position if differences else stop


cdef inline int64_t place_under(Axis axis, int64_t place, int64_t tap, bint is_from_input) noexcept nogil:
    """Return the place that a tap joins with this one, or -1."""
    cdef int64_t other = place * axis.stride - axis.padding + tap * axis.dilation
    cdef int64_t shifted = place + axis.padding - tap * axis.dilation
    cdef bint is_whole = True
    if is_from_input:
        other = shifted >> (axis.stride - 1) if axis.stride <= 2 else shifted // axis.stride
        is_whole = other * axis.stride == shifted
    return other | <int64_t>(is_whole & (other >= 0) & (other < axis.size)) - 1


cdef inline Py_ssize_t lines_under(const Walk* walk, const int32_t* site, int64_t* lines) noexcept nogil:
    """Number the line that each row of the kernel joins with a site's, or write -1. Return the count of rows."""
    cdef Py_ssize_t count = 1, axis, i, tap
    cdef int64_t line, place
    cdef Axis along
    lines[0] = site[0]
    for axis in range(walk.axis_count - 1):
        along = walk.axes[axis]
        for i in range(count - 1, -1, -1):
            line = lines[i]
            for tap in range(along.kernel):
                place = place_under(along, site[axis + 1], tap, walk.is_from_input)
                lines[i * along.kernel + tap] = (line * along.size + place) | (line | place) >> 63
        count *= along.kernel
    return count
