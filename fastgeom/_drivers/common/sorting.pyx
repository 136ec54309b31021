"""A stable radix sort that reads only the bits in which the keys differ."""

from libc.string cimport memcpy

from fastgeom._drivers.common.team cimport is_interrupted


cdef enum:
    FEW = 40  # sorted by insertion
    SOME = 2048  # sorted roughly, and then by insertion
    DIGIT_BITS = 11  # the counts fit in the first-level cache
    IN_CACHE = 1 << 16  # items


cdef void insertion_sort(Keyed* items, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i, j
    cdef Keyed item
    for i in range(1, count):
        item, j = items[i], i
        while j and items[j - 1].key > item.key:
            items[j] = items[j - 1]
            j -= 1
        items[j] = item


cdef Py_ssize_t sort_roughly(const Keyed* items, Keyed* target, Py_ssize_t count) noexcept nogil:
    cdef int32_t places[1 << DIGIT_BITS]
    cdef int32_t position = 0, fullest = 0, size
    cdef uint64_t min_key = items[0].key, max_key = min_key
    cdef Py_ssize_t i, part
    for i in range(count):
        min_key, max_key = min(min_key, items[i].key), max(max_key, items[i].key)
    cdef int shift = max(bit_length(max_key - min_key) - min(bit_length(count), <int>DIGIT_BITS), 0)
    cdef Py_ssize_t parts = (max_key - min_key >> shift) + 1
    memset(places, 0, parts * sizeof(int32_t))
    for i in range(count):
        places[items[i].key - min_key >> shift] += 1
    for part in range(parts):
        size, places[part] = places[part], position
        position, fullest = position + size, max(fullest, size)
    for i in range(count):
        part = items[i].key - min_key >> shift
        position = places[part]
        target[position], places[part] = items[i], position + 1
    return fullest


cdef bint split(
    const Keyed* items, Keyed* target, Py_ssize_t count, int shift, int bits, int64_t* ends, Worker* worker
) noexcept nogil:
    """A counting sort that looks for Ctrl-C as it goes, and returns False after one."""
    cdef Py_ssize_t start = 0
    find_starts(items, count, shift, bits, ends)
    while start < count and not is_interrupted(worker, IN_CACHE):
        scatter(items + start, target, min(count - start, <Py_ssize_t>IN_CACHE), shift, bits, ends)
        start += IN_CACHE
    return start >= count


cdef Keyed* sort_into_either(Keyed* items, Keyed* spare, Py_ssize_t count, Worker* worker) noexcept nogil:
    """Return whichever of the two arrays ends up holding the sorted items."""
    cdef int64_t ends[1 << DIGIT_BITS]
    cdef uint64_t differences = 0
    cdef Py_ssize_t i, start = 0
    if count <= FEW:
        insertion_sort(items, count)
        return items
    if count <= SOME and sort_roughly(items, spare, count) <= FEW:
        insertion_sort(spare, count)
        return spare
    for i in range(count):
        differences |= items[i].key ^ items[0].key
    if not differences:
        return items
    cdef int high = bit_length(differences), low = bit_length(differences & (~differences + 1)) - 1, bits
    if count > IN_CACHE:  # split by the top bits first, so that each part is sorted in the cache
        bits = min(high - low, 8)
        if not split(items, spare, count, high - bits, bits, ends, worker):
            return items
        for i in range(1 << bits):
            if is_interrupted(worker, ends[i] - start):
                return items
            sort_by_key(spare + start, items + start, ends[i] - start, worker)
            start = ends[i]
        return spare
    bits = min(bit_length(count) - 1, <int>DIGIT_BITS)
    cdef int passes = (high - low + bits - 1) // bits
    bits = (high - low + passes - 1) // passes
    while low < high:
        counting_sort(items, spare, count, low, bits, &ends[0])
        items, spare = spare, items
        low += bits
    return items


cdef void sort_by_key(Keyed* items, Keyed* spare, Py_ssize_t count, Worker* worker) noexcept nogil:
    if sort_into_either(items, spare, count, worker) != items:
        memcpy(items, spare, count * sizeof(Keyed))
