// RoI pooling. A block takes a run of bins, and a thread some channels of one bin. The results pass through shared
// memory, because the maps are read along their channels and the result is written along its bins.
#include "channels.cuh"

constexpr int TILE_BINS = 64, TILE_CHANNELS = 256 / sizeof(Real);  // as in _features/cuda.py

struct PlacedBin {
    Real steps[6], share, lowest;
    int rows, columns;
    i64 image_start, result_start;  // of channel 0; the first is negative if the RoI's index is no map's
};

__forceinline__ PlacedBin place_bin(const RoiJob& job, i64 number) {
    i64 bins = job.rows * job.columns, roi = number / bins;
    double image = job.rois[roi * (5 + job.is_rotated)];
    bool has_map = image >= 0 && image < job.maps.images && image == floor(image);
    Bin bin = locate_bin(&job, roi, number % bins);
    PlacedBin placed;
    steps_of_bin(&bin, placed.steps);
    placed.share = bin.share, placed.lowest = lowest_of_bin(&job, &bin);
    placed.rows = has_map ? bin.rows : 0, placed.columns = bin.columns;
    placed.image_start = has_map ? i64(image) * job.maps.image_stride : -1;
    placed.result_start = roi * job.maps.channels * bins + number % bins;
    return placed;
}

// `visit(offset, weight)` gets each tap of sample (i, j).
template <class Visit> __forceinline__ void for_each_tap(const RoiJob& job, Real* steps, int i, int j, Visit visit) {
    int64_t pixels[4];
    Real weights[4];
    int taps = taps_in_bin(&job, steps, i, j, pixels, weights);
#pragma unroll
    for (int k = 0; k < 4; ++k)
        if (k < taps) visit(pixels[k] * job.maps.pixel_stride, weights[k]);
}

// Return the mean or the maximum, and note the first sample that has the maximum.
template <int N>
__forceinline__ Pack<N, Real> pool_bin(const RoiJob& job, PlacedBin& bin, i64 start, int& best_row, int& best_column) {
    const Stored* pixels = (const Stored*)job.maps.data + start;
    bool is_maximum = takes_maximum(&job);
    Pack<N, Real> result;
    for (int k = 0; k < N; ++k) result.channels[k] = is_maximum ? bin.lowest : 0;
    for (int i = 0; i < bin.rows; ++i) {
        Pack<N, Real> line = {};  // a sum of sums loses fewer digits in a large bin
        for (int j = 0; j < bin.columns; ++j) {
            for_each_tap(job, bin.steps, i, j, [&](i64 at, Real weight) { add_weighted(line, weight, pixels + at); });
            for (int k = 0; k < N && is_maximum; ++k) {
                if (line.channels[k] > result.channels[k]) result.channels[k] = line.channels[k], best_row = i, best_column = j;
                line.channels[k] = 0;
            }
        }
        for (int k = 0; k < N; ++k) result.channels[k] = fma(line.channels[k], bin.share, result.channels[k]);
    }
    return result;
}

template <int N>
__forceinline__ void spread_bin(const RoiJob& job, PlacedBin& bin, i64 start, Sums sums, const Pack<N, Real>& gradient) {
    auto spread_sample = [&](int i, int j, Real share) {
        for_each_tap(job, bin.steps, i, j, [&](i64 at, Real weight) { sums.add(start + at, weight * share, gradient); });
    };
    if (N == 1 && takes_maximum(&job)) {
        int row = -1, column = -1;
        pool_bin<1>(job, bin, start, row, column);
        if (row >= 0) spread_sample(row, column, 1);
        return;
    }
    for (int i = 0; i < bin.rows; ++i)
        for (int j = 0; j < bin.columns; ++j) spread_sample(i, j, bin.share);
}

struct Tile {
    PlacedBin bins[TILE_BINS];
    Real staged[TILE_CHANNELS][TILE_BINS + 1];
};

template <bool IS_BACKWARD, int N>
__forceinline__ void work_on_tile(const RoiJob& job, Tile& tile, int bins, i64 first_channel, int channels, Sums sums) {
    int packs = channels / N, unused;
    for (int item = threadIdx.x; item < bins * packs; item += THREADS) {
        // Neighbouring threads read neighbouring addresses.
        bool is_channels_last = job.maps.channel_stride == 1;
        int number = is_channels_last ? item / packs : item % bins, channel = (is_channels_last ? item % packs : item / bins) * N;
        PlacedBin bin = tile.bins[number];
        i64 start = bin.image_start + (first_channel + channel) * job.maps.channel_stride;
        Pack<N, Real> values;
        if (IS_BACKWARD) {
            for (int k = 0; k < N; ++k) values.channels[k] = tile.staged[channel + k][number];
            spread_bin(job, bin, start, sums, values);
        } else {
            values = pool_bin<N>(job, bin, start, unused, unused);
            for (int k = 0; k < N; ++k) tile.staged[channel + k][number] = bin.image_start < 0 ? NAN : values.channels[k];
        }
    }
}

// The tiles of channels are dealt out to `slices` blocks.
template <bool IS_BACKWARD> __forceinline__ void work_on_bins(const RoiJob& job, i64 slices, Sums sums) {
    __shared__ Tile tile;
    i64 bins_per_roi = job.rows * job.columns, all_bins = job.count * bins_per_roi;
    bool takes_packs = job.maps.channel_stride == 1 && job.maps.channels % 4 == 0
        && (IS_BACKWARD ? sums.takes_packs() && !takes_maximum(&job) : is_aligned(job.maps.data));
    FOR_EACH_TASK(task, tiles_for(all_bins, TILE_BINS) * slices) {
        i64 first_bin = task / slices * TILE_BINS;
        int bins = min_of(TILE_BINS, all_bins - first_bin), own = threadIdx.x % TILE_BINS;
        __syncthreads();
        if (threadIdx.x < bins) tile.bins[own] = place_bin(job, first_bin + own);
        for (i64 first = task % slices * TILE_CHANNELS; first < job.maps.channels; first += slices * TILE_CHANNELS) {
            int channels = min_of(TILE_CHANNELS, job.maps.channels - first);
            auto move_results = [&] {
                __syncthreads();
                for (int channel = threadIdx.x / TILE_BINS; channel < channels && own < bins; channel += THREADS / TILE_BINS) {
                    Stored& pooled = ((Stored*)job.pooled)[tile.bins[own].result_start + (first + channel) * bins_per_roi];
                    if (IS_BACKWARD) tile.staged[channel][own] = widen(pooled);
                    else assign(pooled, tile.staged[channel][own]);
                }
            };
            if (IS_BACKWARD) move_results();
            __syncthreads();
            if (takes_packs) work_on_tile<IS_BACKWARD, 4>(job, tile, bins, first, channels, sums);
            else work_on_tile<IS_BACKWARD, 1>(job, tile, bins, first, channels, sums);
            if (!IS_BACKWARD) move_results();
        }
    }
}

KERNEL pool_bins(RoiJob job, i64 slices) { work_on_bins<false>(job, slices, {}); }

KERNEL spread_bins(RoiJob job, i64 slices, const Real* scale) { work_on_bins<true>(job, slices, {job.maps.gradient, scale}); }
