// Conversion of eight float16 values with x86's F16C instructions.
#pragma once

#include "compiler.h"

namespace {

SIMD_INLINE void widen(const char* halves, float* floats) {
    _mm256_storeu_ps(floats, _mm256_cvtph_ps(_mm_loadu_si128((const __m128i*)halves)));
}
SIMD_INLINE void narrow(const float* floats, char* halves) {
    _mm_storeu_si128((__m128i*)halves, _mm256_cvtps_ph(_mm256_loadu_ps(floats), _MM_FROUND_TO_NEAREST_INT));
}

}  // namespace
