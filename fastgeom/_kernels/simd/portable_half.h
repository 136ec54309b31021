// Conversion of eight float16 values with integer arithmetic.
#pragma once

#include "compiler.h"

namespace {

// No branches, so that the compiler vectorises them; and no float32 subnormals, which a process may flush.
SIMD_INLINE int32_t bits_of(float x) { return read_at<int32_t>((const char*)&x); }
SIMD_INLINE float float_of(int32_t x) { return read_at<float>((const char*)&x); }
constexpr int32_t REBIAS = (127 - 15) << 23;

SIMD_INLINE void widen(const char* halves, float* floats) {
    uint16_t in[8];
    std::memcpy(in, halves, sizeof in);
    for (int i = 0; i < 8; ++i) {
        int32_t size = in[i] & 0x7fff;
        int32_t normal = (size << 13) + (size >= 0x7c00 ? 2 * REBIAS : REBIAS);
        int32_t subnormal = bits_of(float(size) * 0x1p-24f);
        floats[i] = float_of((size < 0x400 ? subnormal : normal) | int32_t(uint32_t(in[i] & 0x8000) << 16));
    }
}
SIMD_INLINE void narrow(const float* floats, char* halves) {
    uint16_t out[8];
    for (int i = 0; i < 8; ++i) {
        int32_t size = bits_of(floats[i]) & 0x7fffffff;
        // Beside 0.5 a float32 has the spacing of a subnormal half, so the addition does the rounding.
        int32_t subnormal = bits_of(float_of(size) + 0.5f) - bits_of(0.5f);
        int32_t normal = (size - REBIAS + 0xfff + (size >> 13 & 1)) >> 13;
        int32_t special = size > 0x7f800000 ? 0x7e00 : 0x7c00;
        int32_t half = size < bits_of(0x1p-14f) ? subnormal : size < bits_of(65536.0f) ? normal : special;
        out[i] = uint16_t(half | (bits_of(floats[i]) >> 16 & 0x8000));
    }
    std::memcpy(halves, out, sizeof out);
}

}  // namespace
