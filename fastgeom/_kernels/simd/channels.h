// Sums over the channels of a pixel, in float or double. Nothing is fused, so a channel's sum has the same bits however
// the channels are split into registers, or between threads.
#pragma once

#include "isa.h"

namespace {

// N numbers in one register.
#if defined(_MSC_VER)
template <class T, int N> struct Pack {
    struct Type {
        T lanes[N];
        SIMD_INLINE T operator[](int k) const { return lanes[k]; }
        SIMD_INLINE void operator+=(const Type& other) { for (int k = 0; k < N; ++k) lanes[k] += other[k]; }
        SIMD_INLINE Type operator*(Type other) const { for (int k = 0; k < N; ++k) other.lanes[k] *= lanes[k]; return other; }
        SIMD_INLINE Type operator*(T factor) const { Type all; for (T& one : all.lanes) one = factor; return *this * all; }
    };
};
#else
template <class T, int N> struct Pack {
    typedef T Type __attribute__((vector_size(N * sizeof(T))));
};
#endif

template <class T> constexpr int PACKED = (isa::WIDTH > 2 ? 8 * isa::WIDTH : 16) / sizeof(T);

template <class Type, class T> SIMD_INLINE Type load_pack(const T* p) { return read_at<Type>((const char*)p); }

template <class Type, class T> SIMD_INLINE void add_pack(T* p, const Type& value) {
    Type sum = load_pack<Type>(p);
    sum += value;
    std::memcpy(p, &sum, sizeof sum);
}

// Add the weighted pixels to `values`; or, backward, the weighted `values` to the pixels. It takes N channels at a time,
// and what remains in ever smaller steps.
template <bool IS_BACKWARD, int N, class T>
SIMD_INLINE void mix(T* pixels, const std::ptrdiff_t* offsets, const T* weights, int taps, T* values, std::ptrdiff_t channels) {
    constexpr int WIDTH = N < PACKED<T> ? N : PACKED<T>, REGISTERS = N / WIDTH;
    using Type = typename Pack<T, WIDTH>::Type;
    for (; channels >= N; channels -= N, pixels += N, values += N) {
        Type held[REGISTERS];
        UNROLLED for (int r = 0; r < REGISTERS; ++r) held[r] = IS_BACKWARD ? load_pack<Type>(values + r * WIDTH) : Type{};
        for (int k = 0; k < taps; ++k) {
            T *pixel = pixels + offsets[k], weight = weights[k];
            UNROLLED for (int r = 0; r < REGISTERS; ++r) {
                if constexpr (IS_BACKWARD) add_pack<Type>(pixel + r * WIDTH, held[r] * weight);
                else held[r] += load_pack<Type>(pixel + r * WIDTH) * weight;
            }
        }
        if constexpr (!IS_BACKWARD) {
            UNROLLED for (int r = 0; r < REGISTERS; ++r) add_pack(values + r * WIDTH, held[r]);
        }
    }
    if constexpr (N > 1) {
        if (channels) mix<IS_BACKWARD, N / 2>(pixels, offsets, weights, taps, values, channels);
    }
}

// `step` is the distance between a pixel's channels. Those of `values` are contiguous.
template <bool IS_BACKWARD, class T>
SIMD_INLINE void mix_taps(
    T* pixels, std::ptrdiff_t step, const std::ptrdiff_t* offsets, const T* weights, int taps, T* values, std::ptrdiff_t channels
) {
    if (step != 1) {
        for (std::ptrdiff_t c = 0; c < channels; ++c) mix<IS_BACKWARD, 1>(pixels + c * step, offsets, weights, taps, values + c, 1);
    } else if (channels < 8) {
        mix<IS_BACKWARD, 4>(pixels, offsets, weights, taps, values, channels);
    } else {
        mix<IS_BACKWARD, 8 * PACKED<T>>(pixels, offsets, weights, taps, values, channels);
    }
}

template <class... Arguments> SIMD_INLINE void gather_taps(Arguments... arguments) { mix_taps<false>(arguments...); }
template <class... Arguments> SIMD_INLINE void scatter_taps(Arguments... arguments) { mix_taps<true>(arguments...); }

template <class T> SIMD_INLINE T dot_channels(const T* pixel, std::ptrdiff_t step, const T* values, std::ptrdiff_t channels) {
    constexpr int N = 16 / sizeof(T);
    using Type = typename Pack<T, N>::Type;
    Type even{}, odd{};
    std::ptrdiff_t c = 0;
    if (step == 1) {
        for (; c + 2 * N <= channels; c += 2 * N) {
            even += load_pack<Type>(pixel + c) * load_pack<Type>(values + c);
            odd += load_pack<Type>(pixel + c + N) * load_pack<Type>(values + c + N);
        }
        if (c + N <= channels) even += load_pack<Type>(pixel + c) * load_pack<Type>(values + c), c += N;
    }
    even += odd;
    T sum = even[0] + even[1];
    if constexpr (N == 4) sum += even[2] + even[3];
    for (; c < channels; ++c) sum += pixel[c * step] * values[c];
    return sum;
}

}  // namespace
