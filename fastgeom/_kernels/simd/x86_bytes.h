// The `bytes` register of x86, and its shuffles. It has 32 bytes where BYTES_256 is defined, and otherwise 16.
#pragma once

#include "compiler.h"

namespace {

#if defined(BYTES_256)
#define X86(name) _mm256_##name
#define X86_WHOLE(name) _mm256_##name##si256
using bytes = __m256i;
constexpr int PARTS = 2;
SIMD_INLINE bytes load_parts(const char* a, const char* b) {
    return _mm256_loadu2_m128i((const __m128i*)b, (const __m128i*)a);
}
SIMD_INLINE void store_parts(char* a, char* b, bytes v) { _mm256_storeu2_m128i((__m128i*)b, (__m128i*)a, v); }
SIMD_INLINE __m256 as_floats(bytes v) { return _mm256_castsi256_ps(v); }

// Four 3-byte pixels in each part become 4-byte items.
SIMD_INLINE bytes pad_triples(bytes v) {
    __m128i order = _mm_setr_epi8(0, 1, 2, 0, 3, 4, 5, 0, 6, 7, 8, 0, 9, 10, 11, 0);
    return _mm256_shuffle_epi8(v, _mm256_broadcastsi128_si256(order));
}
// The inverse, as 24 bytes in a row, followed by 4 of no meaning.
SIMD_INLINE void store_triples(char* p, bytes v) {
    __m128i order = _mm_setr_epi8(0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14, 0, 0, 0, 0);
    v = _mm256_shuffle_epi8(v, _mm256_broadcastsi128_si256(order));
    _mm_storeu_si128((__m128i*)p, _mm256_castsi256_si128(v));
    _mm_storeu_si128((__m128i*)(p + 12), _mm256_extracti128_si256(v, 1));
}
#else
#define X86(name) _mm_##name
#define X86_WHOLE(name) _mm_##name##si128
using bytes = __m128i;
constexpr int PARTS = 1;
SIMD_INLINE bytes load_parts(const char* a, const char*) { return read_at<bytes>(a); }
SIMD_INLINE void store_parts(char* a, char*, bytes v) { std::memcpy(a, &v, sizeof v); }
SIMD_INLINE __m128 as_floats(bytes v) { return _mm_castsi128_ps(v); }
#endif

SIMD_INLINE void store_bytes(char* p, bytes v) { X86_WHOLE(storeu_)((bytes*)p, v); }
SIMD_INLINE void stream_16(char* to, const char* from) {
    _mm_stream_si128((__m128i*)to, _mm_loadu_si128((const __m128i*)from));
}
SIMD_INLINE void finish_streaming() { _mm_sfence(); }

template <int Size> SIMD_INLINE void zip(bytes a, bytes b, bytes& low, bytes& high) {
    if constexpr (Size == 1) low = X86(unpacklo_epi8)(a, b), high = X86(unpackhi_epi8)(a, b);
    if constexpr (Size == 2) low = X86(unpacklo_epi16)(a, b), high = X86(unpackhi_epi16)(a, b);
    if constexpr (Size == 4) low = X86(unpacklo_epi32)(a, b), high = X86(unpackhi_epi32)(a, b);
    if constexpr (Size == 8) low = X86(unpacklo_epi64)(a, b), high = X86(unpackhi_epi64)(a, b);
}

template <int Size> SIMD_INLINE void unzip(bytes a, bytes b, bytes& even, bytes& odd) {
    if constexpr (Size == 1) {
        bytes low_byte = X86(set1_epi16)(0xff);
        even = X86(packus_epi16)(X86_WHOLE(and_)(a, low_byte), X86_WHOLE(and_)(b, low_byte));
        odd = X86(packus_epi16)(X86(srli_epi16)(a, 8), X86(srli_epi16)(b, 8));
    }
    if constexpr (Size == 2) {
        bytes low_half = X86(set1_epi32)(1);  // times 1, plus the high half times 0: a sign extension
        even = X86(packs_epi32)(X86(madd_epi16)(a, low_half), X86(madd_epi16)(b, low_half));
        odd = X86(packs_epi32)(X86(srai_epi32)(a, 16), X86(srai_epi32)(b, 16));
    }
    if constexpr (Size == 4) {
        even = X86_WHOLE(castps_)(X86(shuffle_ps)(as_floats(a), as_floats(b), 0x88));
        odd = X86_WHOLE(castps_)(X86(shuffle_ps)(as_floats(a), as_floats(b), 0xdd));
    }
    if constexpr (Size == 8) zip<8>(a, b, even, odd);
}

#undef X86
#undef X86_WHOLE

}  // namespace
