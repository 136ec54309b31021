// Includes the header of the instruction set that the compiler was told to use. Each of those supplies:
//
// - in namespace `isa`, a register of doubles (`reg`), the result of comparing two (`reg_mask`), and their operations;
// - a register of `bytes`, with the loads, stores and interleaving steps that shuffle.h builds on;
// - `widen` and `narrow`, which convert HALF_LANES values of float16.
#pragma once

#include "compiler.h"

#define UNARY(name, result) SIMD_INLINE reg name(reg a) { return result; }
#define BINARY(name, result) SIMD_INLINE reg name(reg a, reg b) { return result; }
#define TERNARY(name, result) SIMD_INLINE reg name(reg a, reg b, reg c) { return result; }
#define COMPARISON(name, result) SIMD_INLINE reg_mask name(reg a, reg b) { return result; }

#if defined(FASTGEOM_SCALAR)
#include "scalar.h"
#elif defined(__AVX512F__) || (defined(__AVX2__) && defined(FASTGEOM_SIMDE))
#include "avx512.h"
#elif defined(__AVX2__)
#include "avx2.h"
#elif defined(__SSE2__) || defined(_M_X64)
#include "sse2.h"
#elif defined(__aarch64__)
#include "neon.h"
#else
#include "scalar.h"
#endif

#if defined(__AVX2__) && !defined(FASTGEOM_SCALAR)
#define COMPUTES_HALF_EXP 1  // with F16C and FMA, that is faster than a table
#else
#define COMPUTES_HALF_EXP 0
#endif

#if !defined(HALF_LANES)
#define HALF_LANES 8
#endif

#undef UNARY
#undef BINARY
#undef TERNARY
#undef COMPARISON
