// Maps from channels-first to channels-last, or back. They go from STORED to TARGET, which Python defines.
#include "channels.cuh"

KERNEL transpose(const Stored* source, TARGET* target, i64 matrices, i64 rows, i64 columns) {
    __shared__ Real tile[WARP][WARP + 1];
    i64 down = tiles_for(rows, WARP), across = tiles_for(columns, WARP);
    FOR_EACH_TASK(task, matrices * down * across) {
        i64 start = task / across / down * rows * columns, top = task / across % down * WARP, left = task % across * WARP;
        __syncthreads();
#pragma unroll
        for (int step = 0; step < WARP; step += THREADS / WARP)
            if (int k = step + threadIdx.x / WARP; top + k < rows && left + lane() < columns)
                tile[k][lane()] = widen(source[start + (top + k) * columns + left + lane()]);
        __syncthreads();
#pragma unroll
        for (int step = 0; step < WARP; step += THREADS / WARP)
            if (int k = step + threadIdx.x / WARP; left + k < columns && top + lane() < rows)
                assign(target[start + (left + k) * rows + top + lane()], tile[lane()][k]);
    }
}
