// The k nearest points. A warp takes a query, votes on 32 points at a time, and keeps the best in a sorted list.
#include "clouds.cuh"

// Put a point behind all that are no farther. Each lane moves one entry, from the end of the list.
__forceinline__ void insert(double* squares, int* rows, int k, double square, int row) {
    for (int slot = (k - 1) / WARP * WARP + lane(); slot >= 0; slot -= WARP) {
        bool changes = slot < k && squares[slot] > square, shifts = changes && slot && squares[slot - 1] > square;
        double new_square = shifts ? squares[slot - 1] : square;
        int new_row = shifts ? rows[slot - 1] : row;
        __syncwarp();
        if (changes) squares[slot] = new_square, rows[slot] = new_row;
    }
    __syncwarp();
}

KERNEL find_nearest(Cloud points, Cloud queries, i64 k, double* all_squares, int* all_rows, Values distances) {
    FOR_EACH_WARP_ITEM(number, queries.rows) {
        Span frame = points.span_of(queries.frame_of(number));
        Place query = queries.at(number);
        double *squares = all_squares + number * k, worst = INFINITY;
        int* rows = all_rows + number * k;
        Real limit = INFINITY;
        for (int slot = lane(); slot < k; slot += WARP) squares[slot] = INFINITY, rows[slot] = -1;
        __syncwarp();
        for (i64 start = 0; start < frame.count; start += WARP) {
            Place point = points.at(frame.start + min_of(start + lane(), frame.count - 1));
            Real rough = start + lane() < frame.count ? rough_square(point, query) : NAN;
            unsigned near = votes_for(rough <= limit);
            if (!near) continue;
            double own = exact_square(point, query);
            while (near) {
                int first = lowest_bit(near);
                if (double square = __shfl_sync(WHOLE_WARP, own, first); square < worst) {
                    insert(squares, rows, k, square, start + first);
                    worst = squares[k - 1], limit = rough_limit(worst);
                }
                near = votes_for(lane() > first && rough <= limit);
            }
        }
        for (int slot = lane(); slot < k; slot += WARP) distances.set(number * k + slot, sqrt(squares[slot]));
    }
}
