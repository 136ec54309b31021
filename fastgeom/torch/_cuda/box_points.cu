// The first points of each yaw-only 3D box, over and over. A warp takes a box. Python defines LAYOUT.
#include "warps.cuh"

KERNEL fill_boxes(Rows points, Rows boxes, i64 frames, double side_margin, i64 wanted, i64* out) {
    FOR_EACH_WARP_ITEM(number, frames * boxes.count) {
        i64 frame = number / boxes.count, *members = out + number * wanted;
        PreparedBox box;
        Envelope envelope = envelope_of(read_box(box, boxes, frame, number % boxes.count, LAYOUT, side_margin));
        auto is_near = [&](i64 row) {
            double x = points.number(frame, row, 0), y = points.number(frame, row, 1);
            return envelope.meets(envelope_of(x, x, y, y));
        };
        int listed = list_first(points.count, members, wanted, is_near, [&](i64 row) {
            double point[3] = {points.number(frame, row, 0), points.number(frame, row, 1), points.number(frame, row, 2)};
            return is_near(row) && box_holds(&box, point);
        });
        for (int slot = listed + lane(); slot < wanted; slot += WARP) members[slot] = listed ? members[slot % listed] : -1;
    }
}
