// AVX2 with FMA: four doubles to a register.
#pragma once

#include <immintrin.h>

#include "f16c_half.h"
#define BYTES_256
#include "x86_bytes.h"

namespace {

namespace isa {

using reg = __m256d;
using reg_mask = reg;  // each lane is all ones or all zeros
constexpr int WIDTH = 4, REGISTERS = 1;
SIMD_INLINE reg splat(double x) { return _mm256_set1_pd(x); }
SIMD_INLINE reg load(const double* p) { return _mm256_loadu_pd(p); }
SIMD_INLINE reg gather(const float* x) { return _mm256_cvtps_pd(_mm_setr_ps(x[0], x[1], x[2], x[3])); }
SIMD_INLINE reg gather(const double* x) { return _mm256_setr_pd(x[0], x[1], x[2], x[3]); }
SIMD_INLINE void store(double* p, reg a) { _mm256_storeu_pd(p, a); }
SIMD_INLINE void store(float* p, reg a) { _mm_storeu_ps(p, _mm256_cvtpd_ps(a)); }
SIMD_INLINE void store(int32_t* p, reg a) { _mm_storeu_si128((__m128i*)p, _mm256_cvttpd_epi32(a)); }
SIMD_INLINE unsigned bits(reg_mask a) { return _mm256_movemask_pd(a); }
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
COMPARISON(below, _mm256_cmp_pd(a, b, _CMP_LT_OQ))
COMPARISON(equal, _mm256_cmp_pd(a, b, _CMP_EQ_OQ))
COMPARISON(at_most, _mm256_cmp_pd(a, b, _CMP_LE_OQ))
TERNARY(mul_add, _mm256_fmadd_pd(a, b, c))
TERNARY(neg_mul_add, _mm256_fnmadd_pd(a, b, c))
SIMD_INLINE reg swapped(reg a, int gap) {  // each lane with the one `gap` away
    return gap == 2 ? _mm256_permute2f128_pd(a, a, 1) : _mm256_permute_pd(a, 0b0101);
}
SIMD_INLINE reg choose(reg_mask a, reg b, reg c) { return _mm256_blendv_pd(c, b, a); }
SIMD_INLINE reg keep_where(reg_mask a, reg b) { return both(a, b); }
SIMD_INLINE void load_pairs(const double* const* pairs, reg& first, reg& second) {
    reg even = _mm256_loadu2_m128d(pairs[2], pairs[0]), odd = _mm256_loadu2_m128d(pairs[3], pairs[1]);
    first = _mm256_unpacklo_pd(even, odd), second = _mm256_unpackhi_pd(even, odd);
}

}  // namespace isa

}  // namespace
