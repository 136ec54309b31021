// One lane, for a CUDA thread. vector.h builds on it as on an instruction set. NVRTC has no standard headers, so this
// file also supplies the few names that the formulas take from them, and from compiler.h.

#ifdef __CUDACC_RTC__
using int8_t = signed char;
using int32_t = int;
using int64_t = long long;
using uint64_t = unsigned long long;
namespace std {
using size_t = ::size_t;
using ptrdiff_t = long long;
}
#define DBL_EPSILON 2.220446049250313e-16
#define DBL_MIN 2.2250738585072014e-308
#define DBL_MAX 1.7976931348623157e308
#define FLT_MAX 3.4028234663852886e38f
#define INFINITY __int_as_float(0x7f800000)
#define NAN __int_as_float(0x7fc00000)
#define abort __trap
#ifndef NULL
#define NULL nullptr
#endif
#endif

#define SIMD_INLINE __forceinline__
#define UNROLLED

namespace {

template <class T> SIMD_INLINE T read_at(const char* p) { return *(const T*)p; }
SIMD_INLINE int lowest_bit(unsigned bits) { return __ffs(bits) - 1; }

namespace isa {

using reg = double;
using reg_mask = bool;
constexpr int WIDTH = 1, REGISTERS = 1;
SIMD_INLINE long long raw(reg a) { return __double_as_longlong(a); }
SIMD_INLINE reg splat(double x) { return x; }
SIMD_INLINE reg load(const double* p) { return *p; }
template <class T> SIMD_INLINE reg gather(const T* x) { return *x; }
template <class T> SIMD_INLINE void store(T* p, reg a) { *p = T(a); }
SIMD_INLINE unsigned bits(reg_mask a) { return a; }
SIMD_INLINE reg root(reg a) { return sqrt(a); }
SIMD_INLINE reg add(reg a, reg b) { return a + b; }
SIMD_INLINE reg subtract(reg a, reg b) { return a - b; }
SIMD_INLINE reg multiply(reg a, reg b) { return a * b; }
SIMD_INLINE reg divide(reg a, reg b) { return a / b; }
SIMD_INLINE reg minimum(reg a, reg b) { return a < b ? a : b; }
SIMD_INLINE reg maximum(reg a, reg b) { return a > b ? a : b; }
SIMD_INLINE reg both(reg a, reg b) { return __longlong_as_double(raw(a) & raw(b)); }
SIMD_INLINE reg differ(reg a, reg b) { return __longlong_as_double(raw(a) ^ raw(b)); }
SIMD_INLINE reg unless(reg a, reg b) { return __longlong_as_double(~raw(a) & raw(b)); }
SIMD_INLINE reg_mask both(reg_mask a, reg_mask b) { return a & b; }
SIMD_INLINE reg_mask below(reg a, reg b) { return a < b; }
SIMD_INLINE reg_mask equal(reg a, reg b) { return a == b; }
SIMD_INLINE reg_mask at_most(reg a, reg b) { return a <= b; }
SIMD_INLINE reg mul_add(reg a, reg b, reg c) { return fma(a, b, c); }
SIMD_INLINE reg neg_mul_add(reg a, reg b, reg c) { return fma(-a, b, c); }
SIMD_INLINE reg swapped(reg a, int) { return a; }
SIMD_INLINE reg choose(reg_mask a, reg b, reg c) { return a ? b : c; }
SIMD_INLINE reg keep_where(reg_mask a, reg b) { return a ? b : 0; }
SIMD_INLINE void load_pairs(const double* const* pairs, reg& first, reg& second) {
    first = pairs[0][0], second = pairs[0][1];
}

}  // namespace isa

}  // namespace
