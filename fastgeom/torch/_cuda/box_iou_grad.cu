// The overlap of aligned pairs with both its gradients, a thread to a pair.
#include "shapes.cuh"

KERNEL differentiate_pairs(Rows first, Rows second, i64 frames, i64 measure, Values out, Values grad1, Values grad2) {
    FOR_EACH_ITEM(i, frames * first.count) {
        i64 frame = i / first.count, row = i % first.count;
        double a[COLUMNS], b[COLUMNS], of_a[COLUMNS], of_b[COLUMNS];
        bool is_valid = first.read(frame, row, a, COLUMNS) & second.read(frame, row, b, COLUMNS);
        double value = differentiate((Shape*)nullptr, a, b, LAYOUT, known_measure(measure), of_a, of_b);
        out.set(i, is_valid ? value : NAN);
        for (int k = 0; k < COLUMNS; ++k) {
            grad1.set_gradient(i * COLUMNS + k, is_valid ? of_a[k] : NAN);
            grad2.set_gradient(i * COLUMNS + k, is_valid ? of_b[k] : NAN);
        }
    }
}
