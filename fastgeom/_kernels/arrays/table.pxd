# What the transpose and float16 drivers share with their kernels.

from libc.stddef cimport ptrdiff_t
from libc.stdint cimport uint16_t

from fastgeom._kernels.enums cimport HalfFunction


cdef enum:
    HALF_GROUP = 64  # the float16 kernels take a multiple of this many values
    MAX_PLANES = 16

# A matrix to transpose. Item (r, c) moves from row_offsets[r] + c * column_step in the source to
# column_offsets[c] + r * item_size in the target.
cdef struct Block:
    Py_ssize_t rows, columns, item_size, column_step
    const ptrdiff_t* row_offsets
    const ptrdiff_t* column_offsets

cdef struct HalfBlock:
    const char* x
    const char* y
    const char* z
    char* out
    Py_ssize_t count  # a multiple of HALF_GROUP
    bint streams  # write past the cache; `out` must then be aligned to a cache line
    const uint16_t* table  # for LOOK_UP

ctypedef bint (*RegroupPlanes)(
    const char* source, char* target, const ptrdiff_t* planes, Py_ssize_t plane_count, Py_ssize_t length,
    Py_ssize_t item_size, bint packing,
) noexcept nogil

cdef struct ArrayKernels:
    void (*transpose_block)(const char* source, char* target, const Block* block) noexcept nogil

    # Interleave planes of `length` items, such as colour channels (packing), or de-interleave them. `planes` has the
    # offset of each. If there is no shuffle for this case, nothing is done and the result is False.
    RegroupPlanes regroup_planes

    # The same with streaming stores. It also declines a target whose planes cannot be written in whole cache lines.
    RegroupPlanes stream_planes

    # Copy with streaming stores, which bypass the cache. Other threads may not see the bytes until `end_streams`.
    void (*stream)(const char* source, char* target, Py_ssize_t size) noexcept nogil
    void (*end_streams)() noexcept nogil

    void (*map_halves)(HalfFunction function, HalfBlock block) noexcept nogil
