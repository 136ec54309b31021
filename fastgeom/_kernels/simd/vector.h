// The vector of doubles that the kernels compute with, `vec`, and the result of comparing two, `mask`.
// Each is one or more registers of the instruction set. vector.pxd describes the operations.
#pragma once

#include "isa.h"

namespace {

constexpr int LANES = isa::WIDTH * isa::REGISTERS;
constexpr unsigned ALL_LANES = (1u << LANES) - 1;
// The vectors that the formulas take at a time. A CUDA thread has one lane, and takes one shape.
constexpr int BATCH = LANES > 1 ? 16 : 1;          // tuned on the crowded and aligned benchmarks
constexpr int GRADIENT_BATCH = LANES > 1 ? 8 : 1;  // their terms fit in the first-level cache

struct vec {
    isa::reg r[isa::REGISTERS];
};

struct mask {
    isa::reg_mask r[isa::REGISTERS];
};

#define EACH_REGISTER for (int k = 0; k < isa::REGISTERS; ++k)
#define LANEWISE(Result, signature, value) \
    SIMD_INLINE Result signature { Result v; EACH_REGISTER v.r[k] = value; return v; }
#define BINARY(Result, Operand, name, primitive) \
    LANEWISE(Result, name(const Operand& a, const Operand& b), isa::primitive(a.r[k], b.r[k]))
#define TERNARY(First, name) \
    LANEWISE(vec, name(const First& a, const vec& b, const vec& c), isa::name(a.r[k], b.r[k], c.r[k]))

LANEWISE(vec, splat(double x), isa::splat(x))
LANEWISE(vec, load(const double* p), isa::load(p + k * isa::WIDTH))
LANEWISE(vec, root(const vec& a), isa::root(a.r[k]))
LANEWISE(vec, magnitude(const vec& a), isa::unless(isa::splat(-0.0), a.r[k]))
LANEWISE(vec, sign_bit(const vec& a), isa::both(isa::splat(-0.0), a.r[k]))
LANEWISE(vec, keep_where(const mask& a, const vec& b), isa::keep_where(a.r[k], b.r[k]))
BINARY(vec, vec, operator+, add)
BINARY(vec, vec, operator-, subtract)
BINARY(vec, vec, operator*, multiply)
BINARY(vec, vec, operator/, divide)
BINARY(vec, vec, operator^, differ)
BINARY(vec, vec, minimum, minimum)
BINARY(vec, vec, maximum, maximum)
BINARY(mask, vec, below, below)
BINARY(mask, vec, at_most, at_most)
BINARY(mask, vec, equal, equal)
BINARY(mask, mask, operator&, both)
TERNARY(vec, mul_add)
TERNARY(vec, neg_mul_add)
TERNARY(mask, choose)

SIMD_INLINE vec operator-(const vec& a) { return a ^ splat(-0.0); }
SIMD_INLINE vec clamp(const vec& a, const vec& low, const vec& high) { return minimum(maximum(a, low), high); }

#define ACROSS_LANES(name, primitive) \
    SIMD_INLINE vec name(const vec& a) { \
        isa::reg all = a.r[0]; \
        for (int k = 1; k < isa::REGISTERS; ++k) all = isa::primitive(all, a.r[k]); \
        UNROLLED for (int gap = isa::WIDTH / 2; gap; gap /= 2) all = isa::primitive(all, isa::swapped(all, gap)); \
        vec v; \
        EACH_REGISTER v.r[k] = all; \
        return v; \
    }

ACROSS_LANES(min_lane, minimum)
ACROSS_LANES(max_lane, maximum)

template <class T> SIMD_INLINE void store(T* p, const vec& a) {
    EACH_REGISTER isa::store(p + k * isa::WIDTH, a.r[k]);
}

template <class T> SIMD_INLINE vec gather(const char* const* rows, std::ptrdiff_t offset) {
    vec v;
    EACH_REGISTER {
        T values[isa::WIDTH];
        for (int lane = 0; lane < isa::WIDTH; ++lane)
            values[lane] = read_at<T>(rows[k * isa::WIDTH + lane] + offset);
        v.r[k] = isa::gather(values);
    }
    return v;
}

// `field` is a member of `*rows[0]`, so the compiler works out its offset and checks that it is two doubles.
template <class Row>
SIMD_INLINE void gather_pair(const Row* const* rows, const double (&field)[2], vec& first, vec& second) {
    std::ptrdiff_t offset = (const char*)field - (const char*)rows[0];
    EACH_REGISTER {
        const double* pairs[isa::WIDTH];
        for (int lane = 0; lane < isa::WIDTH; ++lane)
            pairs[lane] = (const double*)((const char*)rows[k * isa::WIDTH + lane] + offset);
        isa::load_pairs(pairs, first.r[k], second.r[k]);
    }
}

SIMD_INLINE double get_lane(const vec& a, int lane) { return ((const double*)&a)[lane]; }
SIMD_INLINE void set_lane(vec& a, int lane, double value) { ((double*)&a)[lane] = value; }

template <class Vectors> SIMD_INLINE void broadcast_lane(Vectors* out, const Vectors* from, int lane) {
    static_assert(sizeof(Vectors) % sizeof(vec) == 0);
    for (std::size_t i = 0; i < sizeof(Vectors) / sizeof(vec); ++i)
        ((vec*)out)[i] = splat(get_lane(((const vec*)from)[i], lane));
}

SIMD_INLINE unsigned lane_bits(const mask& a) {
    unsigned bits = 0;
    EACH_REGISTER bits |= isa::bits(a.r[k]) << (k * isa::WIDTH);
    return bits;
}

#undef EACH_REGISTER
#undef ACROSS_LANES
#undef LANEWISE
#undef BINARY
#undef TERNARY

}  // namespace
