// Conversion of sixteen float16 values with AVX-512.
#pragma once

#include "compiler.h"

#define HALF_LANES 16

namespace {

SIMD_INLINE void widen(const char* halves, float* floats) {
    _mm512_storeu_ps(floats, _mm512_cvtph_ps(_mm256_loadu_si256((const __m256i*)halves)));
}
SIMD_INLINE void narrow(const float* floats, char* halves) {
    _mm256_storeu_si256((__m256i*)halves, _mm512_cvtps_ph(_mm512_loadu_ps(floats), _MM_FROUND_TO_NEAREST_INT));
}

}  // namespace
