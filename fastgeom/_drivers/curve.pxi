# Ordering shapes along a Hilbert curve through their centres.

cdef enum:
    PILE = 24  # more shapes than this in one cell of the curve get a finer curve of their own
    LONG_PASS = 1 << 16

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


cdef inline uint32_t curve_key(uint32_t x, uint32_t y, int bits) noexcept nogil:
    """The place on the curve of a cell, from the top bits of two 16-bit coordinates."""
    cdef uint32_t key = 0
    cdef int step, entry = 0, steps = (bits + 3) // 4
    for step in range(steps):
        entry = CURVE[entry & 3][(x >> 12 - 4 * step & 15) << 4 | y >> 12 - 4 * step & 15]
        key = key << 8 | entry >> 2
    return key >> 2 * (4 * steps - bits)


cdef inline double centre(Shapes shapes, Py_ssize_t row, int axis) noexcept nogil:
    if shapes.layout == QUADRI:  # twice the middle of a diagonal will do
        return number_at(shapes, row, axis) + number_at(shapes, row, axis + 4)
    return number_at(shapes, row, axis)


cdef void order_along_curve(
    Shapes shapes, int32_t* rows, Py_ssize_t count, uint32_t* keys, int32_t* spare, int32_t* ends, Worker* worker
) noexcept nogil:
    """Sort rows by one counting pass, with three arrays as long as them for scratch.

    An outlier squeezes the rest into one cell, which costs one more pass.
    """
    cdef double left = INFINITY, bottom = INFINITY, right = -INFINITY, top = -INFINITY, x, y
    cdef Py_ssize_t i
    cdef int32_t start = 0, length
    if count <= PILE:
        return
    for i in range(count):
        x, y = centre(shapes, rows[i], 0), centre(shapes, rows[i], 1)
        left, right, bottom, top = min(left, x), max(right, x), min(bottom, y), max(top, y)
    if max(right - left, top - bottom) < 1e-290 or count > LONG_PASS and is_interrupted(worker):
        return
    cdef double scale = 65535 / max(right - left, top - bottom)
    cdef int bits = (bit_length(count) - 1) // 2  # one to four shapes to a cell
    cdef Py_ssize_t cells = 1 << 2 * bits
    for i in range(count):
        x, y = centre(shapes, rows[i], 0), centre(shapes, rows[i], 1)
        keys[i] = curve_key(<uint32_t>((x - left) * scale), <uint32_t>((y - bottom) * scale), bits)
    if count > LONG_PASS and is_interrupted(worker):
        return
    memset(ends, 0, cells * sizeof(int32_t))
    for i in range(count):
        ends[keys[i]] += 1
    cdef int32_t fullest = 0
    for i in range(cells):
        fullest = max(fullest, ends[i])
        ends[i], start = start, start + ends[i]
    for i in range(count):  # apart from the scatter, so that neither waits on the other's cache misses
        start = ends[keys[i]]
        ends[keys[i]] = start + 1
        keys[i] = start
    if count > LONG_PASS and is_interrupted(worker):
        return
    memcpy(spare, rows, count * sizeof(int32_t))
    for i in range(count):
        rows[keys[i]] = spare[i]
    if fullest <= PILE:
        return

    start = 0
    for i in range(cells):  # the finer curves need `ends`, so each cell's length moves to where the cell starts
        if ends[i] > start:
            keys[start], start = ends[i] - start, ends[i]
    start = 0
    while start < count:
        length = keys[start]
        if length > PILE and not is_interrupted(worker):
            order_along_curve(shapes, rows + start, length, keys + start, spare, ends, worker)
        start += length
