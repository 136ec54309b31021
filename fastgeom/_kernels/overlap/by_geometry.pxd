# The entry points that take any kind of shape. `run_for_geometry` is the one place that picks the struct.

from libc.stdint cimport int64_t

from fastgeom._kernels.compiler cimport static_assert
from fastgeom._kernels.enums cimport Measure
from fastgeom._kernels.gradients.pairs cimport differentiate_pairs
from fastgeom._kernels.overlap.greedy cimport suppress_in_order
from fastgeom._kernels.overlap.matrix cimport measure_matrix, tile_bytes
from fastgeom._kernels.overlap.pairs cimport measure_contents, measure_pairs
from fastgeom._kernels.overlap.table cimport GradientResults, Heights, Node, Ranking, Results
from fastgeom._kernels.overlap.tree cimport bound_shapes
from fastgeom._kernels.polygons.overlap cimport measure_polygon_areas, measure_polygon_matrix, measure_polygon_pairs
from fastgeom._kernels.shapes.shape cimport AxisBox, Cuboid, Prism, Quadrilateral, Rectangle, Shape
from fastgeom._kernels.shapes.table cimport (
    AXIS_BOX, CUBOID, POLYGON, PRISM, QUADRILATERAL, RECTANGLE, Geometry, Shapes, lacks_this_job,
)


# The arguments of each entry point, so that one function can pass them on.
cdef struct ScratchCall:
    Py_ssize_t count
    size_t size

cdef struct MatrixCall:
    Shapes a, b
    Measure measure
    Results out
    char* scratch

cdef struct PairsCall:
    const Shapes* a
    const int64_t* rows
    const Shapes* b
    const int64_t* columns
    Py_ssize_t count
    Measure measure
    Results out

cdef struct GradientsCall:
    Shapes a, b
    Measure measure
    GradientResults out

cdef struct ContentsCall:
    Shapes shapes
    Results out

cdef struct LeavesCall:
    Shapes shapes
    Node* leaves
    Heights* heights

ctypedef fused Call:
    ScratchCall
    MatrixCall
    PairsCall
    GradientsCall
    ContentsCall
    LeavesCall
    Ranking


cdef inline void run_for_geometry(Geometry geometry, Call* call) noexcept nogil:
    # Cython picks a fused function's version by its arguments, so a null pointer carries the type.
    if geometry == RECTANGLE:
        run_call(<Rectangle*>NULL, call)
    elif geometry == PRISM:
        run_call(<Prism*>NULL, call)
    elif geometry == QUADRILATERAL:
        run_call(<Quadrilateral*>NULL, call)
    elif geometry == CUBOID:
        run_call(<Cuboid*>NULL, call)
    elif geometry == AXIS_BOX:
        run_call(<AxisBox*>NULL, call)
    elif geometry == POLYGON:
        run_polygon_call(call)
    else:
        lacks_this_job()


cdef inline void run_polygon_call(Call* call) noexcept nogil:
    if Call is ScratchCall:
        call.size = 0
    elif Call is MatrixCall:
        measure_polygon_matrix(call.a, call.b, call.measure, call.out)
    elif Call is PairsCall:
        measure_polygon_pairs(call.a, call.rows, call.b, call.columns, call.count, call.measure, call.out)
    elif Call is ContentsCall:
        measure_polygon_areas(call.shapes, call.out)
    elif Call is LeavesCall:
        run_call(<AxisBox*>NULL, call)
    else:
        lacks_this_job()


cdef inline void run_call(Shape* geometry, Call* call) noexcept nogil:
    if Call is ScratchCall:
        call.size = tile_bytes(geometry, call.count)
    elif Call is MatrixCall:
        measure_matrix(<Shape*>call.scratch, call.a, call.b, call.measure, call.out)
    elif Call is PairsCall:
        measure_pairs(geometry, call.a, call.rows, call.b, call.columns, call.count, call.measure, call.out)
    elif Call is GradientsCall:
        if Shape is Rectangle or Shape is Prism or Shape is Quadrilateral or Shape is AxisBox:
            differentiate_pairs(geometry, call.a, call.b, call.measure, call.out)
        else:
            lacks_this_job()
    elif Call is Ranking:
        suppress_in_order(<Shape*>call.scratch, call)
    elif Call is ContentsCall:
        measure_contents(geometry, call.shapes, call.out)
    elif Call is LeavesCall:
        bound_shapes(geometry, call.shapes, call.leaves, call.heights)
    else:
        static_assert(False)


cdef inline size_t matrix_scratch_bytes(Shapes a, Shapes b) noexcept nogil:
    cdef ScratchCall call = ScratchCall(max(a.count, b.count), 0)
    run_for_geometry(a.format.geometry, &call)
    return call.size


cdef inline void overlap_matrix(Shapes a, Shapes b, Measure measure, Results out, char* scratch) noexcept nogil:
    cdef MatrixCall call = MatrixCall(a, b, measure, out, scratch)
    run_for_geometry(a.format.geometry, &call)


cdef inline void overlap_pairs(
    Shapes a, const int64_t* rows, Shapes b, const int64_t* columns, Py_ssize_t count, Measure measure, Results out
) noexcept nogil:
    cdef PairsCall call = PairsCall(&a, rows, &b, columns, count, measure, out)
    run_for_geometry(a.format.geometry, &call)


cdef inline void overlap_gradients(Shapes a, Shapes b, Measure measure, GradientResults out) noexcept nogil:
    cdef GradientsCall call = GradientsCall(a, b, measure, out)
    run_for_geometry(a.format.geometry, &call)


cdef inline void suppress_ranked(Ranking* ranking) noexcept nogil:
    run_for_geometry(ranking.shapes.format.geometry, ranking)


cdef inline void shape_contents(Shapes shapes, Results out) noexcept nogil:
    cdef ContentsCall call = ContentsCall(shapes, out)
    run_for_geometry(shapes.format.geometry, &call)


cdef inline void fill_leaves(Shapes shapes, Node* leaves, Heights* heights) noexcept nogil:
    cdef LeavesCall call = LeavesCall(shapes, leaves, heights)
    run_for_geometry(shapes.format.geometry, &call)
