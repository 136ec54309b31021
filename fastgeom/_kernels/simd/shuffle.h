// Register shuffles that transpose items of 1, 2, 4 or 8 bytes, and stores that bypass the cache.
//
// A register is PARTS independent parts of 16 bytes. Every shuffle is built from one step: interleaving the first
// half of a list of registers with the second moves item p of n to 2p mod (n - 1). So s such steps turn a matrix of
// 2**s rows into its transpose, whatever its width, and s inverse steps turn it back.
#pragma once

#include <utility>

#include "isa.h"

namespace {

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
SIMD_INLINE void transpose_squares(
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

// Transpose 8 rows of 4 pixels of 3 bytes. It may read 4 bytes past each row, and write 4 past each column.
SIMD_INLINE void transpose_triples(
    const char* from, const std::ptrdiff_t* rows, char* to, const std::ptrdiff_t* columns
) {
#if defined(BYTES_256)
    bytes r[4];
    UNROLLED for (int i = 0; i < 4; ++i) r[i] = pad_triples(load_parts(from + rows[i], from + rows[4 + i]));
    shuffle<4, 4, false>(r);
    UNROLLED for (int i = 0; i < 4; ++i) store_triples(to + columns[i], r[i]);
#else
    UNROLLED for (int column = 0; column < 4; ++column) {
        char* line = to + columns[column];
        UNROLLED for (int row = 0; row < 8; ++row) std::memcpy(line + 3 * row, from + rows[row] + 3 * column, 4);
    }
#endif
}

// Interleave REGROUP_BYTES of each plane (Packing), or de-interleave them. `planes` has each plane's offset.
constexpr int REGROUP_BYTES = 32 * PARTS;
using Regroup = void (*)(const char* from, char* to, const std::ptrdiff_t* planes);

template <int Size, int Planes, bool Packing> void regroup(const char* from, char* to, const std::ptrdiff_t* planes) {
    constexpr int PART = 32 * Planes;  // packed bytes
    bytes r[2 * Planes];
    UNROLLED for (int i = 0; i < 2 * Planes; ++i) {
        const char* p = Packing ? from + planes[i / 2] + i % 2 * 16 : from + 16 * i;
        r[i] = load_parts(p, p + (Packing ? 32 : PART));
    }
    shuffle<Size, 32 / Size, Packing>(r);
    UNROLLED for (int i = 0; i < 2 * Planes; ++i) {
        char* p = Packing ? to + 16 * i : to + planes[i / 2] + i % 2 * 16;
        store_parts(p, p + (Packing ? PART : 32), r[i]);
    }
}

template <int Size, int... Extra>
Regroup regroup_of(size_t plane_count, bool packing, std::integer_sequence<int, Extra...>) {
    static constexpr Regroup table[][2] = {{regroup<Size, 2 + Extra, false>, regroup<Size, 2 + Extra, true>}...};
    return plane_count - 2 < sizeof...(Extra) ? table[plane_count - 2][packing] : nullptr;
}

// Null where there is no such shuffle. They cover 2 to 8 planes, and every count too small for a square.
inline Regroup find_regroup(size_t size, size_t plane_count, bool packing) {
    std::make_integer_sequence<int, 7> up_to_8;
    switch (size) {
        case 1: return regroup_of<1>(plane_count, packing, std::make_integer_sequence<int, 14>());
        case 2: return regroup_of<2>(plane_count, packing, up_to_8);
        case 4: return regroup_of<4>(plane_count, packing, up_to_8);
        case 8: return regroup_of<8>(plane_count, packing, up_to_8);
        default: return nullptr;
    }
}

}  // namespace
