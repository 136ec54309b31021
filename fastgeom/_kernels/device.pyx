"""The formulas as CUDA kernels call them, for one shape at a time.

This is never compiled as an extension. tools/cuda_formulas.py takes the plain C++ that these functions reach out of
its translation. A row is an array of doubles.
"""

from fastgeom._kernels.enums cimport Layout, Measure
from fastgeom._kernels.features.bilinear cimport find_taps
from fastgeom._kernels.features.bins cimport (
    Bin, Roi, bin_of, bin_taps, is_maximum, prepare_roi, round_steps, start_of_maximum,
)
from fastgeom._kernels.features.places cimport Level, find_level, first_point, query_corner, tap_shift
from fastgeom._kernels.features.table cimport PerPoint, Real, RoiJob, SampleJob
from fastgeom._kernels.fitting.directions cimport best_side
from fastgeom._kernels.fitting.table cimport Vector2
from fastgeom._kernels.gradients.pairs cimport Differentiable, differentiate_pairs
from fastgeom._kernels.overlap.measure cimport measure_batch
from fastgeom._kernels.overlap.table cimport GradientResults
from fastgeom._kernels.points.boxes cimport find_extent, is_in_footprint, is_level_with, prepare_yaw_only
from fastgeom._kernels.points.outlines cimport lanes_in_outline, prepare_outline
from fastgeom._kernels.points.table cimport Extent, Outline, PreparedBox
from fastgeom._kernels.scalar.enclosure cimport Enclosure, Reach, angle_of, enclosure_of, extend_reach, start_reach
from fastgeom._kernels.scalar.hull_overlap cimport (
    PointSet, Triangles, hull_giou, hull_iou, prepare_point_set, prepare_triangles,
)
from fastgeom._kernels.shapes.bounds cimport Bounds
from fastgeom._kernels.shapes.point cimport Point, point
from fastgeom._kernels.shapes.shape cimport AxisBox, Cuboid, Prism, Quadrilateral, Rectangle, Shape, bounds_of, prepare
from fastgeom._kernels.shapes.table cimport RowFormat, Shapes, known_format
from fastgeom._kernels.simd.vector cimport *


cdef inline Shapes one_row(const double* row, int layout) noexcept nogil:
    cdef RowFormat format = known_format(<Layout>layout)
    return Shapes(<const char*>row, 1, format.columns * sizeof(double), False, format)


cdef Bounds prepare_shape(Shape* shape, const double* row, int layout) noexcept nogil:
    cdef Shapes rows = one_row(row, layout)
    prepare(shape, 1, &rows, NULL, 0, 1)
    return bounds_of(shape)


cdef double overlap(Shape* a, Shape* b, int measure) noexcept nogil:
    cdef vec value
    measure_batch(&a, &b, 1, <Measure>measure, &value)
    return get_lane(value, 0)


cdef double differentiate(
    Differentiable* geometry, const double* a, const double* b, int layout, int measure, double* of_a, double* of_b
) noexcept nogil:
    cdef double value
    cdef Shapes first = one_row(a, layout)
    cdef GradientResults out = GradientResults(<char*>&value, <char*>of_a, <char*>of_b, first.format.columns, False)
    differentiate_pairs(geometry, first, one_row(b, layout), <Measure>measure, out)
    return value


cdef void specialise(Shape* shape) noexcept nogil:
    prepare_shape(shape, NULL, 0)
    overlap(shape, shape, 0)
    if Shape is not Cuboid:
        differentiate(shape, NULL, NULL, 0, 0, NULL, NULL)


cdef void specialise_all(Rectangle* a, Prism* b, Quadrilateral* c, Cuboid* d, AxisBox* e) noexcept nogil:
    """It never runs. Cython translates a fused function only for the types that it is called with."""
    specialise(a)
    specialise(b)
    specialise(c)
    specialise(d)
    specialise(e)


cdef void prepare_box(
    PreparedBox* box, Extent* extent, const double* row, int layout, const double* margin
) noexcept nogil:
    cdef Shapes rows = one_row(row, layout)
    find_extent(extent, box, prepare_yaw_only(box, &rows, 0, margin))


cdef bint box_holds(const PreparedBox* box, const double* place) noexcept nogil:
    return lane_bits(is_in_footprint(splat(place[0]), splat(place[1]), &box) & is_level_with(splat(place[2]), &box))


cdef void prepare_quad(Outline* quad, Extent* extent, const double* row) noexcept nogil:
    cdef PreparedBox envelope
    cdef Shapes rows = one_row(row, Layout.QUADRI)
    find_extent(extent, &envelope, prepare_outline(&envelope, quad, &rows, 0))


cdef bint quad_holds(const Outline* quad, const double* place) noexcept nogil:
    return lanes_in_outline(splat(place[0]), splat(place[1]), &quad)


cdef inline Vector2 plain(Point one) noexcept nogil:
    return Vector2(get_lane(one.x, 0), get_lane(one.y, 0))


cdef void fit_rectangle(Point* points, Py_ssize_t count, double* row) noexcept nogil:
    """It moves the points, so that the first is the origin."""
    cdef Point origin = points[0]
    cdef Py_ssize_t i
    for i in range(count):
        points[i] = point(points[i].x - origin.x, points[i].y - origin.y)
    cdef Reach reach = start_reach(Vector2(0, 0), plain(best_side(points, count)), plain(points[count > 1]))
    for i in range(1, count):
        extend_reach(&reach, plain(points[i]))
    reach.origin = plain(origin)
    cdef Enclosure box = enclosure_of(reach)
    row[0], row[1], row[2], row[3], row[4] = box.centre.x, box.centre.y, box.width, box.height, angle_of(box)


cdef void prepare_hull(PointSet* prepared, const Vector2* points) noexcept nogil:
    prepare_point_set(prepared, points)


cdef void prepare_halves(Triangles* prepared, const Vector2* quad) noexcept nogil:
    prepare_triangles(prepared, quad)


cdef double iou_of_hull(const PointSet* points, const Triangles* quad) noexcept nogil:
    return hull_iou(points, quad)


cdef double giou_of_hull(const Vector2* points, Vector2* gradient) noexcept nogil:
    return hull_giou(points, gradient)


cdef Bin locate_bin(const RoiJob* job, Py_ssize_t number, Py_ssize_t bin) noexcept nogil:
    cdef Roi roi
    prepare_roi(&roi, job, number)
    return bin_of(&roi, job, bin)


cdef void steps_of_bin(const Bin* bin, Real* steps) noexcept nogil:
    round_steps(bin, steps)


cdef int taps_in_bin(const RoiJob* job, Real* steps, int i, int j, Py_ssize_t* pixels, Real* weights) noexcept nogil:
    return bin_taps(job, <const Real*>steps, i, j, pixels, weights)


cdef bint takes_maximum(const RoiJob* job) noexcept nogil:
    return is_maximum(job)


cdef double lowest_of_bin(const RoiJob* job, const Bin* bin) noexcept nogil:
    return start_of_maximum(job, bin)


cdef bint locate_level(Level* level, const SampleJob* job, Py_ssize_t number) noexcept nogil:
    return find_level(level, job, number)


cdef void locate_tap(const SampleJob* job, Py_ssize_t query, Py_ssize_t tap, Py_ssize_t* place) noexcept nogil:
    cdef Py_ssize_t shift[2]
    query_corner(&job.window, query, place)
    tap_shift(&job.window, tap, shift)
    place[0], place[1] = place[0] + shift[0], place[1] + shift[1]


cdef Py_ssize_t offset_of_item(const PerPoint* numbers, const Py_ssize_t* item) noexcept nogil:
    return first_point(numbers, item[0], item[1], item[2], item[3])


cdef bint taps_at(
    Real y, Real x, const Level* level, bint clamps, Py_ssize_t* pixels, Real* weights, Real* by_y, Real* by_x
) noexcept nogil:
    return find_taps(y, x, level.height, level.width, clamps, pixels, weights, by_y, by_x)


cdef void specialise_real(Real* real) noexcept nogil:
    steps_of_bin(NULL, real)
    taps_in_bin(NULL, real, 0, 0, NULL, real)
    taps_at(real[0], real[0], NULL, False, NULL, real, real, real)


cdef void specialise_reals(float* narrow, double* wide) noexcept nogil:
    specialise_real(narrow)
    specialise_real(wide)
