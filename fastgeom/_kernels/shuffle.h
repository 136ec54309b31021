// Register shuffles that transpose items of 1, 2, 4 or 8 bytes, and stores that bypass the cache.
//
// A register is PARTS independent parts of 16 bytes. Every shuffle is built from one step: interleaving the first
// half of a list of registers with the second moves item p of n to 2p mod (n - 1). So s such steps turn a matrix of
// 2**s rows into its transpose, whatever its width, and s inverse steps turn it back.
#pragma once

#include <utility>

#include "simd.h"

namespace {

#if defined(FASTGEOM_AVX2) || defined(FASTGEOM_SSE2)

#if defined(FASTGEOM_AVX2)
#define X86(name) _mm256_##name
#define X86_WHOLE(name) _mm256_##name##si256
using bytes = __m256i;
constexpr int PARTS = 2;
SIMD_INLINE bytes load_parts(const char* a, const char* b) {
    return _mm256_loadu2_m128i((const __m128i*)b, (const __m128i*)a);
}
SIMD_INLINE void store_parts(char* a, char* b, bytes v) { _mm256_storeu2_m128i((__m128i*)b, (__m128i*)a, v); }
SIMD_INLINE __m256 as_floats(bytes v) { return _mm256_castsi256_ps(v); }
#else
#define X86(name) _mm_##name
#define X86_WHOLE(name) _mm_##name##si128
using bytes = __m128i;
constexpr int PARTS = 1;
SIMD_INLINE __m128 as_floats(bytes v) { return _mm_castsi128_ps(v); }
#endif

SIMD_INLINE bytes load_bytes(const char* p) { return X86_WHOLE(loadu_)((const bytes*)p); }
SIMD_INLINE void store_bytes(char* p, bytes v) { X86_WHOLE(storeu_)((bytes*)p, v); }
SIMD_INLINE void stream_16(char* to, const char* from) {
    _mm_stream_si128((__m128i*)to, _mm_loadu_si128((const __m128i*)from));
}
SIMD_INLINE void finish_streaming() { _mm_sfence(); }
SIMD_INLINE void prefetch(const char* p) { _mm_prefetch(p, _MM_HINT_T0); }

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

#else

constexpr int PARTS = 1;

#if defined(FASTGEOM_NEON)

using bytes = uint8x16_t;
#define NEON_PAIR(name, operation)                                                                 \
    template <int Size> SIMD_INLINE void name(bytes a, bytes b, bytes& first, bytes& second) {     \
        if constexpr (Size == 1) first = operation##1q_u8(a, b), second = operation##2q_u8(a, b);  \
        if constexpr (Size == 2) NEON_BOTH(operation, u16, uint16x8_t);                            \
        if constexpr (Size == 4) NEON_BOTH(operation, u32, uint32x4_t);                            \
        if constexpr (Size == 8) NEON_BOTH(operation, u64, uint64x2_t);                            \
    }
#define NEON_BOTH(operation, suffix, type) \
    first = (bytes)operation##1q_##suffix((type)a, (type)b), second = (bytes)operation##2q_##suffix((type)a, (type)b)
NEON_PAIR(zip, vzip)
NEON_PAIR(unzip, vuzp)
#undef NEON_PAIR
#undef NEON_BOTH
SIMD_INLINE void prefetch(const char* p) { __builtin_prefetch(p); }

#else

struct bytes {
    char at[16];
};
template <int Size> SIMD_INLINE void zip(bytes a, bytes b, bytes& low, bytes& high) {
    for (int i = 0; i < 32 / Size; ++i)
        std::memcpy((i < 16 / Size ? low : high).at + i * Size % 16, (i % 2 ? b : a).at + i / 2 * Size, Size);
}
template <int Size> SIMD_INLINE void unzip(bytes a, bytes b, bytes& even, bytes& odd) {
    for (int i = 0; i < 32 / Size; ++i)
        std::memcpy((i % 2 ? odd : even).at + i / 2 * Size, (i < 16 / Size ? a : b).at + i * Size % 16, Size);
}
SIMD_INLINE void prefetch(const char*) {}

#endif

SIMD_INLINE bytes load_bytes(const char* p) { return read_at<bytes>(p); }
SIMD_INLINE void store_bytes(char* p, bytes v) { std::memcpy(p, &v, sizeof v); }
SIMD_INLINE void stream_16(char* to, const char* from) { std::memcpy(to, from, 16); }
SIMD_INLINE void finish_streaming() {}

#endif

#if !defined(FASTGEOM_AVX2)
SIMD_INLINE bytes load_parts(const char* a, const char*) { return load_bytes(a); }
SIMD_INLINE void store_parts(char* a, char*, bytes v) { store_bytes(a, v); }
#endif

#if defined(_MSC_VER)
#define UNROLLED
#else
#define UNROLLED _Pragma("GCC unroll 32")
#endif

// One cache line, to an aligned address. Wider loads would stall on the 16-byte stores that may just have written it.
SIMD_INLINE void stream_line(char* to, const char* from) {
    UNROLLED for (size_t i = 0; i < 64; i += 16) stream_16(to + i, from + i);
}

// log2(Rows) interleaving steps, or their inverses.
template <int Size, int Rows, bool Inverse, int Count> SIMD_INLINE void shuffle(bytes (&r)[Count]) {
    if constexpr (Rows > 1) {
        bytes next[Count];
        UNROLLED for (int i = 0; i < Count / 2; ++i) {
            if constexpr (Inverse) unzip<Size>(r[2 * i], r[2 * i + 1], next[i], next[i + Count / 2]);
            else zip<Size>(r[i], r[i + Count / 2], next[2 * i], next[2 * i + 1]);
        }
        UNROLLED for (int i = 0; i < Count; ++i) r[i] = next[i];
        shuffle<Size, Rows / 2, Inverse>(r);
    }
}

// Transpose a square of 16-byte rows in each part. The second part's rows start `second` rows after the first's.
template <class Item>
SIMD_INLINE void flip_squares(
    const Item* from, const std::ptrdiff_t* rows, std::ptrdiff_t second, char* to, const std::ptrdiff_t* columns
) {
    constexpr int SIDE = 16 / sizeof(Item);
    bytes r[SIDE];
    UNROLLED for (int i = 0; i < SIDE; ++i)
        r[i] = load_parts((const char*)from + rows[i], (const char*)from + rows[(PARTS - 1) * second + i]);
    shuffle<sizeof(Item), SIDE, false>(r);
    if (second == SIDE) {
        UNROLLED for (int i = 0; i < SIDE; ++i) store_bytes(to + columns[i], r[i]);
    } else {
        UNROLLED for (int i = 0; i < SIDE; ++i)
            store_parts(to + columns[i], to + columns[i] + second * sizeof(Item), r[i]);
    }
}

// Move REGROUP_BYTES of each of Ways planes, which lie at these offsets, to or from their packed, interleaved form.
constexpr int REGROUP_BYTES = 32 * PARTS;
using Regroup = void (*)(const char* from, char* to, const std::ptrdiff_t* planes);

template <int Size, int Ways, bool Packing> void regroup(const char* from, char* to, const std::ptrdiff_t* planes) {
    constexpr int PART = 32 * Ways;  // packed bytes
    bytes r[2 * Ways];
    UNROLLED for (int i = 0; i < 2 * Ways; ++i) {
        const char* p = Packing ? from + planes[i / 2] + i % 2 * 16 : from + 16 * i;
        r[i] = load_parts(p, p + (Packing ? 32 : PART));
    }
    shuffle<Size, 32 / Size, Packing>(r);
    UNROLLED for (int i = 0; i < 2 * Ways; ++i) {
        char* p = Packing ? to + 16 * i : to + planes[i / 2] + i % 2 * 16;
        store_parts(p, p + (Packing ? PART : 32), r[i]);
    }
}

template <int Size, int... Extra> Regroup regroup_of(size_t ways, bool packing, std::integer_sequence<int, Extra...>) {
    static constexpr Regroup table[][2] = {{regroup<Size, 2 + Extra, false>, regroup<Size, 2 + Extra, true>}...};
    return ways - 2 < sizeof...(Extra) ? table[ways - 2][packing] : nullptr;
}

// Null where there is no such shuffle. They cover 2 to 8 ways, and every width too narrow for a square.
inline Regroup find_regroup(size_t size, size_t ways, bool packing) {
    std::make_integer_sequence<int, 7> up_to_8;
    switch (size) {
        case 1: return regroup_of<1>(ways, packing, std::make_integer_sequence<int, 14>());
        case 2: return regroup_of<2>(ways, packing, up_to_8);
        case 4: return regroup_of<4>(ways, packing, up_to_8);
        case 8: return regroup_of<8>(ways, packing, up_to_8);
        default: return nullptr;
    }
}

#undef UNROLLED

}  // namespace
