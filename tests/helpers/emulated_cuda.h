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

#define __global__
#define __shared__ static
#define __forceinline__ inline
#define __launch_bounds__(...)

static struct { unsigned x; } threadIdx, blockIdx, blockDim, gridDim;

namespace emulator {

constexpr unsigned MOST_THREADS = 1024, WARP = 32, STACK = 1 << 17;

// Where a thread stands. On a GPU, it is undefined for some to end or vote while others of their group wait.
enum State { RUNNABLE, AT_BARRIER, AT_VOTE, ENDED };

struct Thread {
    ucontext_t context;
    State state;
    unsigned votes;
};

static Thread threads[MOST_THREADS];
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
            unsigned votes = 0;
            for (unsigned lane = 0; lane < WARP; ++lane) votes |= threads[first + lane].votes << lane;
            for (unsigned t = first; t < first + WARP; ++t) threads[t].votes = votes, threads[t].state = RUNNABLE;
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
    if (!blocks || blocks >= 1u << 31 || !size || size > MOST_THREADS || size % WARP) return "no GPU takes this grid";
    std::tuple<Parameters...> arguments{take<Parameters>(bytes)...};
    kernel = [&] { std::apply(function, arguments); };
    gridDim.x = blocks, blockDim.x = size;

    static char* stacks = (char*)malloc(size_t(MOST_THREADS) * STACK);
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
    To result;
    memcpy(&result, &value, sizeof result);
    return result;
}

}  // namespace emulator

inline void __syncthreads() { emulator::pause_at(emulator::AT_BARRIER); }
inline unsigned __ballot_sync(unsigned, bool vote) {
    emulator::threads[threadIdx.x].votes = vote;
    emulator::pause_at(emulator::AT_VOTE);
    return emulator::threads[threadIdx.x].votes;
}
template <class T> T atomicMin(T* place, T value) { return std::exchange(*place, std::min(*place, value)); }
inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline int __ffs(unsigned bits) { return __builtin_ffs(bits); }
inline float __uint_as_float(unsigned bits) { return emulator::same_bits<float>(bits); }
inline long long __double_as_longlong(double value) { return emulator::same_bits<long long>(value); }
inline double __longlong_as_double(long long bits) { return emulator::same_bits<double>(bits); }
inline float __double2float_rd(double value) { return float(value) > value ? nextafterf(value, -INFINITY) : value; }
inline float __double2float_ru(double value) { return -__double2float_rd(-value); }
