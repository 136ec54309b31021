// The IoU of the convex hull of each set of nine points with each quadrilateral. An invalid row is empty.
#include "rows.cuh"

constexpr int TILE = 64;  // as in convex_iou.py; a whole block's worth would not fit in shared memory

// A thread to a set, against `tile_size` quadrilaterals.
KERNEL measure_hulls(Rows sets, Rows quads, i64 tile_size, Values out) {
    __shared__ Envelope envelopes[TILE];
    __shared__ Triangles tile[TILE];
    auto envelope_round = [](const auto& one) { return envelope_of(one.low.x, one.high.x, one.low.y, one.high.y); };
    i64 own_tiles = tiles_for(sets.count);
    FOR_EACH_TASK(task, own_tiles * tiles_for(quads.count, tile_size)) {
        i64 row = task % own_tiles * THREADS + threadIdx.x, start = task / own_tiles * tile_size;
        int count = min_of(tile_size, quads.count - start), own = threadIdx.x;
        Vector2 points[9];
        __syncthreads();
        if (own < count) {
            quads.read(0, start + own, (double*)points, 8);
            prepare_halves(&tile[own], points);
            envelopes[own] = envelope_round(tile[own].outline);
        }
        __syncthreads();
        if (row >= sets.count) continue;
        PointSet hull;
        sets.read(0, row, (double*)points, 18);
        prepare_hull(&hull, points);
        for (int k = 0; k < count; ++k) out.set(row * quads.count + start + k, 0);
        for_each_near(envelope_round(hull.outline), envelopes, count, [&](int k) {
            out.set(row * quads.count + start + k, iou_of_hull(&hull, &tile[k]));
            return false;
        });
    }
}
