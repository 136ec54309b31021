// Voxels, numbered in the order of their first points: a stable sort by cell, then a running sum over those points.
#include "rows.cuh"

// Its numbers are those of float32.
struct Grid { double low[3], size[3], cells[3]; };

// Find a point's x, y and z in cells, in the points' own precision. Return false if it is outside the grid.
template <class Real> __forceinline__ bool find_cell_as(const Rows& points, i64 row, const Grid& grid, i64* cell) {
    for (int axis = 0; axis < 3; ++axis) {
        Real place = points.number(0, row, axis), scaled = (place - Real(grid.low[axis])) / Real(grid.size[axis]);
        if (!(place >= Real(grid.low[axis]) && scaled < Real(grid.cells[axis]))) return false;
        cell[axis] = i64(scaled);
    }
    return true;
}

__forceinline__ bool find_cell(const Rows& points, i64 row, const Grid& grid, i64* cell) {
    return points.dtype == FLOAT64 ? find_cell_as<double>(points, row, grid, cell) : find_cell_as<float>(points, row, grid, cell);
}

__forceinline__ void write_cell(const Rows& points, i64 row, const Grid& grid, int* zyx) {
    i64 cell[3];
    bool is_inside = find_cell(points, row, grid, cell);
    for (int axis = 0; axis < 3; ++axis) zyx[2 - axis] = is_inside ? cell[axis] : -1;
}

KERNEL cells_of_points(Rows points, Grid grid, int* cells) {
    FOR_EACH_ITEM(row, points.count) write_cell(points, row, grid, cells + 3 * row);
}

// The key of a point outside the grid is -1.
KERNEL keys_of_points(Rows points, Grid grid, i64* keys) {
    FOR_EACH_ITEM(row, points.count) {
        i64 cell[3];
        keys[row] = find_cell(points, row, grid, cell) ? (cell[2] * i64(grid.cells[1]) + cell[1]) * i64(grid.cells[0]) + cell[0] : -1;
    }
}

KERNEL mark_first_points(const i64* sorted_keys, const i64* order, i64 count, i64* is_first) {
    FOR_EACH_ITEM(i, count) is_first[order[i]] = sorted_keys[i] >= 0 && (!i || sorted_keys[i - 1] != sorted_keys[i]);
}

// `numbers` is the running sum of the marks. `rows` starts as 0.
KERNEL fill_voxels(
    Rows points, Grid grid, const i64* sorted_keys, const i64* order, const i64* numbers, i64 voxels, i64 max_points,
    int* rows, int* cells, int* counts
) {
    FOR_EACH_ITEM(i, points.count) {
        i64 key = sorted_keys[i], first = i < max_points ? 0 : i - max_points;
        for (i64 last = i; first < last;) {
            i64 middle = (first + last) / 2;
            if (sorted_keys[middle] == key) last = middle;
            else first = middle + 1;
        }
        i64 rank = i - first, voxel = numbers[order[first]] - 1;
        if (key < 0 || rank == max_points || voxel >= voxels) continue;
        rows[voxel * max_points + rank] = order[i] + 1;
        if (!rank) write_cell(points, order[i], grid, cells + 3 * voxel);
        if (rank + 1 == max_points || i + 1 == points.count || sorted_keys[i + 1] != key) counts[voxel] = rank + 1;
    }
}
