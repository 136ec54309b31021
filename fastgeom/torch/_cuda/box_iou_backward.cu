// One set's gradient from an overlap matrix. A thread sums its own shape's terms in a fixed order, with no atomics.
#include "shapes.cuh"

// `weights` has a row for each shape of `own`. `sums` is (slices, frames, own.count, COLUMNS): each slice of the others
// has its own, so that a few shapes against many still fill the device.
KERNEL sum_gradients(
    Rows own, Rows others, Rows weights, i64 frames, i64 slices, i64 own_is_first, i64 measure, double* sums
) {
    __shared__ Tile tile;
    i64 own_tiles = tiles_for(own.count);
    FOR_EACH_TASK(task, slices * frames * own_tiles) {
        i64 slice = task / own_tiles / frames, frame = task / own_tiles % frames;
        i64 row = task % own_tiles * THREADS + threadIdx.x, read_row = min_of(row, own.count - 1);
        Member member;
        Envelope near = read_member(member, own, frame, read_row, false);
        // Shapes that only touch have a gradient too.
        float pad = 1e-6f * fmaxf(fmaxf(-near.left, near.right), fmaxf(-near.bottom, near.top));
        near = IS_GIOU ? everywhere() : Envelope{near.left - pad, near.right + pad, near.bottom - pad, near.top + pad};
        double total[COLUMNS] = {};
        for (i64 start = slice * THREADS; start < others.count; start += slices * THREADS) {
            int count = min_of(THREADS, others.count - start);
            tile.fill(others, frame, count, false, [&](int k) { return start + k; });
            for_each_near(near, tile.envelopes, row < own.count ? count : 0, [&](int k) {
                double weight = weights.number(frame, row, start + k);
                if (weight == 0) return false;
                double a[COLUMNS], b[COLUMNS], of_a[COLUMNS], of_b[COLUMNS];
                bool is_valid = (own_is_first ? own : others).read(frame, own_is_first ? row : start + k, a, COLUMNS);
                is_valid &= (own_is_first ? others : own).read(frame, own_is_first ? start + k : row, b, COLUMNS);
                differentiate((Shape*)nullptr, a, b, LAYOUT, known_measure(measure), of_a, of_b);
                for (int c = 0; c < COLUMNS; ++c) total[c] += is_valid ? weight * (own_is_first ? of_a[c] : of_b[c]) : NAN;
                return false;
            });
        }
        if (row < own.count)
            for (int c = 0; c < COLUMNS; ++c) sums[((slice * frames + frame) * own.count + row) * COLUMNS + c] = total[c];
    }
}
