# Which boxes hold each point of a block. No step branches on a point, so their order does not matter.


cdef inline vec cells_of(Axis axis, vec position) noexcept nogil:
    """`cell_of`, before it is truncated."""
    return clamp((position - splat(axis.origin)) * splat(axis.scale) + splat(1), splat(0), splat(axis.cells - 1))


cdef inline void top_cells(Points block, Grid grid, int32_t* columns, int32_t* rows) noexcept nogil:
    cdef const char* address[LANES]
    cdef Py_ssize_t start = 0, lane
    while start + LANES <= block.count:
        for lane in range(LANES):
            address[lane] = block.data + (start + lane) * block.stride
        store(columns + start, cells_of(grid.x, gather_numbers(address, 0, block.is_float32)))
        store(rows + start, cells_of(grid.y, gather_numbers(address, block.column_stride, block.is_float32)))
        start += LANES
    for start in range(start, block.count):
        columns[start] = cell_of(grid.x, coordinate(block, start, 0))
        rows[start] = cell_of(grid.y, coordinate(block, start, 1))


cdef inline double coordinate(Points block, Py_ssize_t point, int axis) noexcept nogil:
    cdef const char* address = block.data + point * block.stride + axis * block.column_stride
    return read_at[float](address) if block.is_float32 else read_at[double](address)


cdef Py_ssize_t descend(Points block, BoxGrid grid, Sieve* sieve, Py_ssize_t count) noexcept nogil:
    """Follow the points in crowded cells down to the finest grid, and give how many still wait."""
    cdef Py_ssize_t i, waiting = 0
    cdef int32_t point, link
    cdef const Grid* finer
    for i in range(count):
        point, link = sieve.point[i], sieve.link[i]
        while link < 0:
            finer = &grid.grids[-link]
            link = grid.cells[
                finer.first_cell + cell_of(finer.y, coordinate(block, point, 1)) * finer.x.cells
                + cell_of(finer.x, coordinate(block, point, 0))
            ]
        sieve.point[waiting], sieve.link[waiting] = point, link
        waiting += link != 0
    return waiting


cdef void locate_points(Points block, BoxGrid grid, Sieve* sieve) noexcept nogil:
    cdef int32_t columns[POINT_BLOCK]
    cdef int32_t cells[POINT_BLOCK]
    cdef Grid top = grid.grids[0]
    cdef Py_ssize_t point, waiting = 0
    cdef int32_t link, all_links = 0
    top_cells(block, top, columns, cells)
    for point in range(block.count):
        cells[point] = cells[point] * top.x.cells + columns[point]
    for point in range(block.count):
        link = grid.cells[cells[point]]
        sieve.point[waiting], sieve.link[waiting] = <int32_t>point, link
        waiting += link != 0
        all_links |= link
    sieve.waiting = descend(block, grid, sieve, waiting) if all_links < 0 else waiting


cdef inline unsigned inside(Points block, const char** points, const char** boxes) noexcept nogil:
    """One bit for each lane whose point is in its box. Nothing is fused, so every machine gives the same answer."""
    cdef vec x, y, cos, sin, half_dx, half_dy, bottom, top  # a Cuboid's fields, in order
    gather_two(boxes, 0, x, y)
    gather_two(boxes, 16, cos, sin)
    gather_two(boxes, 32, half_dx, half_dy)
    gather_two(boxes, 48, bottom, top)
    x = gather_numbers(points, 0, block.is_float32) - x
    y = gather_numbers(points, block.column_stride, block.is_float32) - y
    cdef vec z = gather_numbers(points, 2 * block.column_stride, block.is_float32)
    return lane_bits(
        below(magnitude(x * cos + y * sin), half_dx) & below(magnitude(y * cos - x * sin), half_dy)
        & at_most(bottom, z) & at_most(z, top)
    )


cdef void sieve_points(Points block, BoxGrid grid, bint first_only, Sieve* sieve) noexcept nogil:
    cdef const char* points[LANES]
    cdef const char* boxes[LANES]
    cdef unsigned char verdicts[POINT_BLOCK]
    cdef Py_ssize_t count = sieve.waiting, i, lane, hits = 0, waiting = 0
    cdef Link link
    cdef int32_t point, is_hit
    for i in range(count, count + LANES):
        sieve.point[i], sieve.link[i] = sieve.point[0], sieve.link[0]
    for i in range((count + LANES - 1) // LANES):
        for lane in range(LANES):
            points[lane] = block.data + sieve.point[i * LANES + lane] * block.stride
            boxes[lane] = <const char*>&grid.boxes[grid.links[sieve.link[i * LANES + lane]].box]
        verdicts[i] = inside(block, points, boxes)
    for i in range(count):
        point, link = sieve.point[i], grid.links[sieve.link[i]]
        is_hit = verdicts[<size_t>i // LANES] >> (<size_t>i % LANES) & 1
        sieve.hit_point[hits], sieve.hit_box[hits] = point, link.box
        hits += is_hit
        sieve.point[waiting], sieve.link[waiting] = point, link.next
        waiting += (link.next != 0) & ~(is_hit & first_only)
    sieve.hits, sieve.waiting = hits, waiting
