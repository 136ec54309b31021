// NEON, the baseline of aarch64: two registers of two doubles.
#pragma once

#include <arm_neon.h>

namespace {

namespace isa {

using reg = float64x2_t;
using reg_mask = reg;  // each lane is all ones or all zeros
constexpr int WIDTH = 2, REGISTERS = 2;
SIMD_INLINE uint64x2_t raw(reg a) { return vreinterpretq_u64_f64(a); }
SIMD_INLINE reg splat(double x) { return vdupq_n_f64(x); }
SIMD_INLINE reg load(const double* p) { return vld1q_f64(p); }
template <class T> SIMD_INLINE reg gather(const T* x) { return reg{double(x[0]), double(x[1])}; }
SIMD_INLINE void store(double* p, reg a) { vst1q_f64(p, a); }
SIMD_INLINE void store(float* p, reg a) { vst1_f32(p, vcvt_f32_f64(a)); }
SIMD_INLINE void store(int32_t* p, reg a) { vst1_s32(p, vmovn_s64(vcvtq_s64_f64(a))); }
SIMD_INLINE unsigned bits(reg_mask a) { return unsigned(vaddvq_u64(vandq_u64(raw(a), uint64x2_t{1, 2}))); }
UNARY(root, vsqrtq_f64(a))
BINARY(add, vaddq_f64(a, b))
BINARY(subtract, vsubq_f64(a, b))
BINARY(multiply, vmulq_f64(a, b))
BINARY(divide, vdivq_f64(a, b))
BINARY(minimum, vminnmq_f64(a, b))
BINARY(maximum, vmaxnmq_f64(a, b))
BINARY(both, vreinterpretq_f64_u64(vandq_u64(raw(a), raw(b))))
BINARY(either, vreinterpretq_f64_u64(vorrq_u64(raw(a), raw(b))))
BINARY(differ, vreinterpretq_f64_u64(veorq_u64(raw(a), raw(b))))
BINARY(unless, vreinterpretq_f64_u64(vbicq_u64(raw(b), raw(a))))
COMPARISON(below, vreinterpretq_f64_u64(vcltq_f64(a, b)))
COMPARISON(equal, vreinterpretq_f64_u64(vceqq_f64(a, b)))
COMPARISON(at_most, vreinterpretq_f64_u64(vcleq_f64(a, b)))
TERNARY(mul_add, vfmaq_f64(c, a, b))
TERNARY(neg_mul_add, vfmsq_f64(c, a, b))
SIMD_INLINE reg swapped(reg a, int) { return vextq_f64(a, a, 1); }
SIMD_INLINE reg choose(reg_mask a, reg b, reg c) { return vbslq_f64(raw(a), b, c); }
SIMD_INLINE reg keep_where(reg_mask a, reg b) { return both(a, b); }
SIMD_INLINE void load_pairs(const double* const* pairs, reg& first, reg& second) {
    first = reg{pairs[0][0], pairs[1][0]}, second = reg{pairs[0][1], pairs[1][1]};
}

}  // namespace isa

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

SIMD_INLINE void widen(const char* halves, float* floats) {
    for (int i = 0; i < 8; i += 4) vst1q_f32(floats + i, vcvt_f32_f16(read_at<float16x4_t>(halves + 2 * i)));
}
SIMD_INLINE void narrow(const float* floats, char* halves) {
    for (int i = 0; i < 8; i += 4) {
        float16x4_t rounded = vcvt_f16_f32(vld1q_f32(floats + i));
        std::memcpy(halves + 2 * i, &rounded, sizeof rounded);
    }
}

}  // namespace

#include "portable_bytes.h"
