# RoI pooling on the CPU. The taps are worked out as they are needed, so no memory grows with the size of a RoI.

from libc.stddef cimport ptrdiff_t
from libc.string cimport memset

from fastgeom._kernels.arrays.table cimport Block
from fastgeom._kernels.arrays.transpose cimport transpose_block
from fastgeom._kernels.compiler cimport ceil_div
from fastgeom._kernels.enums cimport PoolMethod
from fastgeom._kernels.features.bilinear cimport straddle
from fastgeom._kernels.features.bins cimport (
    Bin, Roi, bin_of, bin_taps, is_maximum, prepare_roi, round_steps, start_of_maximum,
)
from fastgeom._kernels.features.table cimport (
    FORWARD, STAGED_BINS, STAGED_CHANNELS, Pass, PoolingScratch, Real, RoiJob, SideTap,
)
from fastgeom._kernels.ranges cimport Range
from fastgeom._kernels.simd.channels cimport gather_taps, scatter_taps


cdef enum:
    LISTED_TAPS = 128
    EFFORT_PER_CALL = 1 << 22

# Some channels of one RoI's map, and the taps that wait to be applied to them.
cdef struct Mixer:
    const RoiJob* job
    char* pixels
    char* gradient  # NULL in the forward pass
    Py_ssize_t channels
    ptrdiff_t offsets[LISTED_TAPS]
    double weights[LISTED_TAPS]  # room for either precision
    bint has_totals
    double totals[STAGED_CHANNELS]  # of a large bin, whose sum would lose its digits in float32


cdef inline void gather(const Mixer* mixer, int taps, Real* values) noexcept nogil:
    gather_taps(
        <Real*>mixer.pixels, mixer.job.maps.channel_stride, mixer.offsets, <Real*>mixer.weights, taps, values,
        mixer.channels,
    )


cdef inline void apply_taps(const Mixer* mixer, int taps, Real* values) noexcept nogil:
    if not mixer.gradient:
        gather(mixer, taps, values)
        return
    scatter_taps(
        <Real*>mixer.gradient, mixer.job.maps.channel_stride, mixer.offsets, <Real*>mixer.weights, taps, values,
        mixer.channels,
    )


cdef inline void apply_full_list(Mixer* mixer, int taps, Real* values) noexcept nogil:
    cdef Py_ssize_t c
    apply_taps(mixer, taps, values)
    if mixer.gradient:
        return
    for c in range(mixer.channels):
        mixer.totals[c], values[c] = (mixer.totals[c] if mixer.has_totals else 0) + values[c], 0
    mixer.has_totals = True


cdef inline void apply_last_list(Mixer* mixer, int taps, Real* values) noexcept nogil:
    cdef Py_ssize_t c
    apply_taps(mixer, taps, values)
    for c in range(mixer.channels if mixer.has_totals else 0):
        values[c] = <Real>(values[c] + mixer.totals[c])
    mixer.has_totals = False


cdef inline int list_sample(Mixer* mixer, int listed, const Real* steps, int i, int j, Real share) noexcept nogil:
    """Append a sample's taps to those that are listed, and return the new count."""
    cdef Py_ssize_t pixels[4]
    cdef Real weights[4]
    cdef int k, taps = bin_taps(mixer.job, steps, i, j, pixels, weights)
    for k in range(taps):
        mixer.offsets[listed + k] = pixels[k] * mixer.job.maps.pixel_stride
        (<Real*>mixer.weights)[listed + k] = weights[k] * share
    return listed + taps


cdef inline void mean_of_samples(Mixer* mixer, const Bin* bin, Real* values) noexcept nogil:
    cdef Real steps[6]
    cdef int i, j, listed = 0
    round_steps(bin, steps)
    for i in range(bin.rows):
        for j in range(bin.columns):
            listed = list_sample(mixer, listed, <const Real*>steps, i, j, <Real>bin.share)
            if listed > LISTED_TAPS - 4:
                apply_full_list(mixer, listed, values)
                listed = 0
    apply_last_list(mixer, listed, values)


cdef inline Py_ssize_t close_pair(SideTap* taps, Py_ssize_t count, SideTap low, SideTap high) noexcept nogil:
    """On the map's last pixel the two are the same, and the second has no weight."""
    if low.pixel >= 0:
        taps[count], count = low, count + 1
    if high.pixel != low.pixel:
        taps[count], count = high, count + 1
    return count


cdef inline Py_ssize_t merge_side(Real first, Real step, int samples, int size, SideTap* taps) noexcept nogil:
    """List each pixel that the samples along one side touch, with its total weight."""
    cdef int pixels[2]
    cdef Real shares[2]
    cdef SideTap low = SideTap(-1, 0), high = low  # the last sample's pixels, which the next may touch too
    cdef Py_ssize_t count = 0
    cdef int i
    for i in range(samples):
        if not straddle(first + <Real>i * step, size, True, pixels, shares):
            continue
        if pixels[0] == high.pixel and pixels[0] != low.pixel:
            taps[count], count = low, count + 1
            low, high = high, SideTap(pixels[1], 0)
        elif pixels[0] != low.pixel:
            count = close_pair(taps, count, low, high)
            low, high = SideTap(pixels[0], 0), SideTap(pixels[1], 0)
        low.weight, high.weight = low.weight + shares[0], high.weight + shares[1]
    return close_pair(taps, count, low, high)


cdef inline void mean_of_plane(
    Mixer* mixer, Py_ssize_t channel, double share, const SideTap* down, Py_ssize_t rows, const SideTap* across,
    Py_ssize_t columns, Real* value,
) noexcept nogil:
    """For neighbouring columns of a channels-first map: sum down the rows, a register at a time, and then across."""
    cdef Real line[STAGED_CHANNELS]
    cdef Real* weights = <Real*>mixer.weights
    cdef Py_ssize_t band, part, top, left, width, k, start = channel * mixer.job.maps.channel_stride + across[0].pixel
    cdef double total = 0
    cdef int height
    for band in range(ceil_div(rows, LISTED_TAPS)):
        top = band * LISTED_TAPS
        height = <int>min(rows - top, LISTED_TAPS)
        for k in range(height):
            mixer.offsets[k] = start + down[top + k].pixel * mixer.job.maps.width
            weights[k] = <Real>down[top + k].weight
        for part in range(ceil_div(columns, STAGED_CHANNELS)):
            left = part * STAGED_CHANNELS
            width = min(columns - left, STAGED_CHANNELS)
            for k in range(width):
                line[k] = <Real>(value[0] * share * across[left + k].weight) if mixer.gradient else <Real>0
            if mixer.gradient:
                scatter_taps(<Real*>mixer.gradient + left, 1, mixer.offsets, weights, height, <Real*>line, width)
                continue
            gather_taps(<Real*>mixer.pixels + left, 1, mixer.offsets, weights, height, <Real*>line, width)
            for k in range(width):
                total += line[k] * across[left + k].weight
    if not mixer.gradient:
        value[0] = <Real>(total * share)


cdef inline void separable_mean(Mixer* mixer, const Bin* bin, Real* values, PoolingScratch* scratch) noexcept nogil:
    """In an axis-aligned bin, a pixel's weight is that of its row times that of its column. So it is read only once."""
    cdef SideTap* down = <SideTap*>(scratch + 1)
    cdef SideTap* across = down + scratch.capacity
    cdef Py_ssize_t width = mixer.job.maps.width, stride = mixer.job.maps.pixel_stride, line, i, j, done, count
    cdef Py_ssize_t rows = merge_side(<Real>bin.y, <Real>bin.down_y, bin.rows, <int>mixer.job.maps.height, down)
    cdef Py_ssize_t columns = merge_side(<Real>bin.x, <Real>bin.across_x, bin.columns, <int>width, across)
    cdef Real* weights = <Real*>mixer.weights
    cdef int listed = 0
    cdef double share
    if stride == 1 and columns >= 4 and across[columns - 1].pixel - across[0].pixel == columns - 1 and bin.across_x > 0:
        for i in range(mixer.channels):
            mean_of_plane(mixer, i, bin.share, down, rows, across, columns, values + i)
        return
    for i in range(rows):
        line, share, done = down[i].pixel * width, down[i].weight * bin.share, 0
        while done < columns:
            count = min(columns - done, LISTED_TAPS - listed)
            for j in range(count):
                mixer.offsets[listed + j] = (line + across[done + j].pixel) * stride
                weights[listed + j] = <Real>(share * across[done + j].weight)
            done, listed = done + count, listed + <int>count
            if listed == LISTED_TAPS:
                apply_full_list(mixer, listed, values)
                listed = 0
    apply_last_list(mixer, listed, values)


cdef inline void maximum_of_samples(Mixer* mixer, const Bin* bin, Real* values) noexcept nogil:
    """It skips NaN. The gradient goes to the first sample that has the maximum."""
    cdef Real steps[6]
    cdef Real best[STAGED_CHANNELS]
    cdef Real sample[STAGED_CHANNELS]
    cdef int best_row[STAGED_CHANNELS]
    cdef int best_column[STAGED_CHANNELS]
    cdef Py_ssize_t c, channels = mixer.channels, step = mixer.job.maps.channel_stride
    cdef int i, j, taps
    cdef bint is_greater
    round_steps(bin, steps)
    for c in range(channels):
        best[c], best_row[c], best_column[c] = <Real>start_of_maximum(mixer.job, bin), -1, -1
    for i in range(bin.rows):
        for j in range(bin.columns):
            memset(sample, 0, channels * sizeof(Real))
            gather(mixer, list_sample(mixer, 0, <const Real*>steps, i, j, <Real>1), <Real*>sample)
            for c in range(channels):
                is_greater = sample[c] > best[c]
                best_row[c], best_column[c] = i if is_greater else best_row[c], j if is_greater else best_column[c]
                best[c] = sample[c] if is_greater else best[c]
    for c in range(channels):
        if not mixer.gradient:
            values[c] = best[c]
        elif best_row[c] >= 0:
            taps = list_sample(mixer, 0, <const Real*>steps, best_row[c], best_column[c], values[c])
            for i in range(taps):
                (<Real*>mixer.gradient)[mixer.offsets[i] + c * step] += (<Real*>mixer.weights)[i]


cdef inline void transpose(
    const Real* source, Py_ssize_t source_pitch, Real* target, Py_ssize_t target_pitch, Py_ssize_t rows,
    Py_ssize_t columns,
) noexcept nogil:
    cdef ptrdiff_t row_offsets[STAGED_CHANNELS]
    cdef ptrdiff_t column_offsets[STAGED_CHANNELS]
    cdef Py_ssize_t k
    for k in range(rows):
        row_offsets[k] = k * source_pitch * sizeof(Real)
    for k in range(columns):
        column_offsets[k] = k * target_pitch * sizeof(Real)
    cdef Block block = Block(rows, columns, sizeof(Real), sizeof(Real), &row_offsets[0], &column_offsets[0])
    transpose_block(<const char*>source, <char*>target, &block)


cdef inline Py_ssize_t pool_staged(
    Real* staged, const RoiJob* job, Pass direction, Py_ssize_t number, Range bins, Range channels,
    PoolingScratch* scratch, Py_ssize_t* effort,
) noexcept nogil:
    cdef Py_ssize_t image = <Py_ssize_t>job.rois[number * (5 + job.is_rotated)], all_bins = job.rows * job.columns
    cdef Py_ssize_t start = (image * job.maps.image_stride + channels.start * job.maps.channel_stride) * sizeof(Real)
    cdef Py_ssize_t count = min(bins.stop - bins.start, STAGED_BINS), width = channels.stop - channels.start, done = 0
    # The pitch is no power of two, so that a column of the stage does not fall into one set of the cache.
    cdef Py_ssize_t pitch = width + 16 * (width % 64 == 0)
    cdef Real* pooled = <Real*>job.pooled + (number * job.maps.channels + channels.start) * all_bins + bins.start
    cdef Mixer mixer
    cdef Roi roi
    cdef Bin bin
    mixer.job, mixer.channels, mixer.has_totals = job, width, False
    mixer.pixels = job.maps.data + (start if job.maps.data else 0)
    mixer.gradient = job.maps.gradient + (start if job.maps.gradient else 0)
    prepare_roi(&roi, job, number)
    if direction == FORWARD:
        memset(staged, 0, count * pitch * sizeof(Real))
    else:
        transpose(<const Real*>pooled, all_bins, staged, pitch, width, count)
    while done < count and effort[0] < EFFORT_PER_CALL:
        bin = bin_of(&roi, job, bins.start + done)
        if is_maximum(job):
            maximum_of_samples(&mixer, &bin, staged + done * pitch)
        elif job.method == PoolMethod.MEAN and roi.sine == 0:
            separable_mean(&mixer, &bin, staged + done * pitch, scratch)
        else:
            mean_of_samples(&mixer, &bin, staged + done * pitch)
        done += 1
        effort[0] += (<Py_ssize_t>bin.rows * bin.columns + 1) * (4 + width // 4)
    if direction == FORWARD:
        transpose(<const Real*>staged, pitch, pooled, all_bins, done, width)
    return bins.start + done


cdef inline Py_ssize_t pool_bins(
    const RoiJob* job, bint is_float32, Pass direction, Py_ssize_t roi, Range bins, Range channels,
    PoolingScratch* scratch, Py_ssize_t* effort,
) noexcept nogil:
    if is_float32:
        return pool_staged(<float*>scratch.staged, job, direction, roi, bins, channels, scratch, effort)
    return pool_staged(<double*>scratch.staged, job, direction, roi, bins, channels, scratch, effort)
