from libc.stdint cimport int32_t

from fastgeom._drivers.common.sorting cimport SmallKeyed
from fastgeom._drivers.common.team cimport Team, Worker
from fastgeom._kernels.shapes.table cimport Shapes


# Each array is as long as the rows to sort.
cdef struct HilbertScratch:
    SmallKeyed* unsorted
    SmallKeyed* by_cell
    int32_t* cell_ends
    int32_t* shared_cell_ends


cdef void hilbert_sort(
    Shapes given, int32_t* rows, Py_ssize_t count, HilbertScratch scratch, Worker* worker, int depth=*
) noexcept nogil

cdef int hilbert_sort_on_team(
    Shapes given, int32_t* rows, Py_ssize_t count, HilbertScratch scratch, Team team, int depth=*
) except -1


cdef inline HilbertScratch scratch_from(HilbertScratch scratch, Py_ssize_t start) noexcept nogil:
    return HilbertScratch(
        scratch.unsorted + start, scratch.by_cell + start, scratch.cell_ends + start, scratch.shared_cell_ends + start
    )
