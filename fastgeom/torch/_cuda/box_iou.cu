// The overlap of aligned pairs, and of each shape of one set with each of another.
#include "shapes.cuh"

// A thread to a pair. It serves aligned pairs, and matrices too small to fill a tile.
KERNEL measure_pairs(Rows first, Rows second, i64 frames, i64 aligned, i64 measure, i64 invalid_is_empty, Values out) {
    i64 across = aligned ? 1 : second.count;
    FOR_EACH_ITEM(i, frames * first.count * across) {
        i64 frame = i / across / first.count, row = i / across % first.count;
        Member a, b;
        Envelope one = read_member(a, first, frame, row, invalid_is_empty);
        Envelope other = read_member(b, second, frame, aligned ? row : i % across, invalid_is_empty);
        out.set(i, IS_GIOU || one.meets(other) ? overlap_of(a, b, measure) : 0);
    }
}

// A thread to a shape of `own`, against `tile_size` of `others`. Most pairs of a scene end at the test of their bounds.
KERNEL measure_matrix(
    Rows own, Rows others, i64 frames, i64 tile_size, i64 own_is_first, i64 measure, i64 invalid_is_empty, Values out
) {
    __shared__ Tile tile;
    i64 own_tiles = tiles_for(own.count), other_tiles = tiles_for(others.count, tile_size);
    i64 own_step = own_is_first ? others.count : 1, other_step = own_is_first ? 1 : own.count;
    FOR_EACH_TASK(task, frames * own_tiles * other_tiles) {
        i64 frame = task / own_tiles / other_tiles, row = task % own_tiles * THREADS + threadIdx.x;
        i64 start = task / own_tiles % other_tiles * tile_size;
        int count = min_of(tile_size, others.count - start);
        tile.fill(others, frame, count, invalid_is_empty, [&](int k) { return start + k; });
        if (row >= own.count) continue;
        Member member;
        Envelope envelope = read_member(member, own, frame, row, invalid_is_empty);
        i64 at = frame * own.count * others.count + row * own_step + start * other_step;
        if (!IS_GIOU)
            for (int k = 0; k < count; ++k) out.set(at + k * other_step, 0);
        for_each_near(IS_GIOU ? everywhere() : envelope, tile.envelopes, count, [&](int k) {
            Member a = member, b = tile.members[k];
            if (!own_is_first) a = b, b = member;
            out.set(at + k * other_step, overlap_of(a, b, measure));
            return false;
        });
    }
}
