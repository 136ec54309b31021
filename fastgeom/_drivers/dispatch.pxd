from fastgeom._kernels.table cimport Table


cdef const Table* kernels() noexcept nogil
