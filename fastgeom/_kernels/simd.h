// The vector of doubles that the kernels compute with. No geometry lives here.
//
// Each instruction set supplies `reg` and the primitives in namespace `isa`; `vec` strings several registers
// together. A comparison gives a mask: a vec whose lanes are all ones or all zeros. Everything has internal
// linkage, so that the linker cannot mix the instruction sets.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>

#if defined(FASTGEOM_SCALAR)
#elif defined(__AVX2__)
#define FASTGEOM_AVX2
#include <immintrin.h>
#elif defined(__SSE2__) || defined(_M_X64)
#define FASTGEOM_SSE2
#include <emmintrin.h>
#elif defined(__aarch64__)
#define FASTGEOM_NEON
#include <arm_neon.h>
#else
#define FASTGEOM_SCALAR
#endif

#if defined(_MSC_VER)
#include <intrin.h>
#define SIMD_INLINE __forceinline
#else
#define SIMD_INLINE inline __attribute__((always_inline))
#endif

namespace {

// A value at any address, aligned or not.
template <class T> SIMD_INLINE T read_at(const char* p) {
    T value;
    std::memcpy(&value, p, sizeof value);
    return value;
}

namespace isa {

#define UNARY(name, result) SIMD_INLINE reg name(reg a) { return result; }
#define BINARY(name, result) SIMD_INLINE reg name(reg a, reg b) { return result; }
#define TERNARY(name, result) SIMD_INLINE reg name(reg a, reg b, reg c) { return result; }

#if defined(FASTGEOM_AVX2)

using reg = __m256d;
constexpr int WIDTH = 4, REGISTERS = 1;
SIMD_INLINE reg splat(double x) { return _mm256_set1_pd(x); }
SIMD_INLINE reg load(const double* p) { return _mm256_loadu_pd(p); }
SIMD_INLINE reg gather(const float* x) { return _mm256_cvtps_pd(_mm_setr_ps(x[0], x[1], x[2], x[3])); }
SIMD_INLINE reg gather(const double* x) { return _mm256_setr_pd(x[0], x[1], x[2], x[3]); }
SIMD_INLINE void store(double* p, reg a) { _mm256_storeu_pd(p, a); }
SIMD_INLINE void store(float* p, reg a) { _mm_storeu_ps(p, _mm256_cvtpd_ps(a)); }
SIMD_INLINE void store(int32_t* p, reg a) { _mm_storeu_si128((__m128i*)p, _mm256_cvttpd_epi32(a)); }
SIMD_INLINE unsigned bits(reg a) { return _mm256_movemask_pd(a); }
UNARY(root, _mm256_sqrt_pd(a))
BINARY(add, _mm256_add_pd(a, b))
BINARY(subtract, _mm256_sub_pd(a, b))
BINARY(multiply, _mm256_mul_pd(a, b))
BINARY(divide, _mm256_div_pd(a, b))
BINARY(minimum, _mm256_min_pd(a, b))
BINARY(maximum, _mm256_max_pd(a, b))
BINARY(both, _mm256_and_pd(a, b))
BINARY(either, _mm256_or_pd(a, b))
BINARY(differ, _mm256_xor_pd(a, b))
BINARY(unless, _mm256_andnot_pd(a, b))
BINARY(below, _mm256_cmp_pd(a, b, _CMP_LT_OQ))
BINARY(at_most, _mm256_cmp_pd(a, b, _CMP_LE_OQ))
TERNARY(mul_add, _mm256_fmadd_pd(a, b, c))
TERNARY(neg_mul_add, _mm256_fnmadd_pd(a, b, c))
TERNARY(choose, _mm256_blendv_pd(c, b, a))

#elif defined(FASTGEOM_SSE2)

using reg = __m128d;
constexpr int WIDTH = 2, REGISTERS = 2;
SIMD_INLINE reg splat(double x) { return _mm_set1_pd(x); }
SIMD_INLINE reg load(const double* p) { return _mm_loadu_pd(p); }
template <class T> SIMD_INLINE reg gather(const T* x) { return _mm_setr_pd(x[0], x[1]); }
SIMD_INLINE void store(double* p, reg a) { _mm_storeu_pd(p, a); }
SIMD_INLINE void store(float* p, reg a) { _mm_storel_epi64((__m128i*)p, _mm_castps_si128(_mm_cvtpd_ps(a))); }
SIMD_INLINE void store(int32_t* p, reg a) { _mm_storel_epi64((__m128i*)p, _mm_cvttpd_epi32(a)); }
SIMD_INLINE unsigned bits(reg a) { return _mm_movemask_pd(a); }
UNARY(root, _mm_sqrt_pd(a))
BINARY(add, _mm_add_pd(a, b))
BINARY(subtract, _mm_sub_pd(a, b))
BINARY(multiply, _mm_mul_pd(a, b))
BINARY(divide, _mm_div_pd(a, b))
BINARY(minimum, _mm_min_pd(a, b))
BINARY(maximum, _mm_max_pd(a, b))
BINARY(both, _mm_and_pd(a, b))
BINARY(either, _mm_or_pd(a, b))
BINARY(differ, _mm_xor_pd(a, b))
BINARY(unless, _mm_andnot_pd(a, b))
BINARY(below, _mm_cmplt_pd(a, b))
BINARY(at_most, _mm_cmple_pd(a, b))
TERNARY(mul_add, add(multiply(a, b), c))
TERNARY(neg_mul_add, subtract(c, multiply(a, b)))
TERNARY(choose, either(both(a, b), unless(a, c)))

#elif defined(FASTGEOM_NEON)

using reg = float64x2_t;
constexpr int WIDTH = 2, REGISTERS = 2;
SIMD_INLINE uint64x2_t raw(reg a) { return vreinterpretq_u64_f64(a); }
SIMD_INLINE reg splat(double x) { return vdupq_n_f64(x); }
SIMD_INLINE reg load(const double* p) { return vld1q_f64(p); }
template <class T> SIMD_INLINE reg gather(const T* x) { return reg{double(x[0]), double(x[1])}; }
SIMD_INLINE void store(double* p, reg a) { vst1q_f64(p, a); }
SIMD_INLINE void store(float* p, reg a) { vst1_f32(p, vcvt_f32_f64(a)); }
SIMD_INLINE void store(int32_t* p, reg a) { vst1_s32(p, vmovn_s64(vcvtq_s64_f64(a))); }
SIMD_INLINE unsigned bits(reg a) { return unsigned(vaddvq_u64(vandq_u64(raw(a), uint64x2_t{1, 2}))); }
UNARY(root, vsqrtq_f64(a))
BINARY(add, vaddq_f64(a, b))
BINARY(subtract, vsubq_f64(a, b))
BINARY(multiply, vmulq_f64(a, b))
BINARY(divide, vdivq_f64(a, b))
BINARY(minimum, vminnmq_f64(a, b))
BINARY(maximum, vmaxnmq_f64(a, b))
BINARY(both, vreinterpretq_f64_u64(vandq_u64(raw(a), raw(b))))
BINARY(either, vreinterpretq_f64_u64(vorrq_u64(raw(a), raw(b))))
BINARY(differ, vreinterpretq_f64_u64(veorq_u64(raw(a), raw(b))))
BINARY(unless, vreinterpretq_f64_u64(vbicq_u64(raw(b), raw(a))))
BINARY(below, vreinterpretq_f64_u64(vcltq_f64(a, b)))
BINARY(at_most, vreinterpretq_f64_u64(vcleq_f64(a, b)))
TERNARY(mul_add, vfmaq_f64(c, a, b))
TERNARY(neg_mul_add, vfmsq_f64(c, a, b))
TERNARY(choose, vbslq_f64(raw(a), b, c))

#else

using reg = double;
constexpr int WIDTH = 1, REGISTERS = 2;
SIMD_INLINE uint64_t raw(reg a) { return read_at<uint64_t>((const char*)&a); }
SIMD_INLINE reg from_raw(uint64_t a) { return read_at<reg>((const char*)&a); }
SIMD_INLINE reg splat(double x) { return x; }
SIMD_INLINE reg load(const double* p) { return *p; }
template <class T> SIMD_INLINE reg gather(const T* x) { return *x; }
template <class T> SIMD_INLINE void store(T* p, reg a) { *p = T(a); }
SIMD_INLINE unsigned bits(reg a) { return unsigned(raw(a) >> 63); }
UNARY(root, std::sqrt(a))
BINARY(add, a + b)
BINARY(subtract, a - b)
BINARY(multiply, a * b)
BINARY(divide, a / b)
BINARY(minimum, a < b ? a : b)
BINARY(maximum, a > b ? a : b)
BINARY(both, from_raw(raw(a) & raw(b)))
BINARY(either, from_raw(raw(a) | raw(b)))
BINARY(differ, from_raw(raw(a) ^ raw(b)))
BINARY(unless, from_raw(~raw(a) & raw(b)))
BINARY(below, from_raw(a < b ? ~uint64_t(0) : 0))
BINARY(at_most, from_raw(a <= b ? ~uint64_t(0) : 0))
TERNARY(mul_add, a * b + c)
TERNARY(neg_mul_add, c - a * b)
TERNARY(choose, raw(a) ? b : c)

#endif

#undef UNARY
#undef BINARY
#undef TERNARY

}  // namespace isa

constexpr int LANES = isa::WIDTH * isa::REGISTERS;

struct vec {
    isa::reg r[isa::REGISTERS];
};

#define EACH_REGISTER for (int k = 0; k < isa::REGISTERS; ++k)
#define LANEWISE(signature, value) SIMD_INLINE vec signature { vec v; EACH_REGISTER v.r[k] = value; return v; }
#define BINARY(name, primitive) LANEWISE(name(const vec& a, const vec& b), isa::primitive(a.r[k], b.r[k]))
#define TERNARY(name) \
    LANEWISE(name(const vec& a, const vec& b, const vec& c), isa::name(a.r[k], b.r[k], c.r[k]))

LANEWISE(splat(double x), isa::splat(x))
LANEWISE(load(const double* p), isa::load(p + k * isa::WIDTH))
LANEWISE(root(const vec& a), isa::root(a.r[k]))
BINARY(operator+, add)
BINARY(operator-, subtract)
BINARY(operator*, multiply)
BINARY(operator/, divide)
BINARY(operator&, both)
BINARY(operator|, either)
BINARY(operator^, differ)
BINARY(minimum, minimum)
BINARY(maximum, maximum)
BINARY(unless, unless)
BINARY(below, below)
BINARY(at_most, at_most)
TERNARY(mul_add)
TERNARY(neg_mul_add)
TERNARY(choose)

SIMD_INLINE vec operator-(const vec& a) { return a ^ splat(-0.0); }
SIMD_INLINE vec sign_bit(const vec& a) { return a & splat(-0.0); }
SIMD_INLINE vec magnitude(const vec& a) { return unless(splat(-0.0), a); }
SIMD_INLINE vec clamp(const vec& a, const vec& low, const vec& high) { return minimum(maximum(a, low), high); }

template <class T> SIMD_INLINE void store(T* p, const vec& a) {
    EACH_REGISTER isa::store(p + k * isa::WIDTH, a.r[k]);
}

// One value from each of LANES rows.
template <class T> SIMD_INLINE vec gather(const char* const* rows, std::ptrdiff_t offset) {
    vec v;
    EACH_REGISTER {
        T values[isa::WIDTH];
        for (int lane = 0; lane < isa::WIDTH; ++lane)
            values[lane] = read_at<T>(rows[k * isa::WIDTH + lane] + offset);
        v.r[k] = isa::gather(values);
    }
    return v;
}

// Two neighbouring doubles from each of LANES rows, in half the loads.
SIMD_INLINE void gather_two(const char* const* rows, std::ptrdiff_t offset, vec& first, vec& second) {
#if defined(FASTGEOM_AVX2)
    EACH_REGISTER {
        auto pair = [&](int lane) { return (const double*)(rows[k * isa::WIDTH + lane] + offset); };
        __m256d even = _mm256_loadu2_m128d(pair(2), pair(0)), odd = _mm256_loadu2_m128d(pair(3), pair(1));
        first.r[k] = _mm256_unpacklo_pd(even, odd);
        second.r[k] = _mm256_unpackhi_pd(even, odd);
    }
#else
    first = gather<double>(rows, offset);
    second = gather<double>(rows, offset + 8);
#endif
}

// Bit i is lane i of a mask.
SIMD_INLINE unsigned lane_bits(const vec& mask) {
    unsigned bits = 0;
    EACH_REGISTER bits |= isa::bits(mask.r[k]) << (k * isa::WIDTH);
    return bits;
}

SIMD_INLINE int lowest_bit(unsigned bits) {
#if defined(_MSC_VER)
    unsigned long index;
    _BitScanForward(&index, bits);
    return int(index);
#else
    return __builtin_ctz(bits);
#endif
}

#undef EACH_REGISTER
#undef LANEWISE
#undef BINARY
#undef TERNARY

}  // namespace
