# The pairs that a call has found on all its threads, against its limit.

from libcpp.atomic cimport atomic


cdef cppclass Tally:
    atomic[Py_ssize_t] total
    Py_ssize_t limit


cdef inline void start_tally(Tally* tally, Py_ssize_t limit) noexcept nogil:
    tally.total.store(0)
    tally.limit = limit


cdef inline bint add_to_tally(Tally* tally, Py_ssize_t count) noexcept nogil:
    """False means that there are now too many."""
    return tally.total.fetch_add(count) + count <= tally.limit


cdef inline bint is_over_limit(Tally* tally) noexcept nogil:
    return tally.total.load() > tally.limit
