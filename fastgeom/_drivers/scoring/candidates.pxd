from libc.stdint cimport int64_t
from libcpp.vector cimport vector

from fastgeom._drivers.common.buffers cimport Buffer


cdef struct Candidate:
    double overlap
    int64_t column

cdef struct CandidateList:
    const Candidate* items  # in no order
    Py_ssize_t count

# The rows in the order in which they choose, which is by group.
cdef struct Turns:
    const int64_t* rows
    const int64_t* groups
    Py_ssize_t count, max_per_group

# Each block of 2**block_bits turns has its own buffer.
cdef struct Lists:
    Buffer[Candidate]* blocks
    int64_t* ends  # of each turn's candidates, within its block
    int block_bits

cdef class Candidates:
    cdef Turns turns
    cdef Lists lists
    cdef vector[Buffer[Candidate]] blocks
    cdef object arrays
    cdef readonly bint are_too_many


cdef inline bint is_cut(const Turns* turns, Py_ssize_t turn) noexcept nogil:
    return turn >= turns.max_per_group and turns.groups[turn - turns.max_per_group] == turns.groups[turn]


cdef inline CandidateList candidates_of(const Lists* lists, Py_ssize_t turn) noexcept nogil:
    cdef Py_ssize_t block = turn >> lists.block_bits
    cdef Py_ssize_t start = lists.ends[turn - 1] if turn > block << lists.block_bits else 0
    return CandidateList(lists.blocks[block].data + start, lists.ends[turn] - start)
