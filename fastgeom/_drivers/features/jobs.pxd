# What the two drivers share.

from libc.string cimport memcpy

from fastgeom._kernels.compiler cimport ceil_div


cdef inline int unpack(void* job, size_t size, bytes packed) except -1:
    if <size_t>len(packed) != size:
        raise ValueError(f"the job must have {size} bytes, got {len(packed)}")
    memcpy(job, <const char*>packed, size)
    return 0


cdef inline Py_ssize_t channels_per_task(Py_ssize_t channels, Py_ssize_t images, int threads) noexcept:
    """A backward pass gives each thread its own channels of an image. So it needs no atomics, and its sums have the
    same order on any number of threads. The threads share no cache line."""
    return ceil_div(ceil_div(channels, ceil_div(threads, images)), 16) * 16
