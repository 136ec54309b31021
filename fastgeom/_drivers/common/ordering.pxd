from libc.stdint cimport int64_t, uint64_t

from fastgeom._drivers.common.sorting cimport Keyed
from fastgeom._drivers.common.team cimport Team


cdef enum:
    PASS_TASK = 4096  # items, in a task that does a few steps for each
    MAX_PART_BITS = 11

# Part p holds the items whose `key - min_key >> shift` is p.
cdef struct Parts:
    uint64_t min_key
    int shift
    Py_ssize_t count
    int64_t* starts  # of each, and the end of the last


# Copy Keyed or SmallKeyed items into their parts, in their order, and set the parts' starts. Return the object that
# owns those: on the stack, they would overflow a small one in a deep recursion.
cdef object split_on_team(const void* items, void* target, bint are_small, Py_ssize_t count, Parts* parts, Team team)

# The first part that starts at or after a place.
cdef Py_ssize_t part_from(const Parts* parts, Py_ssize_t place) noexcept nogil

# A stable sort. Return whichever of the two arrays ends up holding the sorted items.
cdef Keyed* sort_on_team(Keyed* items, Keyed* spare, Py_ssize_t count, Team team) except? NULL


cdef inline Py_ssize_t longest_for_one(Py_ssize_t count, Team team) noexcept:
    """How many of `count` items one task may sort. More would leave threads idle, or Ctrl-C unheard."""
    return count if team.size == 1 else max(min(count // (2 * team.size), 1 << 17), <Py_ssize_t>PASS_TASK)
