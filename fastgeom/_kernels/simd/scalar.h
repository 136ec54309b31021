// Plain C++, for a processor with none of the other instruction sets.
#pragma once

#include <cmath>

#include "portable_half.h"

namespace {

namespace isa {

using reg = double;
using reg_mask = reg;  // each lane is all ones or all zeros
constexpr int WIDTH = 1, REGISTERS = 2;
SIMD_INLINE uint64_t raw(reg a) { return read_at<uint64_t>((const char*)&a); }
SIMD_INLINE reg from_raw(uint64_t a) { return read_at<reg>((const char*)&a); }
SIMD_INLINE reg splat(double x) { return x; }
SIMD_INLINE reg load(const double* p) { return *p; }
template <class T> SIMD_INLINE reg gather(const T* x) { return *x; }
template <class T> SIMD_INLINE void store(T* p, reg a) { *p = T(a); }
SIMD_INLINE unsigned bits(reg_mask a) { return unsigned(raw(a) >> 63); }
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
COMPARISON(below, from_raw(a < b ? ~uint64_t(0) : 0))
COMPARISON(equal, from_raw(a == b ? ~uint64_t(0) : 0))
COMPARISON(at_most, from_raw(a <= b ? ~uint64_t(0) : 0))
TERNARY(mul_add, a * b + c)
TERNARY(neg_mul_add, c - a * b)
SIMD_INLINE reg swapped(reg a, int) { return a; }
SIMD_INLINE reg choose(reg_mask a, reg b, reg c) { return raw(a) ? b : c; }
SIMD_INLINE reg keep_where(reg_mask a, reg b) { return both(a, b); }
SIMD_INLINE void load_pairs(const double* const* pairs, reg& first, reg& second) {
    first = pairs[0][0], second = pairs[0][1];
}

}  // namespace isa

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

}  // namespace

#include "portable_bytes.h"
