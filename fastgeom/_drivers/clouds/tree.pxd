cimport cython
from libcpp.vector cimport vector

from fastgeom._drivers.clouds.frames cimport Frames
from fastgeom._kernels.clouds.table cimport CloudTree


@cython.final
cdef class Forest:
    cdef Frames frames
    cdef vector[CloudTree] trees
    cdef Py_ssize_t leaves, branches  # the room that each tree has
    cdef object points, memory
