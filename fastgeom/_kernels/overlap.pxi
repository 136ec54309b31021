# The overlap of many shapes: a tile of the matrix, or a list of pairs.

from libc.string cimport memset


cdef inline void write(char* out, Py_ssize_t step, bint is_float32, vec result, Py_ssize_t count) noexcept nogil:
    """Store the first `count` lanes, or all if that is more, `step` bytes apart."""
    cdef double values[LANES]
    cdef Py_ssize_t lane
    if count >= LANES and step == float_size(is_float32):
        if is_float32:
            store(<float*>out, result)
        else:
            store(<double*>out, result)
        return
    store(values, result)
    for lane in range(min(count, <Py_ssize_t>LANES)):
        if is_float32:
            (<float*>(out + lane * step))[0] = <float>values[lane]
        else:
            (<double*>(out + lane * step))[0] = values[lane]


cdef inline Py_ssize_t screen(
    Bounds one, const Bounds* bounds, Py_ssize_t vectors, int32_t* survivors
) noexcept nogil:
    """List the vectors in which any lane meets `one`."""
    cdef Py_ssize_t k, count = 0
    for k in range(vectors):
        survivors[count] = <int32_t>k
        count += lane_bits(meet(&one, &bounds[k])) != 0
    return count


cdef void overlap_tile(
    Shape* held, Shapes lanes, Shapes others, bint lanes_are_first, Mode mode, Results out
) noexcept nogil:
    """Prepare `lanes` in the scratch memory `held`, and pass each of `others` over them."""
    cdef Py_ssize_t vectors = (lanes.count + LANES - 1) // LANES, size = float_size(out.is_float32)
    cdef Py_ssize_t lane_step = out.stride if lanes_are_first else size
    cdef Py_ssize_t other_step = size if lanes_are_first else out.stride
    cdef Bounds* held_bounds = <Bounds*>(held + vectors)
    cdef int32_t survivors[TILE_SHAPES]
    cdef Shape group, one
    cdef Bounds group_bounds, one_bounds
    cdef Py_ssize_t other, i, k, count, done, batch
    cdef char* line
    cdef Shape* survivor[BATCH]
    cdef Shape* always_one[BATCH]
    cdef vec results[BATCH]
    for i in range(BATCH):
        always_one[i] = &one
    # The first argument is always `a`, whichever set is in the lanes.
    cdef Shape** a = &survivor[0] if lanes_are_first else &always_one[0]
    cdef Shape** b = &always_one[0] if lanes_are_first else &survivor[0]

    for k in range(vectors):
        prepare(&held[k], rows_at(&lanes, NULL, k * LANES, lanes.count))
        held_bounds[k] = bounds_of(&held[k])
        survivors[k] = <int32_t>k  # for GIoU, which is not 0 for shapes that are apart
    if lanes_are_first and not out.is_zeroed:
        memset(out.data, 0, lanes.count * out.stride)

    for other in range(others.count):
        if other % LANES == 0:
            prepare(&group, rows_at(&others, NULL, other, others.count))
            group_bounds = bounds_of(&group)
        spread_lane(&one_bounds, &group_bounds, sizeof(Bounds), other % LANES)
        count = vectors if mode == GIOU else screen(one_bounds, held_bounds, vectors, survivors)
        line = out.data + other * other_step
        if count < vectors and not lanes_are_first and not out.is_zeroed:
            memset(line, 0, lanes.count * size)
        if count == 0:
            continue
        spread_lane(&one, &group, sizeof(Shape), other % LANES)
        done = 0
        while done < count:
            batch = min(count - done, <Py_ssize_t>BATCH)
            for i in range(batch):
                survivor[i] = held + survivors[done + i]
            overlap_batch(a, b, batch, mode, results)
            for i in range(batch):
                k = survivors[done + i] * LANES
                write(line + k * lane_step, lane_step, out.is_float32, results[i], lanes.count - k)
            done += batch


cdef void overlap_matrix(Shapes a, Shapes b, Mode mode, Results out, char* scratch) noexcept nogil:
    # Columns in the lanes make contiguous stores. Only whole, short rows are better served the other way.
    cdef bint by_rows = (
        b.count < 32 and a.count > 2 * b.count and out.stride == b.count * float_size(out.is_float32)
    )
    cdef Shapes lanes, others = b if by_rows else a
    cdef Results tile
    cdef Py_ssize_t start = 0
    while start < (a.count if by_rows else b.count):
        lanes = shapes_between(a if by_rows else b, start, start + TILE_SHAPES)
        tile = results_from(out, start, 0) if by_rows else results_from(out, 0, start)
        if a.layout == QUADRI:
            overlap_tile(<Quadrilateral*>scratch, lanes, others, by_rows, mode, tile)
        elif has_height(a.layout):
            overlap_tile(<Prism*>scratch, lanes, others, by_rows, mode, tile)
        else:
            overlap_tile(<Rectangle*>scratch, lanes, others, by_rows, mode, tile)
        start += TILE_SHAPES


cdef void overlap_listed(
    Shape* prepared, const Shapes* first, const int64_t* rows, const Shapes* second, const int64_t* columns,
    Py_ssize_t count, Mode mode, Results out,
) noexcept nogil:
    cdef Shape* a[BATCH]
    cdef Shape* b[BATCH]
    cdef vec results[BATCH]
    cdef Py_ssize_t start = 0, k, vectors, size = float_size(out.is_float32)
    while start < count:
        vectors = min((count - start + LANES - 1) // LANES, <Py_ssize_t>BATCH)
        for k in range(vectors):
            # With a stride of 0 all rows are the same, and are prepared once.
            a[k] = prepared + (k if first.stride else 0)
            b[k] = prepared + BATCH + (k if second.stride else 0)
            if first.stride or start + k == 0:
                prepare(a[k], rows_at(first, rows, start + k * LANES, count))
            if second.stride or start + k == 0:
                prepare(b[k], rows_at(second, columns, start + k * LANES, count))
        overlap_batch(&a[0], &b[0], vectors, mode, results)
        for k in range(vectors):
            write(out.data + start * size, size, out.is_float32, results[k], count - start)
            start += LANES


cdef void overlap_pairs(
    Shapes a, const int64_t* rows, Shapes b, const int64_t* columns, Py_ssize_t count, Mode mode, Results out
) noexcept nogil:
    cdef Quadrilateral room[2 * BATCH]  # the largest kind
    if a.layout == QUADRI:
        overlap_listed(&room[0], &a, rows, &b, columns, count, mode, out)
    elif has_height(a.layout):
        overlap_listed(<Prism*>room, &a, rows, &b, columns, count, mode, out)
    else:
        overlap_listed(<Rectangle*>room, &a, rows, &b, columns, count, mode, out)
