// Blocks run one after another, in a shuffled order. A block's threads are coroutines that switch only at a barrier or
// a vote, also in a shuffled order, so a missing barrier spoils the result. emulated_cuda.h comes before this file.
#include <ucontext.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <vector>

Index threadIdx, blockIdx, blockDim, gridDim;

namespace emulator {

constexpr unsigned MAX_THREADS = 1024, STACK = 1 << 17;

// Where a thread stands. On a GPU, it is undefined for some to end or vote while others of their group wait.
enum State { RUNNABLE, AT_BARRIER, AT_VOTE, ENDED };

using Resumption = void* [5];

struct Thread {
    Resumption resumption;
    State state;
    uint64_t offer;
};

static Thread threads[MAX_THREADS];
static uint64_t offers[MAX_THREADS];  // as they stood when each warp last met
static Resumption scheduler;
static void (*kernel)(const char*);
static const char* parameters;
static std::minstd_rand generator;

// swapcontext would make a system call at every switch.
[[gnu::noipa]] static void resume(Resumption target) { __builtin_longjmp(target, 1); }
[[gnu::noipa]] static void switch_to(Resumption own, Resumption target) {
    if (!__builtin_setjmp(own)) resume(target);
}

static void pause_at(State state) {
    threads[threadIdx.x].state = state;
    switch_to(threads[threadIdx.x].resumption, scheduler);
}

static void run_blocks_forever() {
    for (;;) pause_at(ENDED), kernel(parameters);
}

static void start_thread() {
    static char* stacks = (char*)malloc(size_t(MAX_THREADS) * STACK);
    static ucontext_t context;
    getcontext(&context);
    context.uc_stack.ss_sp = stacks + size_t(threadIdx.x) * STACK, context.uc_stack.ss_size = STACK;
    makecontext(&context, run_blocks_forever, 0);
    if (!__builtin_setjmp(scheduler)) setcontext(&context);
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
            if (threads[t].state == RUNNABLE) threadIdx.x = t, switch_to(scheduler, threads[t].resumption);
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

const char* run_grid(void (*function)(const char*), const char* bytes, unsigned first_block, unsigned blocks, unsigned size) {
    if (!blocks || blocks >= 1u << 31 || !size || size > MAX_THREADS || size % WARP) return "no GPU takes this grid";
    kernel = function, parameters = bytes, gridDim.x = blocks, blockDim.x = size;
    for (threadIdx.x = 0; threadIdx.x < size; ++threadIdx.x) start_thread();
    std::vector<unsigned> order(size), block_order(blocks - first_block);
    std::iota(order.begin(), order.end(), 0);
    std::iota(block_order.begin(), block_order.end(), first_block);
    std::shuffle(block_order.begin(), block_order.end(), generator);
    for (unsigned block : block_order)
        if (blockIdx.x = block; !run_block(order)) return "the threads of a block wait at different places";
    return nullptr;
}

void wait_for_block() { pause_at(AT_BARRIER); }

const uint64_t* wait_for_warp(uint64_t offer) {
    threads[threadIdx.x].offer = offer;
    pause_at(AT_VOTE);
    return offers + threadIdx.x / WARP * WARP;
}

}  // namespace emulator
