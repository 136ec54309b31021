// What CUDA C++ needs to run on a CPU. Each kernel is compiled with this file, so it includes no heavy header.
// emulated_blocks.cpp runs the threads.
#include <math.h>

#include <cfloat>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <utility>

// As for sm_90, which has every instruction that the kernels use.
#define __CUDA_ARCH__ 900
#define __CUDACC_VER_MAJOR__ 13
#define __CUDACC_VER_MINOR__ 0

#define __global__
#define __shared__ static
#define __forceinline__ inline
#define __launch_bounds__(...)

extern struct Index { unsigned x; } threadIdx, blockIdx, blockDim, gridDim;

namespace emulator {

constexpr unsigned WARP = 32;

// Run the blocks from `first_block` on. Return the fault, or null.
const char* run_grid(void (*function)(const char*), const char* bytes, unsigned first_block, unsigned blocks, unsigned size);
void wait_for_block();
// Return what each lane has offered.
const uint64_t* wait_for_warp(uint64_t offer);

template <class T> T take(const char*& bytes) {
    static_assert(alignof(T) == 8, "Python packs 8-byte words");
    T value;
    memcpy(&value, bytes, sizeof value);
    bytes += sizeof value;
    return value;
}

template <class... Parameters> constexpr size_t size_of(void (*)(Parameters...)) { return (sizeof(Parameters) + ...); }

template <class... Parameters> void call(void (*function)(Parameters...), const char* bytes) {
    struct InOrder {  // braces fix the order of their arguments
        InOrder(void (*function)(Parameters...), Parameters... arguments) { function(arguments...); }
    };
    InOrder{function, take<Parameters>(bytes)...};
}

template <auto KERNEL> const char* launch(unsigned first_block, unsigned blocks, unsigned size, const char* bytes, size_t length) {
    if (length != size_of(KERNEL)) return "the parameters have the wrong size";
    return run_grid([](const char* bytes) { call(KERNEL, bytes); }, bytes, first_block, blocks, size);
}

template <class To, class From> To same_bits(From value) {
    To result{};
    memcpy(&result, &value, sizeof result < sizeof value ? sizeof result : sizeof value);
    return result;
}

template <class T> const uint64_t* exchange(T offer) { return wait_for_warp(same_bits<uint64_t>(offer)); }

}  // namespace emulator

inline void __syncthreads() { emulator::wait_for_block(); }
inline bool __syncthreads_or(bool vote) {
    static bool any;
    __syncthreads(), any = false, __syncthreads(), any |= vote, __syncthreads();
    return any;
}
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
    for (unsigned lane = 0; lane < emulator::WARP; ++lane) value = values[lane] > value ? values[lane] : value;
    return value;
}
inline unsigned __reduce_or_sync(unsigned, unsigned bits) {
    const uint64_t* values = emulator::exchange(bits);
    for (unsigned lane = 0; lane < emulator::WARP; ++lane) bits |= values[lane];
    return bits;
}
inline void __trap() { abort(); }
template <class T> T atomicAdd(T* place, T value) { return std::exchange(*place, *place + value); }
template <class T, class U> T atomicCAS(T* place, T expected, U value) { return std::exchange(*place, *place == expected ? value : *place); }
template <class T> T atomicMin(T* place, T value) { return std::exchange(*place, value < *place ? value : *place); }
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
