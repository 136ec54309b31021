// The voxel of each point in each yaw-only 3D box. Python defines LAYOUT.
#include "points.cuh"

struct GriddedBox {
    PreparedBox box;
    double z, size[3];
};

struct Shape3 { i64 cells[3]; };

// `out` is (boxes, points), and is left as it is where a box does not hold a point.
KERNEL find_box_voxels(Rows points, Rows boxes, Shape3 grid, i64 z_is_centre, double side_margin, int* out) {
    auto prepare = [&](GriddedBox& gridded, i64, i64 row) {
        gridded.z = boxes.number(0, row, 2);
        for (int axis = 0; axis < 3; ++axis) gridded.size[axis] = boxes.number(0, row, 3 + axis);
        return read_box(gridded.box, boxes, 0, row, LAYOUT, side_margin);
    };
    search<GriddedBox, 3>(points, 1, boxes.count, prepare, [&](const GriddedBox& gridded, double* point, i64 i, i64 row) {
        const PreparedBox& box = gridded.box;
        if (!box_holds(&box, point)) return false;
        double x = point[0] - box.centre[0], y = point[1] - box.centre[1], cosine = box.direction[0], sine = box.direction[1];
        double local[3] = {x * cosine + y * sine, y * cosine - x * sine, point[2] - gridded.z};
        int voxel = 0;
        for (int axis = 0; axis < 3; ++axis) {
            double size = gridded.size[axis], from_face = local[axis] + size * (axis < 2 || z_is_centre ? 0.5 : 0);
            double cell = size > 0 ? from_face * grid.cells[axis] / size : 0;
            voxel = voxel * grid.cells[axis] + int(fmin(fmax(cell, 0.0), grid.cells[axis] - 1.0));
        }
        out[row * points.count + i] = voxel;
        return false;
    });
}
