# What comes before a search: preparing the shapes, and widening float16 points.

from libc.stdint cimport uint16_t
from libc.string cimport memcpy, memset

from fastgeom._kernels.compiler cimport read_at
from fastgeom._kernels.points.axis_boxes cimport prepare_ends
from fastgeom._kernels.points.boxes cimport find_extent, prepare_yaw_only
from fastgeom._kernels.points.cuboids cimport prepare_cuboid
from fastgeom._kernels.points.outlines cimport prepare_outline
from fastgeom._kernels.points.table cimport POINT_BLOCK, WIDEST_ROW, Detail, Extent, Points, PreparedBox
from fastgeom._kernels.polygons.table cimport header_at
from fastgeom._kernels.shapes.table cimport (
    AXIS_BOX, CUBOID, POLYGON, PRISM, QUADRILATERAL, RECTANGLE, Geometry, Shapes, lacks_this_job,
)
from fastgeom._kernels.simd.half cimport HALF_LANES, widen


cdef inline void prepare_boxes(
    Shapes rows, const double* margin, PreparedBox* boxes, Detail* details, Extent* extents
) noexcept nogil:
    cdef Geometry geometry = rows.format.geometry
    cdef PreparedBox* box
    cdef Py_ssize_t row
    for row in range(rows.count):
        box = &boxes[row]
        if geometry == RECTANGLE or geometry == PRISM:
            find_extent(&extents[row], box, prepare_yaw_only(box, &rows, row, margin))
        elif geometry == QUADRILATERAL:
            find_extent(&extents[row], box, prepare_outline(box, &details[row].quad, &rows, row))
        elif geometry == CUBOID:
            find_extent(&extents[row], box, prepare_cuboid(box, &details[row].cuboid, &rows, row, margin))
        elif geometry == AXIS_BOX:
            prepare_ends(box, &details[row].ends, &extents[row], &rows, row, margin)
        elif geometry == POLYGON:
            prepare_ends(box, &details[row].region.bounds, &extents[row], &rows, row, margin)
            details[row].region.edges = header_at(&rows, row).prepared
        else:
            lacks_this_job()


cdef inline Points widen_points(Points block, float* scratch) noexcept nogil:
    """Short rows are widened as they lie, other columns included. Any other layout is packed first."""
    cdef uint16_t packed[POINT_BLOCK][3]
    cdef uint16_t tail[HALF_LANES]
    cdef Py_ssize_t i, axis
    if not (block.column_stride == 2 and 0 < block.stride <= 2 * WIDEST_ROW and block.stride % 2 == 0):
        for i in range(block.count):
            for axis in range(3):
                packed[i][axis] = read_at[uint16_t](
                    block.data + i * block.stride + min(axis, block.axes - 1) * block.column_stride
                )
        block.data, block.stride = <const char*>packed, sizeof(packed[0])
    cdef Py_ssize_t halves = (block.count - 1) * (block.stride // 2) + block.axes, whole = halves // HALF_LANES
    for i in range(whole):
        widen(block.data + 2 * HALF_LANES * i, scratch + HALF_LANES * i)
    if halves % HALF_LANES:  # reading a whole group might pass the end of the user's array
        memset(tail, 0, sizeof(tail))
        memcpy(tail, block.data + 2 * HALF_LANES * whole, 2 * (halves % HALF_LANES))
        widen(<const char*>tail, scratch + HALF_LANES * whole)
    return Points(<const char*>scratch, block.count, 2 * block.stride, sizeof(float), True, block.axes)
