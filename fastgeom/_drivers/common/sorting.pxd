from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memset
from libcpp.algorithm cimport upper_bound

from fastgeom._drivers.common.team cimport Worker


cdef struct Keyed:
    uint64_t key
    int64_t payload

cdef struct SmallKeyed:
    uint32_t key
    int32_t payload

ctypedef fused Item:
    Keyed
    SmallKeyed

ctypedef fused Count:
    int32_t
    int64_t


# A stable sort, with as many spare items for scratch. If the worker is interrupted, the order is left unfinished.
cdef void sort_by_key(Keyed* items, Keyed* spare, Py_ssize_t count, Worker* worker) noexcept nogil

# Copy items into `target`, in the order of about as many even parts of the keys' range. Return the fullest part's size.
cdef Py_ssize_t sort_roughly(const Keyed* items, Keyed* target, Py_ssize_t count) noexcept nogil


cdef inline void find_starts(const Item* source, Py_ssize_t count, int shift, int bits, Count* starts) noexcept nogil:
    cdef uint64_t digit_mask = (<uint64_t>1 << bits) - 1
    cdef Py_ssize_t i
    cdef Count position = 0
    memset(starts, 0, sizeof(Count) << bits)
    for i in range(count):
        starts[source[i].key >> shift & digit_mask] += 1
    for i in range(<Py_ssize_t>1 << bits):
        starts[i], position = position, position + starts[i]


cdef inline void scatter(
    const Item* source, Item* target, Py_ssize_t count, int shift, int bits, Count* places
) noexcept nogil:
    cdef uint64_t digit_mask = (<uint64_t>1 << bits) - 1
    cdef Py_ssize_t i
    cdef Count position
    cdef Item item
    for i in range(count):
        item = source[i]
        position = places[item.key >> shift & digit_mask]
        places[item.key >> shift & digit_mask] = position + 1
        target[position] = item


cdef inline void counting_sort(
    const Item* source, Item* target, Py_ssize_t count, int shift, int bits, Count* ends
) noexcept nogil:
    """Order items stably by one digit of their keys: the `bits` bits from `shift` up.

    `ends` has an entry for each value of the digit, and is left holding where that value's items end.
    """
    find_starts(source, count, shift, bits, ends)
    scatter(source, target, count, shift, bits, ends)


cdef inline int bit_length(uint64_t value) noexcept nogil:
    cdef int length = 0, half = 32, step
    while half:
        step = half * (value >> half != 0)
        value, length, half = value >> step, length + step, half // 2
    return length + <int>value


cdef inline Py_ssize_t run_start(const int64_t* keys, Py_ssize_t count, Py_ssize_t position) noexcept nogil:
    """In sorted keys, return the first place from `position` on at which a run of equal keys starts, or `count`."""
    if position == 0 or position >= count:
        return min(position, count)
    return upper_bound(keys + position, keys + count, keys[position - 1]) - keys
