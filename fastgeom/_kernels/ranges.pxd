# A run of consecutive indices, for the kernels and the drivers of any topic.

cdef struct Range:
    Py_ssize_t start, stop
