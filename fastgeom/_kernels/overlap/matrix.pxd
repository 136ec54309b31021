# The overlap of every shape of one set with every shape of another.
#
# One set is prepared a tile at a time, LANES shapes to a vector. Each shape of the other set is then broadcast to all
# lanes, and measured against those of the tile's vectors whose bounds it meets.

from libc.string cimport memset

from fastgeom._kernels.compiler cimport CACHE_LINE, ceil_div, static_assert
from fastgeom._kernels.enums cimport Measure
from fastgeom._kernels.overlap.measure cimport measure_batch
from fastgeom._kernels.overlap.results cimport write_lanes, write_run
from fastgeom._kernels.overlap.table cimport Results, results_from
from fastgeom._kernels.shapes.axis_box cimport AxisBox
from fastgeom._kernels.shapes.batch cimport BATCH
from fastgeom._kernels.shapes.bounds cimport Bounds, common_part, meet
from fastgeom._kernels.shapes.shape cimport Shape, bounds_of, prepare
from fastgeom._kernels.shapes.table cimport Shapes, float_size, slice_shapes
from fastgeom._kernels.simd.vector cimport *


cdef enum:
    TILE_SHAPES = 512  # their bounds take half of a 32 KiB first-level cache
    SCREENED = 4  # vectors that one branch can pass over


cdef inline size_t tile_bytes(Shape* geometry, Py_ssize_t count) noexcept nogil:
    """The scratch for a tile of a set with `count` shapes: its prepared vectors, and then their bounds."""
    static_assert(CACHE_LINE % sizeof(vec) == 0)  # so the scratch is aligned for vectors
    return ceil_div(min(count, <Py_ssize_t>TILE_SHAPES), LANES) * (sizeof(Shape) + sizeof(Bounds))


cdef inline Py_ssize_t list_near(
    Bounds one, Shape* tile, const Bounds* bounds, Py_ssize_t vectors, Shape** near
) noexcept nogil:
    """List the tile's vectors in which any lane meets `one`, and return their number."""
    cdef Py_ssize_t start = 0, k, count = 0
    cdef unsigned met[SCREENED]
    cdef unsigned any_met
    while start + SCREENED <= vectors:
        any_met = 0
        for k in range(SCREENED):
            met[k] = lane_bits(meet(&one, &bounds[start + k]))
            any_met |= met[k]
        if any_met:
            for k in range(SCREENED):
                near[count] = tile + start + k
                count += met[k] != 0
        start += SCREENED
    for k in range(start, vectors):
        near[count] = tile + k
        count += lane_bits(meet(&one, &bounds[k])) != 0
    return count


cdef inline void write_ious(
    AxisBox one, AxisBox* tile, Py_ssize_t count, char* line, bint is_float32
) noexcept nogil:
    """An axis box's IoU is so cheap that a batch's trips through memory would take longer."""
    cdef Py_ssize_t k, size = float_size(is_float32)
    cdef AxisBox* first = &one
    cdef AxisBox* second
    cdef vec value
    for k in range(ceil_div(count, LANES)):
        second = tile + k
        measure_batch(&first, &second, 1, Measure.IOU, &value)
        write_lanes(line + k * LANES * size, size, is_float32, value, count - k * LANES)


cdef inline void measure_tile(
    Shape* tile, Shapes tiled, Shapes others, bint tile_is_first, Measure measure, Results out
) noexcept nogil:
    """Prepare the shapes `tiled` into the scratch `tile`, and measure each of `others` against them."""
    cdef Py_ssize_t vectors = ceil_div(tiled.count, LANES), size = float_size(out.is_float32)
    cdef Py_ssize_t lane_step = out.stride if tile_is_first else size
    cdef Py_ssize_t other_step = size if tile_is_first else out.stride
    cdef Bounds* tile_bounds = <Bounds*>(tile + vectors)
    cdef Shape* whole_tile[TILE_SHAPES]
    cdef Shape* listed[TILE_SHAPES]
    cdef Shape** near
    cdef Shape group, one  # LANES of `others`, and one of those in every lane
    cdef Bounds group_bounds, one_bounds
    cdef Bounds core  # what meets it, in any lane, is near every vector
    cdef Py_ssize_t other, i, k, count, done, batch
    cdef char* line
    cdef Shape* batch_of_one[BATCH]
    cdef vec values[BATCH]
    for i in range(BATCH):
        batch_of_one[i] = &one

    prepare(tile, vectors, &tiled, NULL, 0, tiled.count)
    for k in range(vectors):
        tile_bounds[k] = bounds_of(&tile[k])
        core = common_part(&core, &tile_bounds[k]) if k else tile_bounds[0]
        whole_tile[k] = tile + k
    if tile_is_first and not out.is_zeroed:
        memset(out.data, 0, tiled.count * out.stride)

    for other in range(others.count):
        if other % LANES == 0:
            prepare(&group, 1, &others, NULL, other, others.count)
            group_bounds = bounds_of(&group)
        broadcast_lane(&one_bounds, &group_bounds, other % LANES)
        if measure == Measure.GIOU or lane_bits(meet(&one_bounds, &core)):  # GIoU is not 0 for shapes that are apart
            near, count = &whole_tile[0], vectors
        else:
            near, count = &listed[0], list_near(one_bounds, tile, tile_bounds, vectors, &listed[0])
        line = out.data + other * other_step
        if count < vectors and not tile_is_first and not out.is_zeroed:
            memset(line, 0, tiled.count * size)
        if count == 0:
            continue
        broadcast_lane(&one, &group, other % LANES)
        if Shape is AxisBox:
            if measure == Measure.IOU and count == vectors and not tile_is_first:
                write_ious(one, tile, tiled.count, line, out.is_float32)
                continue
        done = 0
        while done < count:
            batch = min(count - done, <Py_ssize_t>BATCH)
            # The user's first set is always `a`, so results are bit-identical whichever set is tiled.
            measure_batch(
                &near[done] if tile_is_first else &batch_of_one[0], &batch_of_one[0] if tile_is_first else &near[done],
                batch, measure, values,
            )
            k = (near[done] - tile) * LANES
            if not tile_is_first and near[done + batch - 1] - near[done] == batch - 1:
                write_run(line + k * size, out.is_float32, values, min(batch * LANES, tiled.count - k))
            else:
                for i in range(batch):
                    k = (near[done + i] - tile) * LANES
                    write_lanes(line + k * lane_step, lane_step, out.is_float32, values[i], tiled.count - k)
            done += batch


cdef inline void measure_matrix(Shape* scratch, Shapes a, Shapes b, Measure measure, Results out) noexcept nogil:
    # Tiling the columns makes the stores contiguous. Tile `a` instead only if `b` is too small to fill the lanes well,
    # and the result's rows are contiguous, so that one memset can clear a tile's rows.
    cdef bint tiles_rows = (
        b.count < 32 and a.count > 2 * b.count and out.stride == b.count * float_size(out.is_float32)
    )
    cdef Shapes tiled = a if tiles_rows else b, others = b if tiles_rows else a
    cdef Py_ssize_t start = 0
    while start < tiled.count:
        measure_tile(
            scratch, slice_shapes(tiled, start, start + TILE_SHAPES), others, tiles_rows, measure,
            results_from(out, start, 0) if tiles_rows else results_from(out, 0, start),
        )
        start += TILE_SHAPES
