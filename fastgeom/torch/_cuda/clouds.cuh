// Frames of points, and the distances within them. Python defines REAL, the type of the coordinates.
#include "warps.cuh"

using Real = REAL;

struct Place { Real x, y, z; };

// As on the host, nothing is fused. So equal distances tie on both.
__forceinline__ double exact_square(Place a, Place b) {
    double x = double(a.x) - b.x, y = double(a.y) - b.y, z = double(a.z) - b.z;
    return x * x + y * y + z * z;
}

__forceinline__ Real rough_square(Place a, Place b) {
    Real x = a.x - b.x, y = a.y - b.y, z = a.z - b.z;
    return fma(x, x, fma(y, y, z * z));
}

// A rough square above this is surely above the exact one. That spares nearly all of the work in float64.
__forceinline__ Real rough_limit(double square) { return Real(square) * Real(1.000001) + Real(1e-37); }

struct Span { i64 start, count; };

// The rows of each frame: equal shares, or the given counts. Wrong counts lead to no row outside the tensor.
struct Frames {
    const i64* counts;
    i64 frames, rows;

    __forceinline__ i64 count_from(i64 start, i64 frame) const { return counts[frame] < 0 ? 0 : min_of(counts[frame], rows - start); }

    __forceinline__ Span span_of(i64 frame) const {
        if (frame >= frames) return {0, 0};
        if (!counts) return {rows / frames * frame, rows / frames};
        i64 start = 0;
        for (i64 k = 0; k < frame; ++k) start += count_from(start, k);
        return {start, count_from(start, frame)};
    }

    // It is `frames` for a row that is in none.
    __forceinline__ i64 frame_of(i64 row) const {
        if (!counts) return row / (rows / frames);
        i64 frame = 0;
        for (i64 end = 0; frame < frames && (end += count_from(end, frame)) <= row;) ++frame;
        return frame;
    }
};

// All x, then all y, then all z: a warp reads each from one cache line.
struct Cloud : Frames {
    Real* planes;

    __forceinline__ Place at(i64 row) const { return {planes[row], planes[rows + row], planes[2 * rows + row]}; }
};
