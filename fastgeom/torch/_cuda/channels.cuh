// Features in the dtype that they are stored in, and the sums of their gradients. Python defines STORED.
#include "warps.cuh"

struct Half { unsigned short bits; };
struct BFloat16 { unsigned short bits; };

#ifdef __CUDACC_RTC__
__forceinline__ float float_of_half(unsigned short bits) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
}

__forceinline__ unsigned short half_of_float(float value) {
    unsigned short bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
}
#endif

__forceinline__ float widen(float value) { return value; }
__forceinline__ double widen(double value) { return value; }
__forceinline__ float widen(Half value) { return float_of_half(value.bits); }
__forceinline__ float widen(BFloat16 value) { return __uint_as_float(unsigned(value.bits) << 16); }

__forceinline__ void assign(float& target, float value) { target = value; }
__forceinline__ void assign(double& target, double value) { target = value; }
__forceinline__ void assign(Half& target, float value) { target.bits = half_of_float(value); }
__forceinline__ void assign(BFloat16& target, float value) {
    unsigned bits = __float_as_uint(value);
    target.bits = value == value ? (bits + 0x7fff + (bits >> 16 & 1)) >> 16 : 0x7fc0;  // to the nearest, or the even
}

using Stored = STORED;
using Real = decltype(widen(Stored{}));

// N neighbouring channels, which one instruction moves.
template <int N, class T = Stored> struct alignas(N * sizeof(T)) Pack { T channels[N]; };

template <int N> __forceinline__ Pack<N, Real> read_pack(const Stored* at) {
    Pack<N> stored = *(const Pack<N>*)at;
    Pack<N, Real> values;
    for (int k = 0; k < N; ++k) values.channels[k] = widen(stored.channels[k]);
    return values;
}

template <int N> __forceinline__ void add_weighted(Pack<N, Real>& sum, Real weight, const Stored* at) {
    Pack<N, Real> values = read_pack<N>(at);
    for (int k = 0; k < N; ++k) sum.channels[k] = fma(weight, values.channels[k], sum.channels[k]);
}

__forceinline__ bool is_aligned(const void* address) { return (size_t)address % (4 * sizeof(Stored)) == 0; }

// Where one instruction cannot add four floats, a backward pass takes one channel to a thread. The additions of a warp
// then fall into few cache lines.
#if __CUDA_ARCH__ >= 900 && __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1201
constexpr bool ADDS_PACKS = sizeof(Real) == 4;
#ifdef __CUDACC_RTC__
__forceinline__ void add_four(float* at, float a, float b, float c, float d) {
    asm volatile("red.global.add.v4.f32 [%0], {%1, %2, %3, %4};" ::"l"(__cvta_generic_to_global(at)), "f"(a), "f"(b), "f"(c), "f"(d) : "memory");
}
#endif
#else
constexpr bool ADDS_PACKS = false;
__forceinline__ void add_four(float*, float, float, float, float) { __trap(); }
#endif

__forceinline__ void add_atomically(float* at, float value) { atomicAdd(at, value); }
__forceinline__ void add_atomically(double* at, double value) {
#if __CUDA_ARCH__ >= 600
    atomicAdd(at, value);
#else
    unsigned long long *word = (unsigned long long*)at, seen = *word, expected;
    do seen = atomicCAS(word, expected = seen, __double_as_longlong(__longlong_as_double(seen) + value));
    while (seen != expected);
#endif
}

// A gradient that many threads add to. With a `scale` it is int64 in fixed point, whose sum has no order.
// That is applied twice, as the whole factor may be too large for a float.
struct Sums {
    void* data;
    const Real* scale;

    __forceinline__ bool takes_packs() const { return ADDS_PACKS && !scale && (size_t)data % 16 == 0; }

    __forceinline__ void add(i64 at, Real weight, const Pack<1, Real>& values) const {
        Real term = weight * values.channels[0];
        if (!scale) return add_atomically((Real*)data + at, term);
        // Python turns the sums into NaN if some term is not finite.
        if (Real steps = term * *scale * *scale; fabs(steps) < Real(0x1p63))
            atomicAdd((unsigned long long*)data + at, (unsigned long long)llrint(steps));
    }

    __forceinline__ void add(i64 at, Real weight, const Pack<4, Real>& values) const {
        const Real* four = values.channels;
        add_four((float*)data + at, weight * four[0], weight * four[1], weight * four[2], weight * four[3]);
    }
};
