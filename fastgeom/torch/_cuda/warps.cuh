// What the 32 threads of a warp do together. All of them must make each of these calls.
#include "rows.cuh"

constexpr int WARP = 32;
constexpr unsigned WHOLE_WARP = 0xffffffff;

// A warp takes each item.
#define FOR_EACH_WARP_ITEM(i, count)                                                      \
    for (i64 i = i64(blockIdx.x) * (THREADS / WARP) + threadIdx.x / WARP, end = (count); i < end; \
         i += i64(gridDim.x) * (THREADS / WARP))

__forceinline__ int lane() { return threadIdx.x % WARP; }
__forceinline__ unsigned votes_for(bool vote) { return __ballot_sync(WHOLE_WARP, vote); }

// The sum over each run of `lanes` threads, a power of two.
template <class T> __forceinline__ T sum_over_lanes(T value, int lanes) {
    for (int gap = lanes / 2; gap; gap /= 2) value += __shfl_xor_sync(WHOLE_WARP, value, gap);
    return value;
}

__forceinline__ unsigned warp_maximum(unsigned value) {
#if __CUDA_ARCH__ >= 800
    return __reduce_max_sync(WHOLE_WARP, value);
#else
    for (int gap = WARP / 2; gap; gap /= 2) {
        unsigned other = __shfl_xor_sync(WHOLE_WARP, value, gap);
        value = other > value ? other : value;
    }
    return value;
#endif
}

__forceinline__ unsigned warp_union(unsigned bits) {
#if __CUDA_ARCH__ >= 800
    return __reduce_or_sync(WHOLE_WARP, bits);
#else
    for (int gap = WARP / 2; gap; gap /= 2) bits |= __shfl_xor_sync(WHOLE_WARP, bits, gap);
    return bits;
#endif
}

// List the first `wanted` numbers below `count` that pass a test, in order. Return how many were listed.
// `may_pass` is a quick first test with no branch, so that several of its reads are in flight at once.
template <class Index, class Filter, class Test>
__forceinline__ int list_first(i64 count, Index* out, int wanted, Filter may_pass, Test passes) {
    constexpr int STEPS = 8;
    int listed = 0;
    for (i64 first = 0; first < count && listed < wanted; first += STEPS * WARP) {
        unsigned near = 0;
        if (first + STEPS * WARP <= count) {
#pragma unroll
            for (int step = 0; step < STEPS; ++step) near |= unsigned(may_pass(first + lane() + step * WARP)) << step;
        } else {
            for (int step = 0; first + lane() + step * WARP < count; ++step) near |= 1u << step;
        }
        for (unsigned steps = warp_union(near); steps; steps &= steps - 1) {
            i64 number = first + lane() + lowest_bit(steps) * WARP;
            bool is_hit = near >> lowest_bit(steps) & 1 && passes(number);
            unsigned hits = votes_for(is_hit);
            int slot = listed + __popc(hits & ((1u << lane()) - 1));
            if (is_hit && slot < wanted) out[slot] = Index(number);
            listed += __popc(hits);
        }
    }
    __syncwarp();
    return listed < wanted ? listed : wanted;
}
