// The search for the shapes that hold each point. A thread takes a point, and its block shares a tile of shapes.
#include "rows.cuh"

// `prepare(container, frame, row)` returns the container's extent. `visit(container, point, point's number, row)`
// returns true to end that point's search.
template <class Container, int AXES, class Prepare, class Visit>
__forceinline__ void search(const Rows& points, i64 frames, i64 shape_count, Prepare prepare, Visit visit) {
    __shared__ Envelope envelopes[THREADS];
    __shared__ Container containers[THREADS];
    i64 tiles = tiles_for(points.count);
    FOR_EACH_TASK(task, frames * tiles) {
        i64 frame = task / tiles, row = task % tiles * THREADS + threadIdx.x;
        double point[AXES];
        for (int k = 0; k < AXES; ++k) point[k] = points.number(frame, min_of(row, points.count - 1), k);
        Envelope place = envelope_of(point[0], point[0], point[1], point[1]);
        bool is_done = row >= points.count;
        for (i64 start = 0; start < shape_count; start += THREADS) {
            int count = min_of(THREADS, shape_count - start), own = threadIdx.x;
            __syncthreads();
            if (own < count) envelopes[own] = envelope_of(prepare(containers[own], frame, start + own));
            __syncthreads();
            for_each_near(place, envelopes, is_done ? 0 : count, [&](int k) {
                return is_done = visit(containers[k], point, frame * points.count + row, start + k);
            });
        }
    }
}
