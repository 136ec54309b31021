// Points in quadrilaterals.
#include "points.cuh"

// `out` starts as 0 for each point and quadrilateral.
KERNEL find_quads(Rows points, Rows quads, float* out) {
    auto prepare = [&](Outline& quad, i64, i64 row) {
        double numbers[8];
        Extent extent;
        quads.read(0, row, numbers, 8);
        prepare_quad(&quad, &extent, numbers);
        return extent;
    };
    search<Outline, 2>(points, 1, quads.count, prepare, [&](const Outline& quad, double* point, i64 i, i64 row) {
        if (fabs(point[0]) + fabs(point[1]) <= DBL_MAX && quad_holds(&quad, point)) out[i * quads.count + row] = 1;
        return false;
    });
}
