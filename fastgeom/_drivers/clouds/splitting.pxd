# Cut some points in two at an exact rank, with no branch on any one point.

from libc.math cimport INFINITY
from libcpp.algorithm cimport nth_element

from fastgeom._drivers.common.team cimport Worker, is_interrupted


cdef enum:
    STRETCH = 1 << 16  # points between two looks for Ctrl-C
    SPREAD_SAMPLE = 32
    MAX_ROUNDS = 64  # of a selection; only input that is made to defeat its pivots needs more

cdef struct Point:
    double place[3]
    double row

cdef struct Cut:
    double at
    Py_ssize_t ties  # how many of the points exactly there go into the lower part


cdef inline int widest_axis(const Point* points, Py_ssize_t count, Py_ssize_t step) noexcept nogil:
    """Return -1 if the points that it looks at are all the same."""
    cdef double low[3]
    cdef double high[3]
    cdef double widest = 0
    cdef int axis, best = -1
    cdef Py_ssize_t i = 0
    for axis in range(3):
        low[axis], high[axis] = INFINITY, -INFINITY
    while i < count:
        for axis in range(3):
            low[axis], high[axis] = min(low[axis], points[i].place[axis]), max(high[axis], points[i].place[axis])
        i += step
    for axis in range(3):
        if high[axis] - low[axis] > widest:
            best, widest = axis, high[axis] - low[axis]
    return best


cdef inline double middle_of(double a, double b, double c) noexcept nogil:
    return max(min(a, b), min(max(a, b), c))


cdef inline Cut find_cut(double* keys, Py_ssize_t count, Py_ssize_t rank, Worker* worker) noexcept nogil:
    """Quickselect. There is room for twice as many keys after them."""
    cdef double* lower = keys + count
    cdef double* higher = lower + count
    cdef Py_ssize_t i, start, below, above, rounds = 0
    cdef double pivot, key
    while True:
        pivot = middle_of(keys[count // 4], keys[count // 2], keys[count - 1 - count // 4])
        rounds += 1
        if rounds == MAX_ROUNDS:
            nth_element(keys, keys + rank, keys + count)
            pivot = keys[rank]
        start = below = above = 0
        while start < count:
            for i in range(start, min(start + STRETCH, count)):
                key = lower[below] = higher[above] = keys[i]
                below, above = below + (key < pivot), above + (key > pivot)
            start += STRETCH
            if start < count and is_interrupted(worker, STRETCH):
                return Cut(0, 0)
        if rank < below:
            keys, lower, count = lower, keys, below
        elif rank >= count - above:
            keys, higher, rank, count = higher, keys, rank - (count - above), above
        else:
            return Cut(pivot, rank - below)


cdef inline void split(
    const Point* points, Point* target, Py_ssize_t count, Py_ssize_t lower, Worker* worker
) noexcept nogil:
    """Copy the points, with the `lower` lowest along their widest axis first. Each part keeps its order."""
    cdef int axis = widest_axis(points, count, count // SPREAD_SAMPLE | 1)
    if axis < 0:
        axis = max(widest_axis(points, count, 1), 0)
    cdef double* keys = <double*>target
    cdef Py_ssize_t i, start = 0, low = 0, high = lower
    cdef bint is_tied, is_low
    while start < count and not (start and is_interrupted(worker, STRETCH)):
        for i in range(start, min(start + STRETCH, count)):
            keys[i] = points[i].place[axis]
        start += STRETCH
    if worker.has_raised:
        return
    cdef Cut cut = find_cut(keys, count, lower, worker)
    start = 0
    while start < count and not is_interrupted(worker, min(count, <Py_ssize_t>STRETCH)):
        for i in range(start, min(start + STRETCH, count)):
            is_tied = points[i].place[axis] == cut.at
            is_low = (points[i].place[axis] < cut.at) | (is_tied & (cut.ties > 0))
            target[high + (low - high & -<Py_ssize_t>is_low)] = points[i]
            low, high, cut.ties = low + is_low, high + 1 - is_low, cut.ties - is_tied
        start += STRETCH
