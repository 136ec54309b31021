# Finding the boxes that hold each point of a block.
#
# Lists are filtered by always writing an entry, and advancing the count only if it is wanted. No branch then depends on
# a point, so points in random order are as fast as sorted ones.

from libc.stdint cimport int32_t, uint8_t

from fastgeom._kernels.compiler cimport ceil_div, prefetch, read_at, static_assert
from fastgeom._kernels.points.axis_boxes cimport is_between_ends
from fastgeom._kernels.points.boxes cimport is_in_footprint, is_level_with
from fastgeom._kernels.points.cuboids cimport is_in_cuboid
from fastgeom._kernels.points.outlines cimport lanes_in_outline
from fastgeom._kernels.points.table cimport (
    MAX_LANES, POINT_BLOCK, Axis, BlockSearch, BoxGrid, Detail, Ends, Grid, Link, Outline, Points, PreparedBox,
    TiltedBox, cell_of,
)
from fastgeom._kernels.polygons.inside cimport bundles_to_scan, is_in_polygon
from fastgeom._kernels.polygons.table cimport Prepared
from fastgeom._kernels.shapes.rows cimport gather_numbers
from fastgeom._kernels.shapes.table cimport AXIS_BOX, CUBOID, POLYGON, PRISM, QUADRILATERAL, RECTANGLE, lacks_this_job
from fastgeom._kernels.simd.vector cimport *

ctypedef fused Container:
    PreparedBox
    TiltedBox
    Outline
    Ends


cdef inline double coordinate(Points block, Py_ssize_t point, int axis) noexcept nogil:
    cdef const char* address = block.data + point * block.stride + axis * block.column_stride
    return read_at[float](address) if block.is_float32 else read_at[double](address)


cdef inline vec coordinates(Points block, const char** points, int axis) noexcept nogil:
    return gather_numbers(points, axis * block.column_stride, block.is_float32)


cdef inline vec cells_of(Axis axis, vec position) noexcept nogil:
    """`cell_of` for a vector. Storing the result as integers truncates it."""
    return clamp((position - splat(axis.origin)) * splat(axis.scale) + splat(1), splat(0), splat(axis.cells - 1))


cdef inline void find_cells(Points block, Grid grid, int32_t* cells) noexcept nogil:
    cdef const char* points[LANES]
    cdef int32_t columns[POINT_BLOCK]
    cdef Py_ssize_t start = 0, i
    while start + LANES <= block.count:
        for i in range(LANES):
            points[i] = block.data + (start + i) * block.stride
        store(columns + start, cells_of(grid.x, coordinates(block, points, 0)))
        store(cells + start, cells_of(grid.y, coordinates(block, points, 1)))
        start += LANES
    for i in range(start, block.count):
        columns[i] = cell_of(grid.x, coordinate(block, i, 0))
        cells[i] = cell_of(grid.y, coordinate(block, i, 1))
    for i in range(block.count):
        cells[i] = cells[i] * grid.x.cells + columns[i]
    for i in range(block.count if grid.z.cells > 1 else 0):
        cells[i] += cell_of(grid.z, coordinate(block, i, 2)) * grid.x.cells * grid.y.cells


cdef inline void enter_finer_grids(Points block, BoxGrid grid, BlockSearch* search) noexcept nogil:
    """Follow the points in crowded cells down to the finest grid, and drop those whose cell there is empty."""
    cdef Py_ssize_t i, active = 0
    cdef int32_t point, link, row
    cdef const Grid* finer
    for i in range(search.active):
        point, link = search.point[i], search.link[i]
        while link < 0:
            finer = &grid.grids[-link]
            row = cell_of(finer.y, coordinate(block, point, 1))
            if finer.z.cells > 1:
                row += cell_of(finer.z, coordinate(block, point, 2)) * finer.y.cells
            link = grid.cells[finer.first_cell + row * finer.x.cells + cell_of(finer.x, coordinate(block, point, 0))]
        search.point[active], search.link[active] = point, link
        active += link != 0
    search.active = active


cdef inline void start_search(Points block, BoxGrid grid, BlockSearch* search) noexcept nogil:
    cdef int32_t cells[POINT_BLOCK]
    cdef Py_ssize_t point, active = 0
    cdef int32_t link, all_links = 0  # negative if any link is
    find_cells(block, grid.grids[0], cells)
    for point in range(block.count):
        link = grid.cells[cells[point]]
        search.point[active], search.link[active] = <int32_t>point, link
        active += link != 0
        all_links |= link
    search.active = active
    if all_links < 0:
        enter_finer_grids(block, grid, search)


cdef inline const Container* container_at(const Container* first, int32_t box) noexcept nogil:
    if Container is PreparedBox:
        return first + box
    else:
        return <const Container*>(<const Detail*>first + box)


cdef inline void prefetch_boxes(const Container* first, BoxGrid grid, const BlockSearch* search) noexcept nogil:
    """Fetch this round's boxes and the next round's links in one short loop, so that their cache misses overlap."""
    cdef Py_ssize_t i
    cdef Link link
    for i in range(search.active):
        link = grid.links[search.link[i]]
        prefetch(<const char*>container_at(first, link.box))
        prefetch(<const char*>(container_at(first, link.box) + 1) - 1)
        prefetch(<const char*>&grid.links[link.next])


cdef inline void test_active(
    const Container* first, Points block, BoxGrid grid, const BlockSearch* search, uint8_t* inside_bits
) noexcept nogil:
    cdef const char* points[LANES]
    cdef const Container* boxes[LANES]
    cdef Py_ssize_t i, lane
    cdef vec x, y, z
    if grid.outgrows_cache:
        prefetch_boxes(first, grid, search)
    for i in range(ceil_div(search.active, LANES)):
        for lane in range(LANES):
            points[lane] = block.data + search.point[i * LANES + lane] * block.stride
            boxes[lane] = container_at(first, grid.links[search.link[i * LANES + lane]].box)
        x, y = coordinates(block, points, 0), coordinates(block, points, 1)
        if Container is Outline:
            inside_bits[i] = lanes_in_outline(x, y, boxes)
        elif Container is TiltedBox:
            inside_bits[i] = lane_bits(is_in_cuboid(x, y, coordinates(block, points, 2), boxes))
        elif Container is Ends:
            inside_bits[i] = lane_bits(is_between_ends(x, y, boxes))
        elif Container is not PreparedBox:
            static_assert(False)
        elif block.axes == 3:
            z = coordinates(block, points, 2)
            inside_bits[i] = lane_bits(is_in_footprint(x, y, boxes) & is_level_with(z, boxes))
        else:
            inside_bits[i] = lane_bits(is_in_footprint(x, y, boxes))


cdef inline void test_polygons(
    Points block, BoxGrid grid, const BlockSearch* search, uint8_t* inside_bits
) noexcept nogil:
    """Clear the bits of the points that are only within their polygons' bounds."""
    cdef int32_t near[POINT_BLOCK]
    cdef int32_t by_size[3][POINT_BLOCK]  # a loop over polygons of one size has no branch to mispredict
    cdef const Prepared* edges[POINT_BLOCK]
    cdef size_t[3] counts = [0, 0, 0]
    cdef size_t i, k, count = 0
    cdef int bundles
    cdef double x, y
    cdef bint is_inside
    for i in range(<size_t>search.active):
        near[count] = <int32_t>i
        count += inside_bits[i // LANES] >> i % LANES & 1
    for k in range(count):
        i = near[k]
        edges[i] = grid.details[grid.links[search.link[i]].box].region.edges
        bundles = bundles_to_scan(edges[i])
        by_size[bundles][counts[bundles]] = <int32_t>i
        counts[bundles] += 1
    for bundles in range(3):
        for k in range(counts[bundles]):
            i = by_size[bundles][k]
            x, y = coordinate(block, search.point[i], 0), coordinate(block, search.point[i], 1)
            is_inside = is_in_polygon(edges[i], bundles, x, y)
            inside_bits[i // LANES] ^= (not is_inside) << i % LANES


cdef inline void test_next_boxes(Points block, BoxGrid grid, bint first_only, BlockSearch* search) noexcept nogil:
    cdef uint8_t inside_bits[POINT_BLOCK]  # for each vector
    static_assert(<int>LANES <= <int>MAX_LANES)
    static_assert(LANES <= 8 * sizeof(inside_bits[0]))
    cdef Py_ssize_t count = search.active, i, hits = 0, active = 0
    cdef Link link
    cdef int32_t point, is_hit
    for i in range(count, count + LANES):  # pad the last vector
        search.point[i], search.link[i] = search.point[0], search.link[0]
    if grid.geometry == QUADRILATERAL:
        test_active[Outline](&grid.details.quad, block, grid, search, inside_bits)
    elif grid.geometry == CUBOID:
        test_active[TiltedBox](&grid.details.cuboid, block, grid, search, inside_bits)
    elif grid.geometry == AXIS_BOX:
        test_active[Ends](&grid.details.ends, block, grid, search, inside_bits)
    elif grid.geometry == POLYGON:
        test_active[Ends](&grid.details.region.bounds, block, grid, search, inside_bits)
        test_polygons(block, grid, search, inside_bits)
    elif grid.geometry == RECTANGLE or grid.geometry == PRISM:
        test_active[PreparedBox](grid.boxes, block, grid, search, inside_bits)
    else:
        lacks_this_job()
    for i in range(count):
        point, link = search.point[i], grid.links[search.link[i]]
        is_hit = inside_bits[<size_t>i // LANES] >> (<size_t>i % LANES) & 1
        search.hit_point[hits], search.hit_box[hits] = point, link.box
        hits += is_hit
        search.point[active], search.link[active] = point, link.next
        active += (link.next != 0) & ~(is_hit & first_only)
    search.hits, search.active = hits, active
