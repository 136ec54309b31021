// Farthest point sampling. A block takes a frame, as each sample depends on the last.
#include "clouds.cuh"

constexpr int MAX_THREADS = 1024;

#define WIDE_KERNEL extern "C" __global__ __launch_bounds__(MAX_THREADS) void

// A point and its gap to the samples, as integers that rise as it gets better. Ties go to the lowest row.
struct Candidate {
    unsigned long long gap;
    unsigned inverted_row;

    __forceinline__ void challenge(Candidate other) {
        if (other.gap > gap || (other.gap == gap && other.inverted_row > inverted_row)) *this = other;
    }
};

__forceinline__ Candidate best_of_warp(Candidate own) {
    unsigned high = warp_maximum(own.gap >> 32), low = warp_maximum(own.gap >> 32 == high ? unsigned(own.gap) : 0);
    unsigned long long gap = (unsigned long long)high << 32 | low;
    return {gap, warp_maximum(own.gap == gap ? own.inverted_row : 0)};
}

// Turns alternate between two tables, so that one barrier is enough.
__forceinline__ Candidate best_of_block(Candidate own, i64 turn) {
    __shared__ Candidate of_warps[2][MAX_THREADS / WARP];
    own = best_of_warp(own);
    if (!lane()) of_warps[turn % 2][threadIdx.x / WARP] = own;
    __syncthreads();
    return best_of_warp(lane() < blockDim.x / WARP ? of_warps[turn % 2][lane()] : Candidate{});
}

// Keys that sort the points by frame, and then along a Morton curve. They affect only the speed.
KERNEL morton_keys(Cloud points, const Real* low, const Real* high, i64* keys) {
    Real span = fmax(fmax(high[0] - low[0], high[1] - low[1]), high[2] - low[2]);
    FOR_EACH_ITEM(row, points.rows) {
        unsigned code = 0;
        for (int axis = 0; axis < 3; ++axis) {
            Real scaled = (points.planes[axis * points.rows + row] - low[axis]) / span * 1023;
            unsigned cell = scaled > 0 && scaled < 1024 ? unsigned(scaled) : 0;
            for (int bit = 0; bit < 10; ++bit) code |= (cell >> bit & 1) << (3 * bit + axis);
        }
        keys[row] = points.frame_of(row) << 30 | code;
    }
}

// Each thread minds a leaf: a run of points along the curve, with its bounds and its best candidate. A new sample visits
// only the leaves that it can change, and the whole warp works on each. Once every gap is 0, the first row repeats.
// `sorted`, `rows` and `gaps` are scratch.
WIDE_KERNEL sample_farthest(
    Cloud points, const i64* order, Cloud sorted, unsigned* rows, double* gaps, Frames samples, i64 is_stacked, int* out
) {
    int warps = blockDim.x / WARP, warp = threadIdx.x / WARP;
    FOR_EACH_TASK(number, points.frames) {
        Span frame = points.span_of(number), wanted = samples.span_of(number);
        i64 leaf_size = tiles_for(frame.count, blockDim.x * WARP) * WARP, stop = frame.start + frame.count;
        // Neighbouring leaves go to different warps.
        auto start_of = [&](int owner) { return frame.start + (owner * warps + warp) * leaf_size; };
        Place low = {INFINITY, INFINITY, INFINITY}, high = {-INFINITY, -INFINITY, -INFINITY};
        Candidate best = {};
        for (i64 i = start_of(lane()); i < min_of(start_of(lane()) + leaf_size, stop); ++i) {
            Place point = points.at(order[i]);
            bool is_finite = point.x - point.x == 0 && point.y - point.y == 0 && point.z - point.z == 0;
            sorted.planes[i] = point.x, sorted.planes[sorted.rows + i] = point.y, sorted.planes[2 * sorted.rows + i] = point.z;
            rows[i] = ~unsigned(order[i] - frame.start), gaps[i] = is_finite ? INFINITY : 0;
            if (!is_finite) continue;
            low = {fmin(low.x, point.x), fmin(low.y, point.y), fmin(low.z, point.z)};
            high = {fmax(high.x, point.x), fmax(high.y, point.y), fmax(high.z, point.z)};
            best.challenge({(unsigned long long)__double_as_longlong(INFINITY), rows[i]});
        }
        Real reach = INFINITY;
        __syncthreads();
        for (i64 turn = 0; turn < wanted.count; ++turn) {
            Candidate chosen = best_of_block(best, turn);
            i64 row = chosen.gap ? ~chosen.inverted_row : 0;
            if (!threadIdx.x) out[wanted.start + turn] = row + is_stacked * frame.start;
            if (!chosen.gap) continue;
            Place sample = points.at(frame.start + row);
            Place nearest = {
                fmin(fmax(sample.x, low.x), high.x), fmin(fmax(sample.y, low.y), high.y), fmin(fmax(sample.z, low.z), high.z)
            };
            for (unsigned owners = votes_for(best.gap && rough_square(nearest, sample) <= reach); owners; owners &= owners - 1) {
                int owner = lowest_bit(owners);
                Candidate found = {};
                for (i64 i = start_of(owner) + lane(); i < min_of(start_of(owner) + leaf_size, stop); i += WARP) {
                    double gap = gaps[i], square = exact_square(sorted.at(i), sample);
                    if (square < gap) gaps[i] = gap = square;
                    found.challenge({(unsigned long long)__double_as_longlong(gap), rows[i]});
                }
                found = best_of_warp(found);
                if (lane() == owner) best = found, reach = rough_limit(__longlong_as_double(found.gap));
            }
        }
    }
}

// The same from a matrix of distances, which may be negative. NaN is skipped. `gaps` starts as infinity, and `out` as 0.
WIDE_KERNEL sample_by_distances(Rows distances, i64 frames, i64 wanted, double* all_gaps, int* out) {
    FOR_EACH_TASK(frame, frames) {
        double* gaps = all_gaps + frame * distances.count;
        __syncthreads();
        for (i64 turn = 1, row = 0; turn < wanted; ++turn) {
            Candidate best = {};
            for (i64 i = threadIdx.x; i < distances.count; i += blockDim.x) {
                long long bits = __double_as_longlong((gaps[i] = fmin(gaps[i], distances.number(frame, row, i))) + 0.0);
                best.challenge({(unsigned long long)(bits < 0 ? ~bits : bits | 1ull << 63), ~unsigned(i)});
            }
            row = ~best_of_block(best, turn).inverted_row;
            if (!threadIdx.x) out[frame * wanted + turn] = row;
        }
    }
}
