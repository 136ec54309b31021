from libc.stdint cimport int32_t

from fastgeom._drivers.common.sorting cimport SmallKeyed
from fastgeom._drivers.common.team cimport Worker
from fastgeom._kernels.shapes.table cimport Shapes


# Each array is as long as the rows to sort.
cdef struct HilbertScratch:
    SmallKeyed* unsorted
    SmallKeyed* by_cell
    int32_t* cell_ends


cdef void hilbert_sort(
    Shapes given, int32_t* rows, Py_ssize_t count, HilbertScratch scratch, Worker* worker, int depth=*
) noexcept nogil
