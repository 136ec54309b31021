from fastgeom._kernels.table cimport Kernels


cdef const Kernels* kernels() noexcept nogil
