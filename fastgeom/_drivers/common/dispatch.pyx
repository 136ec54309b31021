"""The kernels in use. Every driver calls them through `kernels()`."""

from cpython.pycapsule cimport PyCapsule_GetPointer


cdef const Kernels* selected = NULL


def select(table):
    global selected
    selected = <const Kernels*>PyCapsule_GetPointer(table, NULL)


cdef const Kernels* kernels() noexcept nogil:
    return selected
