// What every kernel starts from: its share of the work, and the rows of a tensor.
//
// A kernel's parameters are pointers, `i64`, `double` or structs of those, so that Python packs them as 8-byte words.
// No block reads what another writes in the same launch.
#include "formulas.cuh"

using i64 = long long;
using namespace formulas;

constexpr int THREADS = 128;  // of a block, as in runtime.py

#define KERNEL extern "C" __global__ __launch_bounds__(THREADS, 1) void
// A grid has a limit, so a block may get several tasks.
#define FOR_EACH_TASK(task, tasks) for (i64 task = blockIdx.x, end = (tasks); task < end; task += gridDim.x)
#define FOR_EACH_ITEM(i, count) \
    for (i64 i = i64(blockIdx.x) * THREADS + threadIdx.x, end = (count); i < end; i += i64(gridDim.x) * THREADS)

__forceinline__ i64 tiles_for(i64 count, i64 size = THREADS) { return (count + size - 1) / size; }
__forceinline__ i64 min_of(i64 a, i64 b) { return a < b ? a : b; }

enum { FLOAT32, FLOAT64, FLOAT16, BFLOAT16 };

// A tensor of shape (frames, count, columns), in place. Its strides count elements.
struct Rows {
    const void* data;
    i64 dtype, count, frame_stride, row_stride, column_stride;

    __forceinline__ double number(i64 frame, i64 row, i64 column) const {
        i64 at = frame * frame_stride + row * row_stride + column * column_stride;
        if (dtype == FLOAT32) return ((const float*)data)[at];
        if (dtype == FLOAT64) return ((const double*)data)[at];
        unsigned bits = ((const unsigned short*)data)[at];
        if (dtype == BFLOAT16) return __uint_as_float(bits << 16);
        unsigned moved = (bits & 0x8000) << 16 | (bits & 0x7fff) << 13;
        return (bits & 0x7c00) == 0x7c00 ? __uint_as_float(moved | 0x7f800000) : __uint_as_float(moved) * 0x1p112f;
    }

    // Tell whether the row is valid: finite, and at most 1e100 in magnitude. If not, it is read as zeros.
    __forceinline__ bool read(i64 frame, i64 row, double* out, int columns) const {
        bool is_valid = true;
        for (int k = 0; k < columns; ++k) out[k] = number(frame, row, k), is_valid &= fabs(out[k]) <= 1e100;
        for (int k = 0; k < columns; ++k) out[k] = is_valid ? out[k] : 0;
        return is_valid;
    }
};

// A contiguous tensor of float32 or float64.
struct Values {
    void* data;
    i64 dtype;

    __forceinline__ void set(i64 at, double value) const {
        if (dtype == FLOAT32) ((float*)data)[at] = float(value);
        else ((double*)data)[at] = value;
    }

    // As on the host, a gradient that float32 cannot hold becomes its largest number.
    __forceinline__ void set_gradient(i64 at, double value) const {
        set(at, dtype == FLOAT32 && fabs(value) > FLT_MAX ? copysign(double(FLT_MAX), value) : value);
    }
};

// Bounds in float32, rounded outwards. A consumer card is up to 64 times slower in float64.
struct alignas(16) Envelope {
    float left, right, bottom, top;

    __forceinline__ bool meets(const Envelope& other) const {
        return (left <= other.right) & (other.left <= right) & (bottom <= other.top) & (other.bottom <= top);
    }
};

__forceinline__ Envelope envelope_of(double left, double right, double bottom, double top) {
    return {__double2float_rd(left), __double2float_ru(right), __double2float_rd(bottom), __double2float_ru(top)};
}

__forceinline__ Envelope envelope_of(const Extent& extent) {
    return envelope_of(extent.low[0], extent.high[0], extent.low[1], extent.high[1]);
}

// Prepare a yaw-only 3D box to be tested against points. One that is not finite holds none.
__forceinline__ Extent read_box(PreparedBox& box, const Rows& boxes, i64 frame, i64 row, int layout, double side_margin) {
    double numbers[7], margin[3] = {side_margin, side_margin, 0};
    Extent extent;
    boxes.read(frame, row, numbers, 7);
    prepare_box(&box, &extent, numbers, layout, margin);
    return extent;
}

// It meets every envelope, even an empty shape's.
__forceinline__ Envelope everywhere() { return {-INFINITY, INFINITY, -INFINITY, INFINITY}; }

// Return a bit for each of the first min(count, 32) envelopes that meets `own`.
__forceinline__ unsigned near_bits(const Envelope& own, const Envelope* others, int count) {
    unsigned bits = 0;
    if (count >= 32) {
#pragma unroll
        for (int k = 0; k < 32; ++k) bits |= unsigned(own.meets(others[k])) << k;
    } else {
        for (int k = 0; k < count; ++k) bits |= unsigned(own.meets(others[k])) << k;
    }
    return bits;
}

// Visit the envelopes that meet `own`, in order, until `visit` returns true. Listing them first keeps a warp busy: in
// each turn, every thread takes the next of its own.
template <class Visit>
__forceinline__ void for_each_near(const Envelope& own, const Envelope* others, int count, Visit visit) {
    for (int start = 0; start < count; start += 32)
        for (unsigned bits = near_bits(own, others + start, count - start); bits; bits &= bits - 1)
            if (visit(start + lowest_bit(bits))) return;
}
