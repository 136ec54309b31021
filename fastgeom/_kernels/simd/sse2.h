// SSE2, the baseline of x86-64: two registers of two doubles.
#pragma once

#include <emmintrin.h>

#include "portable_half.h"
#include "x86_bytes.h"

namespace {

namespace isa {

using reg = __m128d;
using reg_mask = reg;  // each lane is all ones or all zeros
constexpr int WIDTH = 2, REGISTERS = 2;
SIMD_INLINE reg splat(double x) { return _mm_set1_pd(x); }
SIMD_INLINE reg load(const double* p) { return _mm_loadu_pd(p); }
template <class T> SIMD_INLINE reg gather(const T* x) { return _mm_setr_pd(x[0], x[1]); }
SIMD_INLINE void store(double* p, reg a) { _mm_storeu_pd(p, a); }
SIMD_INLINE void store(float* p, reg a) { _mm_storel_epi64((__m128i*)p, _mm_castps_si128(_mm_cvtpd_ps(a))); }
SIMD_INLINE void store(int32_t* p, reg a) { _mm_storel_epi64((__m128i*)p, _mm_cvttpd_epi32(a)); }
SIMD_INLINE unsigned bits(reg_mask a) { return _mm_movemask_pd(a); }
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
COMPARISON(below, _mm_cmplt_pd(a, b))
COMPARISON(equal, _mm_cmpeq_pd(a, b))
COMPARISON(at_most, _mm_cmple_pd(a, b))
TERNARY(mul_add, add(multiply(a, b), c))
TERNARY(neg_mul_add, subtract(c, multiply(a, b)))
SIMD_INLINE reg swapped(reg a, int) { return _mm_shuffle_pd(a, a, 1); }
SIMD_INLINE reg choose(reg_mask a, reg b, reg c) { return either(both(a, b), unless(a, c)); }
SIMD_INLINE reg keep_where(reg_mask a, reg b) { return both(a, b); }
SIMD_INLINE void load_pairs(const double* const* pairs, reg& first, reg& second) {
    first = _mm_setr_pd(pairs[0][0], pairs[1][0]), second = _mm_setr_pd(pairs[0][1], pairs[1][1]);
}

}  // namespace isa

}  // namespace
