# The jobs on feature maps, as the CPU's kernels and the CUDA kernels take them. Python packs them as 8-byte words.

from libc.stdint cimport int64_t

from fastgeom._kernels.ranges cimport Range


ctypedef fused Real:
    float
    double

cdef enum:
    STAGED_BINS = 64
    STAGED_CHANNELS = 256  # the most that one call of `pool_bins` takes
    QUERY_TILE = 16  # the most that one call of `sample_tile` takes

# A batch of maps, channels-first or channels-last. The strides count elements.
cdef struct Maps:
    char* data
    char* gradient  # with the same strides; a backward pass adds to it
    Py_ssize_t images, channels, height, width, image_stride, pixel_stride, channel_stride

cdef struct RoiJob:
    Maps maps
    char* pooled  # (RoIs, channels, rows, columns); in a backward pass, its gradient
    const double* rois  # the index of a map, and then x1, y1, x2, y2 or x, y, w, h, angle
    Py_ssize_t count, is_rotated, has_float32_rois
    Py_ssize_t method, rows, columns
    Py_ssize_t samples  # along each side of a bin; 0 for about one to a pixel
    Py_ssize_t aligned
    double scale
    double lowest  # where a maximum starts

# A tensor of shape (images, queries, taps, groups, points), or with a last axis of two coordinates.
cdef struct PerPoint:
    char* data
    Py_ssize_t dtype
    Py_ssize_t strides[6]

# The convolution whose taps the places are offsets from. Its outputs are the queries. Pairs are y and x.
cdef struct Window:
    Py_ssize_t first_query, output_width, kernel_width
    Py_ssize_t stride[2]
    Py_ssize_t padding[2]
    Py_ssize_t dilation[2]

# For each query, tap and group of channels: the weighted sum of some points' bilinear samples.
cdef struct SampleJob:
    Maps maps
    char* samples  # (images, queries, taps, channels); in a backward pass, their gradient
    PerPoint places, weights  # with no weights, each is 1
    PerPoint place_gradient, weight_gradient
    # With levels, each image's pixels are several maps, and each map takes an equal share of the points. A place is
    # then x and y from 0 to 1. Otherwise it is y and x in pixels.
    const int64_t* level_shapes
    const int64_t* level_starts
    Py_ssize_t levels, queries, taps, groups
    Py_ssize_t points  # of each level
    Py_ssize_t clamps
    Window window

cdef enum Pass:
    FORWARD
    TO_MAPS
    TO_POINTS  # the gradients of the places and the weights

# The taps along one side of an axis-aligned bin, and the channels of the bins on their way to or from the result.
cdef struct PoolingScratch:
    double staged[STAGED_BINS * (STAGED_CHANNELS + 16)]
    Py_ssize_t capacity  # of each of the two lists that follow it

cdef struct SideTap:
    Py_ssize_t pixel
    double weight

cdef struct FeatureKernels:
    # Pool some of a RoI's bins, or spread their gradient. It stops after some effort, and returns the next bin.
    Py_ssize_t (*pool_bins)(
        const RoiJob* job, bint is_float32, Pass direction, Py_ssize_t roi, Range bins, Range channels,
        PoolingScratch* scratch, Py_ssize_t* effort,
    ) noexcept nogil

    # For TO_POINTS, the channels must be whole groups.
    void (*sample_tile)(
        const SampleJob* job, bint is_float32, Pass direction, Py_ssize_t image, Range queries, Range channels
    ) noexcept nogil
