# Register shuffles and streaming stores. shuffle.h describes them.

from libc.stddef cimport ptrdiff_t


cdef extern from "simd/shuffle.h" nogil:
    enum: PARTS, REGROUP_BYTES

    ctypedef void (*Regroup)(const char* source, char* target, const ptrdiff_t* planes) noexcept nogil

    Regroup find_regroup(size_t size, size_t plane_count, bint packing)
    void transpose_squares[T](
        const T* source, const ptrdiff_t* rows, ptrdiff_t second, char* target, const ptrdiff_t* columns
    )
    void transpose_triples(const char* source, const ptrdiff_t* rows, char* target, const ptrdiff_t* columns)
    void stream_line(char* target, const char* source)
    void finish_streaming()
