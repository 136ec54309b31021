// AVX-512: eight doubles to a register, and mask registers. Each operation rounds as AVX2's does, so the results have
// the same bits. Bytes are limited by memory, and use AVX2's registers.
#pragma once

#include <immintrin.h>
#if !defined(__AVX512F__)  // FASTGEOM_SIMDE: this source, emulated for tests
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>
#endif

#if defined(__AVX512F__)
#include "avx512_half.h"
#else
#include "f16c_half.h"
#endif
#define BYTES_256
#include "x86_bytes.h"

namespace {

namespace isa {

using reg = __m512d;
using reg_mask = __mmask8;
constexpr int WIDTH = 8, REGISTERS = 1;
SIMD_INLINE reg join(__m256d low, __m256d high) { return _mm512_insertf64x4(_mm512_castpd256_pd512(low), high, 1); }
SIMD_INLINE reg splat(double x) { return _mm512_set1_pd(x); }
SIMD_INLINE reg load(const double* p) { return _mm512_loadu_pd(p); }
SIMD_INLINE reg gather(const double* x) { return _mm512_set_pd(x[7], x[6], x[5], x[4], x[3], x[2], x[1], x[0]); }
SIMD_INLINE reg gather(const float* x) {
    return join(
        _mm256_cvtps_pd(_mm_setr_ps(x[0], x[1], x[2], x[3])), _mm256_cvtps_pd(_mm_setr_ps(x[4], x[5], x[6], x[7]))
    );
}
SIMD_INLINE void store(double* p, reg a) { _mm512_storeu_pd(p, a); }
SIMD_INLINE void store(float* p, reg a) {
    _mm_storeu_ps(p, _mm256_cvtpd_ps(_mm512_castpd512_pd256(a)));
    _mm_storeu_ps(p + 4, _mm256_cvtpd_ps(_mm512_extractf64x4_pd(a, 1)));
}
SIMD_INLINE void store(int32_t* p, reg a) {
    _mm_storeu_si128((__m128i*)p, _mm256_cvttpd_epi32(_mm512_castpd512_pd256(a)));
    _mm_storeu_si128((__m128i*)(p + 4), _mm256_cvttpd_epi32(_mm512_extractf64x4_pd(a, 1)));
}
SIMD_INLINE unsigned bits(reg_mask a) { return a; }
UNARY(root, _mm512_sqrt_pd(a))
BINARY(add, _mm512_add_pd(a, b))
BINARY(subtract, _mm512_sub_pd(a, b))
BINARY(multiply, _mm512_mul_pd(a, b))
BINARY(divide, _mm512_div_pd(a, b))
BINARY(minimum, _mm512_min_pd(a, b))
BINARY(maximum, _mm512_max_pd(a, b))
BINARY(both, _mm512_and_pd(a, b))
BINARY(differ, _mm512_xor_pd(a, b))
BINARY(unless, _mm512_andnot_pd(a, b))
COMPARISON(below, _mm512_cmp_pd_mask(a, b, _CMP_LT_OQ))
COMPARISON(equal, _mm512_cmp_pd_mask(a, b, _CMP_EQ_OQ))
COMPARISON(at_most, _mm512_cmp_pd_mask(a, b, _CMP_LE_OQ))
TERNARY(mul_add, _mm512_fmadd_pd(a, b, c))
TERNARY(neg_mul_add, _mm512_fnmadd_pd(a, b, c))
SIMD_INLINE reg_mask both(reg_mask a, reg_mask b) { return reg_mask(a & b); }
SIMD_INLINE reg swapped(reg a, int gap) {
    __m512i lanes = _mm512_xor_si512(_mm512_set_epi64(7, 6, 5, 4, 3, 2, 1, 0), _mm512_set1_epi64(gap));
    return _mm512_permutexvar_pd(lanes, a);
}
SIMD_INLINE reg choose(reg_mask a, reg b, reg c) { return _mm512_mask_blend_pd(a, c, b); }
SIMD_INLINE reg keep_where(reg_mask a, reg b) { return _mm512_maskz_mov_pd(a, b); }
SIMD_INLINE void load_pairs(const double* const* pairs, reg& first, reg& second) {
    reg even = join(_mm256_loadu2_m128d(pairs[2], pairs[0]), _mm256_loadu2_m128d(pairs[6], pairs[4]));
    reg odd = join(_mm256_loadu2_m128d(pairs[3], pairs[1]), _mm256_loadu2_m128d(pairs[7], pairs[5]));
    first = _mm512_unpacklo_pd(even, odd), second = _mm512_unpackhi_pd(even, odd);
}

}  // namespace isa

}  // namespace
