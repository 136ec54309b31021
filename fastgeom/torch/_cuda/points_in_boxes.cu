// Points in yaw-only 3D boxes. Python defines LAYOUT.
#include "points.cuh"

// `out` starts as -1 for each point with `first_only`, and otherwise as 0 for each point and box.
KERNEL find_boxes(Rows points, Rows boxes, i64 frames, double side_margin, i64 first_only, int* out) {
    auto prepare = [&](PreparedBox& box, i64 frame, i64 row) { return read_box(box, boxes, frame, row, LAYOUT, side_margin); };
    search<PreparedBox, 3>(points, frames, boxes.count, prepare, [&](const PreparedBox& box, double* point, i64 i, i64 row) {
        if (!box_holds(&box, point)) return false;
        out[first_only ? i : i * boxes.count + row] = first_only ? row : 1;
        return bool(first_only);
    });
}
