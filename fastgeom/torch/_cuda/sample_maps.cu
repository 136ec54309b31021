// The sampler. An item is one group of channels, for one tap of one query. Its channels go to neighbouring threads.
#include "channels.cuh"

__forceinline__ Real read_number(const PerPoint& numbers, i64 at) {
    if (numbers.dtype == FLOAT32) return ((const float*)numbers.data)[at];
    if (numbers.dtype == FLOAT64) return ((const double*)numbers.data)[at];
    return numbers.dtype == FLOAT16 ? widen(((const Half*)numbers.data)[at]) : widen(((const BFloat16*)numbers.data)[at]);
}

__forceinline__ void write_number(const PerPoint& numbers, i64 at, Real value) {
    if (numbers.dtype == FLOAT32) ((float*)numbers.data)[at] = value;
    else if (numbers.dtype == FLOAT64) ((double*)numbers.data)[at] = value;
    else if (numbers.dtype == FLOAT16) assign(((Half*)numbers.data)[at], value);
    else assign(((BFloat16*)numbers.data)[at], value);
}

struct Item {
    int64_t index[4];  // its image, query, tap and group
    i64 start;         // of its channels in the maps
};

__forceinline__ Item item_of(const SampleJob& job, i64 number, i64 group_size) {
    i64 taps = number / job.groups, queries = taps / job.taps, image = queries / job.queries, group = number - taps * job.groups;
    return {
        {image, queries - image * job.queries, taps - queries * job.taps, group},
        image * job.maps.image_stride + group * group_size * job.maps.channel_stride,
    };
}

struct Sample {
    i64 offsets[4];  // negative for a tap that is off the map
    Real shares[4], by_y[4], by_x[4];
    Real weight, scale_y, scale_x;
    bool is_on_map;
};

// `visit(point, sample)` gets each point of an item. Return false if some level does not lie within the maps.
template <class Visit> __forceinline__ bool for_each_point(const SampleJob& job, const Item& item, Visit visit) {
    i64 first_place = offset_of_item(&job.places, item.index), first_weight = offset_of_item(&job.weights, item.index);
    int y_axis = job.level_shapes != nullptr;
    int64_t tap[2] = {};
    if (!job.level_shapes) locate_tap(&job, item.index[1], item.index[2], tap);
    Real base_y = job.level_shapes ? Real(-0.5) : Real(tap[0]), base_x = job.level_shapes ? Real(-0.5) : Real(tap[1]);
    bool levels_fit = true;
    for (int number = 0, point = 0; number < job.levels; ++number) {
        Level level;
        levels_fit &= locate_level(&level, &job, number);
        Sample sample;
        sample.scale_y = job.level_shapes ? level.height : 1, sample.scale_x = job.level_shapes ? level.width : 1;
        for (int stop = point + int(job.points); point < stop; ++point) {
            i64 at = first_place + point * job.places.strides[4];
            Real y = read_number(job.places, at + y_axis * job.places.strides[5]) * sample.scale_y + base_y;
            Real x = read_number(job.places, at + (1 - y_axis) * job.places.strides[5]) * sample.scale_x + base_x;
            int64_t pixels[4] = {-1, -1, -1, -1};
            sample.weight = job.weights.data ? read_number(job.weights, first_weight + point * job.weights.strides[4]) : 1;
            sample.is_on_map = taps_at(y, x, &level, job.clamps, pixels, sample.shares, sample.by_y, sample.by_x);
#pragma unroll
            for (int k = 0; k < 4; ++k) sample.offsets[k] = pixels[k] < 0 ? -1 : (level.start + pixels[k]) * job.maps.pixel_stride;
            visit(point, sample);
        }
    }
    return levels_fit;
}

__forceinline__ i64 item_count(const SampleJob& job) { return job.maps.images * job.queries * job.taps * job.groups; }

__forceinline__ bool has_packs(const SampleJob& job) {
    return job.maps.channel_stride == 1 && job.maps.channels / job.groups % 4 == 0 && is_aligned(job.maps.data) && is_aligned(job.samples);
}

template <int N> __forceinline__ void sample_packs(const SampleJob& job) {
    i64 size = job.maps.channels / job.groups, packs = size / N;
    FOR_EACH_ITEM(number, item_count(job) * packs) {
        Item item = item_of(job, number / packs, size);
        const Stored* pixels = (const Stored*)job.maps.data + item.start + number % packs * N * job.maps.channel_stride;
        Pack<N, Real> sum = {};
        bool is_valid = for_each_point(job, item, [&](int, const Sample& sample) {
#pragma unroll
            for (int k = 0; k < 4; ++k)
                if (sample.offsets[k] >= 0) add_weighted(sum, sample.shares[k] * sample.weight, pixels + sample.offsets[k]);
        });
        Pack<N> result;
        for (int k = 0; k < N; ++k) assign(result.channels[k], is_valid ? sum.channels[k] : NAN);
        ((Pack<N>*)job.samples)[number] = result;
    }
}

KERNEL sample_points(SampleJob job) {
    if (has_packs(job)) sample_packs<4>(job);
    else sample_packs<1>(job);
}

// One pass gives all three gradients. Up to a warp shares an item, and sums the gradients of its points.
template <int N> __forceinline__ void spread_packs(const SampleJob& job, Sums sums) {
    i64 size = job.maps.channels / job.groups, items = item_count(job);
    int lanes = 1, y_axis = job.level_shapes != nullptr;
    while (lanes < WARP && lanes * N < size) lanes *= 2;
    FOR_EACH_TASK(task, tiles_for(items, THREADS / lanes)) {
        i64 number = task * (THREADS / lanes) + threadIdx.x / lanes;
        bool is_spare = number >= items;  // it still has to take part in the sums
        Item item = item_of(job, is_spare ? 0 : number, size);
        for_each_point(job, item, [&](int point, const Sample& sample) {
            Real to_y = 0, to_x = 0, to_weight = 0;
            for (i64 channel = threadIdx.x % lanes * N; channel < size && !is_spare; channel += lanes * N) {
                Pack<N, Real> gradient = read_pack<N>((const Stored*)job.samples + number * size + channel);
#pragma unroll
                for (int k = 0; k < 4; ++k) {
                    if (sample.offsets[k] < 0) continue;
                    i64 at = item.start + channel * job.maps.channel_stride + sample.offsets[k];
                    if (sums.data) sums.add(at, sample.shares[k] * sample.weight, gradient);
                    if (!job.place_gradient.data) continue;
                    Pack<N, Real> pixel = read_pack<N>((const Stored*)job.maps.data + at);
                    Real product = 0;
                    for (int c = 0; c < N; ++c) product = fma(pixel.channels[c], gradient.channels[c], product);
                    to_y = fma(product, sample.by_y[k], to_y), to_x = fma(product, sample.by_x[k], to_x);
                    to_weight = fma(product, sample.shares[k], to_weight);
                }
            }
            if (!job.place_gradient.data) return;
            to_y = sum_over_lanes(to_y, lanes), to_x = sum_over_lanes(to_x, lanes);
            if (job.weight_gradient.data) to_weight = sum_over_lanes(to_weight, lanes);
            if (is_spare || threadIdx.x % lanes) return;
            const PerPoint &places = job.place_gradient, &weights = job.weight_gradient;
            i64 at = offset_of_item(&places, item.index) + point * places.strides[4];
            Real weight = sample.is_on_map ? sample.weight : 0;
            write_number(places, at + y_axis * places.strides[5], to_y * weight * sample.scale_y);
            write_number(places, at + (1 - y_axis) * places.strides[5], to_x * weight * sample.scale_x);
            if (weights.data) write_number(weights, offset_of_item(&weights, item.index) + point * weights.strides[4], to_weight);
        });
    }
}

KERNEL spread_points(SampleJob job, const Real* scale) {
    Sums sums = {job.maps.gradient, scale};
    if (has_packs(job) && (!sums.data || sums.takes_packs())) spread_packs<4>(job, sums);
    else spread_packs<1>(job, sums);
}
