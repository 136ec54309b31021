# Ordering shapes along a Hilbert curve through their centres.

cdef enum:
    PILE = 24  # more shapes than this in one cell of the curve get a finer curve of their own

# For each orientation of the curve and four bits each of x and y: eight bits of the key, and the next orientation.
cdef uint16_t CURVE[4][256]


cdef void trace_curve() noexcept:
    cdef int start, cell, bit, x, y, key, swapped, flipped
    for start in range(4):
        for cell in range(256):
            swapped, flipped, key = start & 1, start >> 1, 0
            for bit in range(3, -1, -1):
                x, y = (cell >> 4 + bit & 1) ^ flipped, (cell >> bit & 1) ^ flipped
                if swapped:
                    x, y = y, x
                key = key << 2 | x << 1 | x ^ y  # the quadrants run up, across and down
                if y == 0:
                    swapped ^= 1
                    flipped ^= x
            CURVE[start][cell] = key << 2 | flipped << 1 | swapped


trace_curve()


cdef inline uint64_t curve_key(uint32_t x, uint32_t y, int bits) noexcept nogil:
    """The place on the curve of a cell, from the top bits of two 16-bit coordinates."""
    cdef uint64_t key = 0
    cdef int step, entry = 0, steps = (bits + 3) // 4
    for step in range(steps):
        entry = CURVE[entry & 3][(x >> 12 - 4 * step & 15) << 4 | y >> 12 - 4 * step & 15]
        key = key << 8 | entry >> 2
    return key >> 2 * (4 * steps - bits)


cdef inline double centre(Shapes shapes, Py_ssize_t row, int axis) noexcept nogil:
    if shapes.layout == QUADRI:  # twice the middle of a diagonal will do
        return number_at(shapes, row, axis) + number_at(shapes, row, axis + 4)
    return number_at(shapes, row, axis)


cdef inline Py_ssize_t end_of_run(const Keyed* items, Py_ssize_t start, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t stop = start + 1
    while stop < count and items[stop].key == items[start].key:
        stop += 1
    return stop


cdef void order_along_curve(Shapes shapes, Keyed* items, Keyed* spare, Py_ssize_t count) noexcept nogil:
    """Sort items whose payloads are rows. An outlier squeezes the rest into one cell, which costs one more pass."""
    cdef double left = INFINITY, bottom = INFINITY, right = -INFINITY, top = -INFINITY, x, y
    cdef Py_ssize_t i, stop
    if count <= PILE:
        return
    for i in range(count):
        x, y = centre(shapes, items[i].payload, 0), centre(shapes, items[i].payload, 1)
        left, right, bottom, top = min(left, x), max(right, x), min(bottom, y), max(top, y)
    if max(right - left, top - bottom) < 1e-290:
        return
    cdef double scale = 65535 / max(right - left, top - bottom)
    cdef int bits = min(bit_length(count) // 2 + 1, 16)
    for i in range(count):
        x, y = centre(shapes, items[i].payload, 0), centre(shapes, items[i].payload, 1)
        items[i].key = curve_key(<uint32_t>((x - left) * scale), <uint32_t>((y - bottom) * scale), bits)
    sort_by_key(items, spare, count)
    i = 0
    while i + PILE < count:
        if items[i].key == items[i + PILE].key:
            stop = end_of_run(items, i, count)
            order_along_curve(shapes, items + i, spare + i, stop - i)
            i = stop
        else:
            i += 1
