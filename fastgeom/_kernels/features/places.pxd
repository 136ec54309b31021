# Where the sampler's points lie, on the CPU and in CUDA.

from fastgeom._kernels.features.table cimport PerPoint, SampleJob, Window


cdef enum:
    LONGEST_SIDE = 1 << 28

cdef struct Level:
    Py_ssize_t start  # its first pixel
    int height, width


cdef inline bint find_level(Level* level, const SampleJob* job, Py_ssize_t number) noexcept nogil:
    """Return False, and leave a level with no pixels, if it does not lie within the maps."""
    cdef Py_ssize_t height = job.maps.height, width = job.maps.width, start = 0
    cdef bint fits = True
    if job.level_shapes:
        height, width, start = job.level_shapes[2 * number], job.level_shapes[2 * number + 1], job.level_starts[number]
        fits = 0 <= height <= LONGEST_SIDE and 0 <= width <= LONGEST_SIDE
        fits = fits and 0 <= start <= job.maps.width - height * width
    level[0] = Level(start, <int>height, <int>width) if fits else Level(0, 0, 0)
    return fits


cdef inline void query_corner(const Window* window, Py_ssize_t query, Py_ssize_t* corner) noexcept nogil:
    """The y and x of a query's first tap."""
    query += window.first_query
    corner[0] = query // window.output_width * window.stride[0] - window.padding[0]
    corner[1] = query % window.output_width * window.stride[1] - window.padding[1]


cdef inline void tap_shift(const Window* window, Py_ssize_t tap, Py_ssize_t* shift) noexcept nogil:
    shift[0] = tap // window.kernel_width * window.dilation[0]
    shift[1] = tap % window.kernel_width * window.dilation[1]


cdef inline Py_ssize_t first_point(
    const PerPoint* numbers, Py_ssize_t image, Py_ssize_t query, Py_ssize_t tap, Py_ssize_t group
) noexcept nogil:
    return (
        image * numbers.strides[0] + query * numbers.strides[1] + tap * numbers.strides[2] + group * numbers.strides[3]
    )
