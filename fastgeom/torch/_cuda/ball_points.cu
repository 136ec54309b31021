// The first points in each ball. A warp takes a centre, and votes on 32 points at a time.
#include "clouds.cuh"

// `inner` and `outer` are squares.
KERNEL fill_balls(Cloud points, Cloud centres, double inner, double outer, i64 k, int* out) {
    Real limit = rough_limit(outer);
    FOR_EACH_WARP_ITEM(number, centres.rows) {
        Span frame = points.span_of(centres.frame_of(number));
        Place centre = centres.at(number);
        int* ball = out + number * k;
        auto is_near = [&](i64 row) { return rough_square(points.at(frame.start + row), centre) <= limit; };
        int listed = list_first(frame.count, ball, k, is_near, [&](i64 row) {
            double square = exact_square(points.at(frame.start + row), centre);
            return square < outer && (square >= inner || square == 0);
        });
        for (int slot = listed + lane(); slot < k; slot += WARP) ball[slot] = listed ? ball[0] : -1;
    }
}
