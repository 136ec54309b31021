# Helpers that do not depend on the instruction set, so that the drivers may use them too.

cdef extern from "compiler.h" nogil:
    ctypedef void flattened_void "FLATTENED_VOID"  # as a return type, it has every call in the function inlined
    void static_assert(bint condition)  # C++'s: a false condition stops the build
    T read_at[T](const char* address)  # aligned or not
    void prefetch(const char* address)
    void prefetch_all(const void* start, size_t size)
    int lowest_bit(unsigned bits)  # the position of the lowest set bit

cdef enum:
    CACHE_LINE = 64  # bytes


cdef inline Py_ssize_t ceil_div(Py_ssize_t count, Py_ssize_t divisor) noexcept nogil:
    return (count + divisor - 1) // divisor
