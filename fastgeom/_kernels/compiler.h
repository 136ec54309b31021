// Helpers that depend on the compiler but not on the instruction set, so that the drivers may use them too.
//
// Everything in the kernels' headers has internal linkage. The linker could otherwise keep one instruction set's copy
// of a function for all of them.
//
// Cython copies the headers beside its output, and clang's `#pragma once` would take the copy for another file.
#ifndef FASTGEOM_COMPILER_H
#define FASTGEOM_COMPILER_H

#include <cstddef>
#include <cstdint>
#include <cstring>

#if defined(_MSC_VER)
#include <intrin.h>
#define SIMD_INLINE __forceinline
#define UNROLLED
#define FLATTENED_VOID void
#else
#define SIMD_INLINE inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 32")
#define FLATTENED_VOID __attribute__((flatten)) void
#endif

namespace {

template <class T> SIMD_INLINE T read_at(const char* p) {
    T value;
    std::memcpy(&value, p, sizeof value);
    return value;
}

SIMD_INLINE void prefetch(const char* p) {
#if !defined(_MSC_VER)
    __builtin_prefetch(p);
#elif defined(_M_X64)
    _mm_prefetch(p, _MM_HINT_T0);
#endif
}

// It must be inlined: GCC drops the call of a function that only prefetches.
SIMD_INLINE void prefetch_all(const void* p, std::size_t size) {
    UNROLLED for (std::size_t at = 0; at < size; at += 64) prefetch((const char*)p + at);
}

SIMD_INLINE int lowest_bit(unsigned bits) {
#if defined(_MSC_VER)
    unsigned long index;
    _BitScanForward(&index, bits);
    return int(index);
#else
    return __builtin_ctz(bits);
#endif
}

}  // namespace

#endif
