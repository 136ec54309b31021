// The minimum-area rectangle round each of some small sets of points, a thread to a set.
#include "rows.cuh"

// `scratch` has two doubles for each point, and `out` is (sets.count, 5).
KERNEL fit_rectangles(Rows sets, i64 set_size, Point* scratch, double* out) {
    FOR_EACH_ITEM(i, sets.count) {
        Point* points = scratch + i * set_size;
        bool is_valid = sets.read(0, i, (double*)points, 2 * set_size);
        fit_rectangle(points, set_size, out + 5 * i);
        if (!is_valid)
            for (int k = 0; k < 5; ++k) out[5 * i + k] = NAN;
    }
}
