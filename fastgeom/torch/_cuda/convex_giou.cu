// The GIoU of the convex hull of nine points with a quadrilateral, and its gradient to the points; a thread to a pair.
#include "rows.cuh"

KERNEL differentiate_hulls(Rows sets, Rows quads, Values out, Values gradients) {
    FOR_EACH_ITEM(i, sets.count) {
        Vector2 points[13], gradient[13];
        bool is_valid = sets.read(0, i, (double*)points, 18) & quads.read(0, i, (double*)(points + 9), 8);
        double value = giou_of_hull(points, gradient);
        out.set(i, is_valid ? value : NAN);
        for (int k = 0; k < 18; ++k) gradients.set(18 * i + k, is_valid ? ((double*)gradient)[k] : NAN);
    }
}
