# Rectangles round shapes, and the strips that an index of long slanted shapes makes of them.

from libc.math cimport INFINITY, cos, fabs, hypot, sin
from libc.stdint cimport uint64_t

from fastgeom._kernels.overlap.table cimport FAN_OUT, Strips, TurnedBox, reach_along
from fastgeom._kernels.polygons.table cimport BUNDLE, Header, Pieces, header_at
from fastgeom._kernels.shapes.table cimport (
    AXIS_BOX, CUBOID, POLYGON, PRISM, QUADRILATERAL, RECTANGLE, Geometry, Shapes, lacks_this_job, number_at,
)


cdef enum:
    MIN_FOR_STRIPS = 64  # shapes
    WASTE_FOR_STRIPS = 6  # the bounds' area over the shapes'; a box of 10 x 1 at 45 degrees has that

# A rectangle that grows, in a frame of its own.
cdef struct Extent:
    double along_x, along_y, start, stop, low, high


cdef inline Extent extent_along(double x, double y) noexcept nogil:
    cdef double length = hypot(x, y)
    if not length > 1e-290:
        x, y, length = 1, 0, 1
    return Extent(x / length, y / length, INFINITY, -INFINITY, INFINITY, -INFINITY)


cdef inline void take_in(Extent* extent, double x, double y, double along, double across) noexcept nogil:
    """Take in a point, and all within some reach of it."""
    cdef double place = x * extent.along_x + y * extent.along_y, height = y * extent.along_x - x * extent.along_y
    extent.start, extent.stop = min(extent.start, place - along), max(extent.stop, place + along)
    extent.low, extent.high = min(extent.low, height - across), max(extent.high, height + across)


cdef inline TurnedBox box_of(Extent extent, double x, double y) noexcept nogil:
    """The extent's frame starts at (x, y)."""
    cdef double place = (extent.start + extent.stop) / 2, height = (extent.low + extent.high) / 2
    return TurnedBox(
        x + (place * extent.along_x - height * extent.along_y), y + (place * extent.along_y + height * extent.along_x),
        extent.along_x, extent.along_y, (extent.stop - extent.start) / 2, (extent.high - extent.low) / 2,
    )


cdef inline TurnedBox padded(TurnedBox box) noexcept nogil:
    """Well past the rounding of its own numbers, and of any projection of them."""
    cdef double pad = 4e-12 * (box.half_length + box.half_width) + 4e-15 * (fabs(box.x) + fabs(box.y)) + 1e-300
    box.half_length, box.half_width = box.half_length + pad, box.half_width + pad
    return box


cdef inline TurnedBox round_rectangle(const Shapes* shapes, Py_ssize_t row) noexcept nogil:
    cdef double angle = number_at(shapes, row, shapes.format.angle_column)
    cdef double c = cos(angle), s = -sin(angle) if shapes.format.negates_angle else sin(angle)
    cdef double width = max(number_at(shapes, row, shapes.format.width_column), 0.0) / 2
    cdef double height = max(number_at(shapes, row, shapes.format.width_column + 1), 0.0) / 2
    cdef double x = number_at(shapes, row, 0), y = number_at(shapes, row, 1)
    return TurnedBox(x, y, c, s, width, height) if width >= height else TurnedBox(x, y, -s, c, height, width)


cdef inline TurnedBox round_corners(const Shapes* shapes, Py_ssize_t row, int count) noexcept nogil:
    """Along the longest side."""
    cdef double x[4]
    cdef double y[4]
    cdef double dx, dy, long_x = 0, long_y = 0
    cdef int i
    for i in range(count):
        x[i] = number_at(shapes, row, 2 * i) - number_at(shapes, row, 0)
        y[i] = number_at(shapes, row, 2 * i + 1) - number_at(shapes, row, 1)
    for i in range(4 if count == 4 else 0):
        dx, dy = x[(i + 1) % 4] - x[i], y[(i + 1) % 4] - y[i]
        if dx * dx + dy * dy > long_x * long_x + long_y * long_y:
            long_x, long_y = dx, dy
    cdef Extent extent = extent_along(long_x, long_y)
    for i in range(count):
        take_in(&extent, x[i], y[i], 0, 0)
    return box_of(extent, number_at(shapes, row, 0), number_at(shapes, row, 1))


cdef inline TurnedBox round_cuboid(const Shapes* shapes, Py_ssize_t row) noexcept nogil:
    """Seen from above, along its longest edge."""
    cdef double w = number_at(shapes, row, 6), x = number_at(shapes, row, 7), y = number_at(shapes, row, 8)
    cdef double z = number_at(shapes, row, 9), largest = max(fabs(w), fabs(x), fabs(y), fabs(z))
    w, x, y, z = (w / largest, x / largest, y / largest, z / largest) if largest > 0 else (1.0, 0.0, 0.0, 0.0)
    cdef double norm = w * w + x * x + y * y + z * z, size, sizes = 0, along = 0, across = 0
    cdef double[3] edge_x = [w * w + x * x - y * y - z * z, 2 * (x * y - w * z), 2 * (x * z + w * y)]
    cdef double[3] edge_y = [2 * (x * y + w * z), w * w - x * x + y * y - z * z, 2 * (y * z - w * x)]
    cdef int i, longest = 0
    for i in range(3):
        size = max(number_at(shapes, row, 3 + i), 0.0) / (2 * norm)
        edge_x[i], edge_y[i], sizes = edge_x[i] * size, edge_y[i] * size, sizes + size * norm
        if fabs(edge_x[i]) + fabs(edge_y[i]) > fabs(edge_x[longest]) + fabs(edge_y[longest]):
            longest = i
    cdef Extent extent = extent_along(edge_x[longest], edge_y[longest])
    for i in range(3):
        along += fabs(edge_x[i] * extent.along_x + edge_y[i] * extent.along_y)
        across += fabs(edge_y[i] * extent.along_x - edge_x[i] * extent.along_y)
    take_in(&extent, 0, 0, along + 4e-12 * sizes, across + 4e-12 * sizes)  # its height's rounding reaches x and y
    return box_of(extent, number_at(shapes, row, 0), number_at(shapes, row, 1))


cdef inline TurnedBox round_polygon(const Header* header) noexcept nogil:
    """Along whichever gives the narrowest: its piece that is widest in x, or a diagonal of its bounds."""
    if not header.area > 0:
        return TurnedBox(header.left, header.bottom, 1, 0, 0, 0)
    cdef const Pieces* bundles = <const Pieces*>(header.prepared + 1)
    cdef double width = header.right - header.left, height = header.top - header.bottom, run, widest = 0, slope = 0
    cdef Py_ssize_t i
    cdef int k, best = 0
    for i in range(header.prepared.count):
        run = bundles[i // BUNDLE].stop[i % BUNDLE] - bundles[i // BUNDLE].start[i % BUNDLE]
        if run > widest:
            widest, slope = run, bundles[i // BUNDLE].slope[i % BUNDLE]
    cdef Extent[3] extents = [extent_along(1, slope), extent_along(width, height), extent_along(width, -height)]
    for k in range(3):
        for i in range(header.prepared.count):
            take_in_piece(&extents[k], &bundles[i // BUNDLE], i % BUNDLE)
        if extents[k].high - extents[k].low < extents[best].high - extents[best].low:
            best = k
    return box_of(extents[best], header.left, header.bottom)


cdef inline void take_in_piece(Extent* extent, const Pieces* pieces, int i) noexcept nogil:
    take_in(extent, pieces.start[i], pieces.height[i], 0, 0)
    take_in(extent, pieces.stop[i], pieces.height[i] + pieces.slope[i] * (pieces.stop[i] - pieces.start[i]), 0, 0)


cdef inline TurnedBox box_round(const Shapes* shapes, Py_ssize_t row) noexcept nogil:
    cdef Geometry geometry = shapes.format.geometry
    if geometry == RECTANGLE or geometry == PRISM:
        return padded(round_rectangle(shapes, row))
    if geometry == QUADRILATERAL or geometry == AXIS_BOX:
        return padded(round_corners(shapes, row, shapes.format.columns // 2))
    if geometry == CUBOID:
        return padded(round_cuboid(shapes, row))
    if geometry != POLYGON:
        lacks_this_job()
    return padded(round_polygon(header_at(shapes, row)))


cdef inline bint needs_strips(Shapes shapes) noexcept nogil:
    """Judge by a sample: by its area, and by its numbers too, as one giant outweighs the rest.

    The long shapes that it may miss are a few hundred at most, which cost little.
    """
    cdef double own, of_bounds, waste = 0
    cdef TurnedBox box
    cdef Py_ssize_t i, size = 8 + shapes.count // 256, slanted = 0
    if shapes.count < MIN_FOR_STRIPS or shapes.format.geometry == AXIS_BOX:
        return False
    for i in range(size):
        box = box_round(&shapes, (<uint64_t>i * 0x9e3779b9U & 0xffffffffU) * shapes.count >> 32)  # follows no period
        own, of_bounds = box.half_length * box.half_width, reach_along(&box, 1, 0) * reach_along(&box, 0, 1)
        waste += of_bounds - WASTE_FOR_STRIPS * own
        slanted += of_bounds > WASTE_FOR_STRIPS * own
    return waste > 0 or 4 * slanted > size


cdef inline TurnedBox fill_strips(Strips* strips, const TurnedBox* children, Py_ssize_t count) noexcept nogil:
    """Measure a node's children across the longest of them, and give a rectangle round them all."""
    cdef const TurnedBox* child = children
    cdef Py_ssize_t i
    cdef double centre, reach
    for i in range(count):
        if children[i].half_length > child.half_length:
            child = children + i
    cdef Extent extent = Extent(child.along_x, child.along_y, INFINITY, -INFINITY, INFINITY, -INFINITY)
    strips.normal_x, strips.normal_y = -extent.along_y, extent.along_x
    for i in range(FAN_OUT):
        child = children + min(i, count - 1)
        centre = child.x * strips.normal_x + child.y * strips.normal_y
        reach = reach_along(child, strips.normal_x, strips.normal_y)
        strips.low[i], strips.high[i] = centre - reach, centre + reach
        take_in(&extent, child.x, child.y, reach_along(child, extent.along_x, extent.along_y), reach)
    return padded(box_of(extent, 0, 0))
