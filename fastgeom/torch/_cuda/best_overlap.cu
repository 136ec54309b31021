// For each shape of one set, the shape of another that overlaps it the most.
#include "shapes.cuh"

// The results are (slices, first.count). A slice is `slice_size` consecutive shapes of the second set.
KERNEL find_best(
    Rows first, Rows second, Labels labels1, Labels labels2, i64 slice_size, i64 measure, i64* indices, Values values
) {
    __shared__ Tile tile;
    i64 own_tiles = tiles_for(first.count);
    FOR_EACH_TASK(task, tiles_for(second.count, slice_size) * own_tiles) {
        i64 slice = task / own_tiles, row = task % own_tiles * THREADS + threadIdx.x, index = -1;
        Member member;
        Envelope envelope = read_member(member, first, 0, min_of(row, first.count - 1), false);
        double best = member.is_nan ? NAN : 0;
        for (i64 start = slice * slice_size; start < min_of((slice + 1) * slice_size, second.count); start += THREADS) {
            int count = min_of(THREADS, second.count - start);
            tile.fill(second, 0, count, false, [&](int k) { return start + k; });
            for_each_near(envelope, tile.envelopes, row < first.count ? count : 0, [&](int k) {
                if (!labels1.match(row, labels2, start + k)) return false;
                double value = overlap_of(member, tile.members[k], measure);
                if (values.dtype == FLOAT32) value = float(value);  // so that ties are those of the matrix
                if (value != value) best = value, index = -1;
                if (value > best) best = value, index = start + k;
                return false;
            });
        }
        if (row < first.count) indices[slice * first.count + row] = index, values.set(slice * first.count + row, best);
    }
}
