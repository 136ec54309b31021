// The k nearest points, which each query keeps in a sorted list.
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

// A warp takes a query, and votes on 32 points at a time.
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

constexpr int FEW = 3, SHARED_POINTS = 512;  // the first as in nearest_points.py

// For k up to FEW, in frames of equal sizes. A thread takes a query, and its block shares a tile of points.
KERNEL find_few_nearest(Cloud points, Cloud queries, i64 k, int* all_rows, Values distances) {
    struct alignas(16) Padded { Place place; };
    __shared__ Padded tile[SHARED_POINTS];
    i64 tiles = tiles_for(queries.rows / queries.frames);
    FOR_EACH_TASK(task, queries.frames * tiles) {
        Span frame = points.span_of(task / tiles), asked = queries.span_of(task / tiles);
        i64 own = task % tiles * THREADS + threadIdx.x, number = asked.start + min_of(own, asked.count - 1);
        Place query = queries.at(number);
        double squares[FEW];
        int rows[FEW];
        for (int slot = 0; slot < FEW; ++slot) squares[slot] = INFINITY, rows[slot] = -1;
        Real limit = INFINITY;
        for (i64 start = 0; start < frame.count; start += SHARED_POINTS) {
            int count = min_of(SHARED_POINTS, frame.count - start);
            __syncthreads();
            for (int i = threadIdx.x; i < SHARED_POINTS; i += THREADS)
                tile[i].place = i < count ? points.at(frame.start + start + i) : Place{NAN, NAN, NAN};
            __syncthreads();
            for (int first = 0; first < count; first += 32) {
                unsigned near = 0;
#pragma unroll
                for (int i = 0; i < 32; ++i)
                    if (rough_square(tile[first + i].place, query) <= limit) near |= 1u << i;
                for (; near; near &= near - 1) {
                    double square = exact_square(tile[first + lowest_bit(near)].place, query);
                    int row = start + first + lowest_bit(near);
#pragma unroll
                    for (int slot = FEW - 1; slot >= 0; --slot) {
                        bool shifts = slot && squares[slot - !!slot] > square;
                        if (squares[slot] > square)
                            squares[slot] = shifts ? squares[slot - !!slot] : square, rows[slot] = shifts ? rows[slot - !!slot] : row;
                    }
                    limit = rough_limit(squares[FEW - 1]);
                }
            }
        }
#pragma unroll
        for (int slot = 0; slot < FEW; ++slot)
            if (slot < k && own < asked.count) all_rows[number * k + slot] = rows[slot], distances.set(number * k + slot, sqrt(squares[slot]));
    }
}
