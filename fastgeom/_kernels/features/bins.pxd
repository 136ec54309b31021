# Where the samples of a RoI's bins lie, on the CPU and in CUDA.

from libc.float cimport DBL_MAX
from libc.math cimport ceil, cos, fabs, floor, sin

from fastgeom._kernels.enums cimport PoolMethod
from fastgeom._kernels.features.bilinear cimport find_taps
from fastgeom._kernels.features.table cimport Real, RoiJob


# One axis of a RoI, in its own frame, in pixels of the map.
cdef struct RoiSide:
    double size
    double map_start, map_end  # of the places that can touch the map

cdef struct Roi:
    RoiSide down, across
    double y, x  # its centre if it is rotated, and otherwise its first corner
    double cosine, sine
    bint is_finite

cdef struct BinSide:
    double first, step, share
    int count

# Sample (i, j) lies at y + i * down_y + j * across_y, and likewise for x.
cdef struct Bin:
    double y, x, down_y, down_x, across_y, across_x
    double share  # of one sample in the mean; 0 if the bin has none, not even outside the map
    int rows, columns


cdef inline double narrowed(const RoiJob* job, double value) noexcept nogil:
    """Sizes keep the RoIs' precision, as in mmcv, because their rounding decides how many samples a bin has."""
    return <double><float>value if job.has_float32_rois else value


cdef inline double within(double value, double low, double high) noexcept nogil:
    return min(value, high) if value > low else low


cdef inline RoiSide roi_side(
    const RoiJob* job, double size, double y, double x, double sine, double cosine
) noexcept nogil:
    """The side runs along (sine, cosine), as y and x."""
    cdef double top = (-1 - y) * sine, bottom = (job.maps.height - y) * sine
    cdef double left = (-1 - x) * cosine, right = (job.maps.width - x) * cosine
    return RoiSide(size, min(top, bottom) + min(left, right), max(top, bottom) + max(left, right))


cdef inline void prepare_roi(Roi* roi, const RoiJob* job, Py_ssize_t number) noexcept nogil:
    """The angle is that of `clockwise=False`."""
    cdef const double* row = job.rois + number * (5 + job.is_rotated) + 1
    cdef double scale = narrowed(job, job.scale), shift = 0.5 if job.aligned else 0
    cdef double angle = row[4] if job.is_rotated else 0
    cdef double pivot[2]
    cdef double size[2]
    cdef int k
    roi.is_finite = fabs(angle) <= DBL_MAX
    for k in range(2):
        pivot[k] = narrowed(job, narrowed(job, row[k] * scale) - shift)
        # Whole pixels include the last one.
        size[k] = narrowed(job, narrowed(job, row[k + 2] + <int>(job.method == PoolMethod.PIXELS)) * scale)
        if not job.is_rotated:
            size[k] = narrowed(job, narrowed(job, size[k] - shift) - pivot[k])
        if size[k] < 1 and not job.aligned and job.method != PoolMethod.PIXELS:
            size[k] = 1
        roi.is_finite &= fabs(pivot[k]) <= DBL_MAX and fabs(size[k]) <= DBL_MAX
    roi.x, roi.y, roi.cosine, roi.sine = pivot[0], pivot[1], 1, 0
    if job.is_rotated:
        roi.cosine, roi.sine = cos(angle), sin(angle)
    roi.down = roi_side(job, size[1], roi.y, roi.x, roi.cosine, roi.sine)
    roi.across = roi_side(job, size[0], roi.y, roi.x, -roi.sine, roi.cosine)


cdef inline BinSide sampled_side(const RoiJob* job, RoiSide side, int index, int bins) noexcept nogil:
    cdef double grid = <double>job.samples if job.samples else ceil(narrowed(job, side.size / bins))
    if grid <= 0:
        return BinSide(0, 0, 0, 0)
    cdef double bin_size = side.size / bins, step = bin_size / grid
    cdef double origin = bin_size * (index - 0.5 * bins * job.is_rotated) + step / 2
    if job.samples:
        return BinSide(origin, step, 1 / grid, <int>job.samples)
    # A huge RoI has a huge grid, so leave out what cannot touch the map. One such sample stays, for a maximum's sake.
    cdef double first = within(floor((side.map_start - origin) / step) - 1, 0, grid)
    cdef double last = within(ceil((side.map_end - origin) / step) + 2, 0, grid)
    # Samples are over half a pixel apart. Rounding may say otherwise, for a RoI far beyond any image.
    cdef double count = within(last - first, 0, 2.0 * (job.maps.height + job.maps.width) + 10)
    return BinSide(origin + first * step, step, 1 / grid, <int>count)


cdef inline BinSide pixel_side(
    const RoiJob* job, double start, double size, int index, int bins, int pixels
) noexcept nogil:
    """The whole pixels that a bin touches."""
    cdef double bin_size = narrowed(job, size / bins)
    cdef double first = floor(within(narrowed(job, narrowed(job, index * bin_size) + start), 0, pixels))
    cdef double last = ceil(within(narrowed(job, narrowed(job, (index + 1) * bin_size) + start), 0, pixels))
    return BinSide(first, 1, 1, <int>(last - first) if size > 0 else 0)


cdef inline Bin bin_of(const Roi* roi, const RoiJob* job, Py_ssize_t number) noexcept nogil:
    cdef int row = <int>(number // job.columns), column = <int>(number % job.columns)
    cdef BinSide down, across
    if not roi.is_finite:
        return Bin(0, 0, 0, 0, 0, 0, 1, 0, 0)
    if job.method == PoolMethod.PIXELS:
        down = pixel_side(job, roi.y, roi.down.size, row, <int>job.rows, <int>job.maps.height)
        across = pixel_side(job, roi.x, roi.across.size, column, <int>job.columns, <int>job.maps.width)
        return Bin(down.first, across.first, 1, 0, 0, 1, 1, down.count, across.count)
    down = sampled_side(job, roi.down, row, <int>job.rows)
    across = sampled_side(job, roi.across, column, <int>job.columns)
    return Bin(
        (roi.y + down.first * roi.cosine) - across.first * roi.sine,
        (roi.x + down.first * roi.sine) + across.first * roi.cosine,
        down.step * roi.cosine, down.step * roi.sine, -across.step * roi.sine, across.step * roi.cosine,
        down.share * across.share, down.count, across.count,
    )


cdef inline void round_steps(const Bin* bin, Real* steps) noexcept nogil:
    """The samples are placed in the maps' own precision."""
    steps[0], steps[1], steps[2] = <Real>bin.y, <Real>bin.down_y, <Real>bin.across_y
    steps[3], steps[4], steps[5] = <Real>bin.x, <Real>bin.down_x, <Real>bin.across_x


cdef inline int bin_taps(
    const RoiJob* job, const Real* steps, int i, int j, Py_ssize_t* pixels, Real* weights
) noexcept nogil:
    """Find the taps of a bin's sample (i, j), and return their number: 0, 1 or 4."""
    cdef Real y = steps[0] + <Real>i * steps[1] + <Real>j * steps[2]
    cdef Real x = steps[3] + <Real>i * steps[4] + <Real>j * steps[5]
    cdef Real by_y[4]
    cdef Real by_x[4]
    cdef int k
    if job.method == PoolMethod.PIXELS:
        pixels[0] = min(<Py_ssize_t>y, job.maps.height - 1) * job.maps.width + min(<Py_ssize_t>x, job.maps.width - 1)
        weights[0] = <Real>1
        return 1
    if not find_taps(y, x, <int>job.maps.height, <int>job.maps.width, True, pixels, weights, by_y, by_x):
        return 0
    if job.method == PoolMethod.MEAN_BY_Y or job.method == PoolMethod.MEAN_BY_X:
        for k in range(4):
            weights[k] = by_y[k] if job.method == PoolMethod.MEAN_BY_Y else by_x[k]
    return 4


cdef inline bint is_maximum(const RoiJob* job) noexcept nogil:
    return job.method == PoolMethod.MAXIMUM or job.method == PoolMethod.PIXELS


cdef inline double start_of_maximum(const RoiJob* job, const Bin* bin) noexcept nogil:
    """A bin that lies wholly outside the map gives 0."""
    return job.lowest if (bin.rows and bin.columns) or bin.share == 0 else 0
