// What CUDA C++ needs to run on a CPU. Blocks run one after another, in a shuffled order. A block's threads are
// coroutines that switch only at a barrier or a vote, also in a shuffled order, so a missing barrier spoils the result.
#include <math.h>
#include <ucontext.h>

#include <algorithm>
#include <cfloat>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <numeric>
#include <random>
#include <tuple>
#include <utility>
#include <vector>

// As for sm_90, which has every instruction that the kernels use.
#define __CUDA_ARCH__ 900
#define __CUDACC_VER_MAJOR__ 13
#define __CUDACC_VER_MINOR__ 0

#define __global__
#define __shared__ static
#define __forceinline__ inline
#define __launch_bounds__(...)

static struct { unsigned x; } threadIdx, blockIdx, blockDim, gridDim;

namespace emulator {

constexpr unsigned MAX_THREADS = 1024, WARP = 32, STACK = 1 << 17;

// Where a thread stands. On a GPU, it is undefined for some to end or vote while others of their group wait.
enum State { RUNNABLE, AT_BARRIER, AT_VOTE, ENDED };

struct Thread {
    ucontext_t context;
    State state;
    uint64_t offer;
};

static Thread threads[MAX_THREADS];
static uint64_t offers[MAX_THREADS];  // as they stood when each warp last met
static ucontext_t scheduler;
static std::function<void()> kernel;
static std::minstd_rand generator;

static void pause_at(State state) {
    threads[threadIdx.x].state = state;
    swapcontext(&threads[threadIdx.x].context, &scheduler);
}

static void run_blocks_forever() {
    for (;;) kernel(), pause_at(ENDED);
}

static bool all_are(State state, unsigned first, unsigned count) {
    return std::all_of(threads + first, threads + first + count, [=](const Thread& one) { return one.state == state; });
}

// Tell whether the block ended, as against its threads waiting at different places.
static bool run_block(std::vector<unsigned>& order) {
    for (unsigned t : order) threads[t].state = RUNNABLE;
    for (;;) {
        std::shuffle(order.begin(), order.end(), generator);
        for (unsigned t : order)
            if (threads[t].state == RUNNABLE) threadIdx.x = t, swapcontext(&scheduler, &threads[t].context);
        if (all_are(ENDED, 0, blockDim.x)) return true;
        bool goes_on = all_are(AT_BARRIER, 0, blockDim.x);
        for (unsigned t = 0; t < blockDim.x && goes_on; ++t) threads[t].state = RUNNABLE;
        for (unsigned first = 0; first < blockDim.x; first += WARP) {
            if (!all_are(AT_VOTE, first, WARP)) continue;
            for (unsigned t = first; t < first + WARP; ++t) offers[t] = threads[t].offer, threads[t].state = RUNNABLE;
            goes_on = true;
        }
        if (!goes_on) return false;
    }
}

template <class T> T take(const char*& bytes) {
    static_assert(alignof(T) == 8, "Python packs 8-byte words");
    T value;
    memcpy(&value, bytes, sizeof value);
    bytes += sizeof value;
    return value;
}

// Run the blocks from `first_block` on. Return the fault, or null.
template <class... Parameters>
const char* launch(void (*function)(Parameters...), unsigned first_block, unsigned blocks, unsigned size, const char* bytes, size_t length) {
    if (length != (sizeof(Parameters) + ...)) return "the parameters have the wrong size";
    if (!blocks || blocks >= 1u << 31 || !size || size > MAX_THREADS || size % WARP) return "no GPU takes this grid";
    std::tuple<Parameters...> arguments{take<Parameters>(bytes)...};
    kernel = [&] { std::apply(function, arguments); };
    gridDim.x = blocks, blockDim.x = size;

    static char* stacks = (char*)malloc(size_t(MAX_THREADS) * STACK);
    std::vector<unsigned> order(size), block_order(blocks - first_block);
    std::iota(order.begin(), order.end(), 0);
    for (unsigned t : order) {
        ucontext_t& context = threads[t].context;
        getcontext(&context);
        context.uc_stack.ss_sp = stacks + size_t(t) * STACK, context.uc_stack.ss_size = STACK;
        makecontext(&context, run_blocks_forever, 0);
        context.uc_stack = {};  // or AddressSanitizer would forget a thread's guard bytes at every switch
    }
    std::iota(block_order.begin(), block_order.end(), first_block);
    std::shuffle(block_order.begin(), block_order.end(), generator);
    for (unsigned block : block_order)
        if (blockIdx.x = block; !run_block(order)) return "the threads of a block wait at different places";
    return nullptr;
}

template <class To, class From> To same_bits(From value) {
    To result{};
    memcpy(&result, &value, std::min(sizeof result, sizeof value));
    return result;
}

// Wait for the warp, and return what each of its lanes has offered.
template <class T> const uint64_t* exchange(T offer) {
    threads[threadIdx.x].offer = same_bits<uint64_t>(offer);
    pause_at(AT_VOTE);
    return offers + threadIdx.x / WARP * WARP;
}

}  // namespace emulator

inline void __syncthreads() { emulator::pause_at(emulator::AT_BARRIER); }
inline void __syncwarp() { emulator::exchange(0); }
inline unsigned __ballot_sync(unsigned, bool vote) {
    const uint64_t* votes = emulator::exchange(vote);
    unsigned bits = 0;
    for (unsigned lane = 0; lane < emulator::WARP; ++lane) bits |= votes[lane] << lane;
    return bits;
}
template <class T> T __shfl_sync(unsigned, T value, int lane) { return emulator::same_bits<T>(emulator::exchange(value)[lane]); }
template <class T> T __shfl_xor_sync(unsigned all, T value, int gap) { return __shfl_sync(all, value, threadIdx.x % emulator::WARP ^ gap); }
inline unsigned __reduce_max_sync(unsigned, unsigned value) {
    const uint64_t* values = emulator::exchange(value);
    return *std::max_element(values, values + emulator::WARP);
}
inline void __trap() { abort(); }
template <class T> T atomicAdd(T* place, T value) { return std::exchange(*place, *place + value); }
template <class T, class U> T atomicCAS(T* place, T expected, U value) { return std::exchange(*place, *place == expected ? value : *place); }
template <class T> T atomicMin(T* place, T value) { return std::exchange(*place, std::min(*place, value)); }
inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline int __ffs(unsigned bits) { return __builtin_ffs(bits); }
inline float __uint_as_float(unsigned bits) { return emulator::same_bits<float>(bits); }
inline long long __double_as_longlong(double value) { return emulator::same_bits<long long>(value); }
inline double __longlong_as_double(long long bits) { return emulator::same_bits<double>(bits); }
inline float __double2float_rd(double value) { return float(value) > value ? nextafterf(value, -INFINITY) : value; }
inline float __double2float_ru(double value) { return -__double2float_rd(-value); }
inline unsigned __float_as_uint(float value) { return emulator::same_bits<unsigned>(value); }

// What channels.cuh writes in PTX.
inline float float_of_half(unsigned short bits) { return emulator::same_bits<_Float16>(bits); }
inline unsigned short half_of_float(float value) { return emulator::same_bits<unsigned short>(_Float16(value)); }
#if __CUDA_ARCH__ >= 900
inline void add_four(float* at, float a, float b, float c, float d) {
    if (size_t(at) % 16) abort();
    at[0] += a, at[1] += b, at[2] += c, at[3] += d;
}
#endif
