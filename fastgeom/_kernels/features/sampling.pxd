# The sampler on the CPU: the columns of a deformable convolution, deformable attention and feature alignment.

from libc.stddef cimport ptrdiff_t
from libc.string cimport memset

from fastgeom._kernels.compiler cimport flattened_void, prefetch
from fastgeom._kernels.features.bilinear cimport find_taps
from fastgeom._kernels.features.places cimport Level, find_level, first_point, query_corner, tap_shift
from fastgeom._kernels.features.table cimport FORWARD, QUERY_TILE, TO_MAPS, TO_POINTS, Pass, PerPoint, Real, SampleJob
from fastgeom._kernels.ranges cimport Range
from fastgeom._kernels.simd.channels cimport dot_channels, gather_taps, scatter_taps


cdef enum:
    LISTED_TAPS = 64


cdef inline void apply_taps(
    Pass direction, Real* pixels, Py_ssize_t step, const ptrdiff_t* offsets, Real* weights, int taps, Real* values,
    Py_ssize_t channels,
) noexcept nogil:
    if direction == FORWARD:
        gather_taps(pixels, step, offsets, weights, taps, values, channels)
    elif direction == TO_MAPS:
        scatter_taps(pixels, step, offsets, weights, taps, values, channels)


cdef inline void apply_four(
    Pass direction, Real* pixels, const SampleJob* job, const Py_ssize_t* found, Real* shares, Real weight,
    Real* values, Py_ssize_t channels,
) noexcept nogil:
    cdef ptrdiff_t offsets[4]
    cdef Real weights[4]
    cdef int k
    for k in range(4):
        offsets[k], weights[k] = found[k] * job.maps.pixel_stride, shares[k] * weight
    apply_taps(direction, pixels, job.maps.channel_stride, offsets, <Real*>weights, 4, values, channels)


cdef inline void fetch_ahead(const PerPoint* numbers, const Py_ssize_t* item, int axes, size_t size) noexcept nogil:
    """A convolution may have hundreds of planes of offsets, which is more than the hardware follows."""
    cdef Py_ssize_t at = first_point(numbers, item[0], item[1], item[2], item[3])
    cdef int axis
    for axis in range(axes if numbers.data else 0):
        prefetch(numbers.data + (at + axis * numbers.strides[5]) * size)


cdef inline void sample_points(
    const SampleJob* job, Pass direction, bint is_single, Real* pixels, Real* values, Py_ssize_t channels,
    const Py_ssize_t* item, Real base_y, Real base_x,
) noexcept nogil:
    """`item` is the image, query, tap and group. If `is_single`, it has one point, no levels and no clamping."""
    cdef bint has_levels = not is_single and job.level_shapes != NULL, clamps = not is_single and job.clamps != 0
    cdef Py_ssize_t place = first_point(&job.places, item[0], item[1], item[2], item[3])
    cdef Py_ssize_t weight_at = first_point(&job.weights, item[0], item[1], item[2], item[3])
    cdef Py_ssize_t points = 1 if is_single else job.points, step = job.maps.channel_stride, number, point, at
    cdef const Real* places = <const Real*>job.places.data
    cdef Py_ssize_t found[4]
    cdef Real shares[4]
    cdef Real by_y[4]
    cdef Real by_x[4]
    cdef ptrdiff_t offsets[LISTED_TAPS]
    cdef Real weights[LISTED_TAPS]
    cdef Real scale_y = 1, scale_x = 1, y, x, weight, product, to_y, to_x, to_weight
    cdef int k, listed = 0, y_axis = has_levels
    cdef bint is_on_map
    cdef Level level = Level(0, <int>job.maps.height, <int>job.maps.width)
    for number in range(job.levels if has_levels else 1):
        if has_levels:
            find_level(&level, job, number)
            scale_y, scale_x, base_y, base_x = <Real>level.height, <Real>level.width, -0.5, -0.5
        for point in range(number * points, number * points + points):
            at = place + point * job.places.strides[4]
            y = places[at + y_axis * job.places.strides[5]] * scale_y + base_y
            x = places[at + (1 - y_axis) * job.places.strides[5]] * scale_x + base_x
            weight = (<Real*>job.weights.data)[weight_at + point * job.weights.strides[4]] if job.weights.data else 1
            to_y = to_x = to_weight = 0
            is_on_map = find_taps(y, x, level.height, level.width, clamps, found, shares, by_y, by_x)
            if is_on_map and is_single and direction != TO_POINTS and found[0] >= 0 and found[3] >= 0:
                # All four taps are on the map, so the compiler can keep them in registers.
                apply_four(direction, pixels, job, found, <Real*>shares, weight, values, channels)
                return
            if is_on_map:
                for k in range(4):
                    if found[k] < 0:
                        continue
                    at = (level.start + found[k]) * job.maps.pixel_stride
                    if direction == TO_POINTS:
                        product = dot_channels(pixels + at, step, values, channels)
                        to_y, to_x = to_y + product * by_y[k], to_x + product * by_x[k]
                        to_weight += product * shares[k]
                    else:
                        offsets[listed], weights[listed], listed = at, shares[k] * weight, listed + 1
                to_y, to_x = to_y * weight * scale_y, to_x * weight * scale_x
            if not is_single and listed > LISTED_TAPS - 4:
                apply_taps(direction, pixels, step, offsets, <Real*>weights, listed, values, channels)
                listed = 0
            if direction == TO_POINTS:
                at = first_point(&job.place_gradient, item[0], item[1], item[2], item[3])
                at += point * job.place_gradient.strides[4]
                (<Real*>job.place_gradient.data)[at + y_axis * job.place_gradient.strides[5]] = to_y
                (<Real*>job.place_gradient.data)[at + (1 - y_axis) * job.place_gradient.strides[5]] = to_x
            if direction == TO_POINTS and job.weight_gradient.data:
                at = first_point(&job.weight_gradient, item[0], item[1], item[2], item[3])
                (<Real*>job.weight_gradient.data)[at + point * job.weight_gradient.strides[4]] = to_weight
    apply_taps(direction, pixels, step, offsets, <Real*>weights, listed, values, channels)


cdef inline void sample_queries(
    Real* maps, SampleJob job, Pass direction, bint is_single, Py_ssize_t image, Range queries, Range channels
) noexcept nogil:
    """The queries are the inner loop, as a convolution's offsets are channels-first."""
    cdef Py_ssize_t corners[QUERY_TILE][2]
    cdef Py_ssize_t shift[2]
    cdef Py_ssize_t item[4]
    cdef Py_ssize_t size = job.maps.channels // job.groups, row = job.taps * job.maps.channels
    cdef Py_ssize_t count = queries.stop - queries.start, tap, group, k, first, width
    cdef Real* samples = <Real*>job.samples + (image * job.queries + queries.start) * row
    for k in range(count):
        query_corner(&job.window, queries.start + k, corners[k])
    if direction == FORWARD:
        memset(samples, 0, count * row * sizeof(Real))
    for group in range(channels.start // size, (channels.stop + size - 1) // size):
        first = max(group * size, channels.start)
        width = min(group * size + size, channels.stop) - first
        for tap in range(job.taps):
            tap_shift(&job.window, tap, shift)
            item[0], item[1], item[2], item[3] = image, min(queries.stop + QUERY_TILE, job.queries) - 1, tap, group
            if is_single:
                fetch_ahead(&job.places, item, 2, sizeof(Real))
                fetch_ahead(&job.weights, item, 1, sizeof(Real))
                fetch_ahead(&job.place_gradient, item, 2, sizeof(Real))
            for k in range(count):
                item[1] = queries.start + k
                sample_points(
                    &job, direction, is_single, maps + image * job.maps.image_stride + first * job.maps.channel_stride,
                    samples + k * row + tap * job.maps.channels + first, width, item,
                    <Real>(corners[k][0] + shift[0]), <Real>(corners[k][1] + shift[1]),
                )


cdef inline void sample_in_direction(
    Real* maps, const SampleJob* job, Pass direction, bint is_single, Py_ssize_t image, Range queries, Range channels
) noexcept nogil:
    if direction == FORWARD:
        sample_queries(maps, job[0], FORWARD, is_single, image, queries, channels)
    elif direction == TO_MAPS:
        sample_queries(maps, job[0], TO_MAPS, is_single, image, queries, channels)
    else:
        sample_queries(maps, job[0], TO_POINTS, is_single, image, queries, channels)


cdef inline flattened_void sample_tile(
    const SampleJob* job, bint is_float32, Pass direction, Py_ssize_t image, Range queries, Range channels
) noexcept nogil:
    """Each call below has constant arguments, and so becomes a loop of its own. float64 shares one loop."""
    cdef char* maps = job.maps.gradient if direction == TO_MAPS else job.maps.data
    if not is_float32:
        sample_queries(<double*>maps, job[0], direction, False, image, queries, channels)
    elif job.points == 1 and not job.level_shapes and not job.clamps:
        sample_in_direction(<float*>maps, job, direction, True, image, queries, channels)
    else:
        sample_in_direction(<float*>maps, job, direction, False, image, queries, channels)
