from libc.stddef cimport ptrdiff_t


cdef extern from "shuffle.h" nogil:
    enum: PARTS, REGROUP_BYTES

    ctypedef void (*Regroup)(const char* source, char* target, const ptrdiff_t* planes) noexcept nogil

    Regroup find_regroup(size_t size, size_t ways, bint packing)
    void flip_squares[T](
        const T* source, const ptrdiff_t* rows, ptrdiff_t second, char* target, const ptrdiff_t* columns
    )
    void prefetch(const char* address)
    void stream_line(char* target, const char* source)
    void finish_streaming()
