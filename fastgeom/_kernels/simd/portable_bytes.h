// Loads and stores of a 16-byte `bytes` register, for processors with no streaming stores.
#pragma once

#include "compiler.h"

namespace {

constexpr int PARTS = 1;
SIMD_INLINE bytes load_parts(const char* a, const char*) { return read_at<bytes>(a); }
SIMD_INLINE void store_parts(char* a, char*, bytes v) { std::memcpy(a, &v, sizeof v); }
SIMD_INLINE void store_bytes(char* p, bytes v) { std::memcpy(p, &v, sizeof v); }
SIMD_INLINE void stream_16(char* to, const char* from) { std::memcpy(to, from, 16); }
SIMD_INLINE void finish_streaming() {}

}  // namespace
