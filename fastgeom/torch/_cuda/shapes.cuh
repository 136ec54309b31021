// Shapes of one kind. Python defines SHAPE, LAYOUT, COLUMNS and IS_GIOU.
//
// A thread keeps one shape in its registers, and its block shares a tile of others.
#include "warps.cuh"

using Shape = SHAPE;

// The masking tells the compiler that it may leave GIoU out, which would take many registers.
constexpr int GIOU = 4;
__forceinline__ int known_measure(i64 measure) { return IS_GIOU ? GIOU : int(measure) & (GIOU - 1); }

struct Member {
    Shape shape;
    bool is_nan;  // then so is each of its results
};

__forceinline__ Envelope read_member(Member& member, const Rows& rows, i64 frame, i64 row, bool invalid_is_empty) {
    double numbers[COLUMNS];
    member.is_nan = !rows.read(frame, row, numbers, COLUMNS) && !invalid_is_empty;
    Bounds bounds = prepare_shape(&member.shape, numbers, LAYOUT);
    if (member.is_nan) return everywhere();
    return envelope_of(bounds.left.r[0], bounds.right.r[0], bounds.bottom.r[0], bounds.top.r[0]);
}

__forceinline__ double overlap_of(Member a, Member b, i64 measure) {
    return a.is_nan || b.is_nan ? NAN : overlap(&a.shape, &b.shape, known_measure(measure));
}

struct Tile {
    Envelope envelopes[THREADS];
    Member members[THREADS];

    // The whole block must call it. `row_of` gives the row for each of the first `count` places.
    template <class RowOf>
    __forceinline__ void fill(const Rows& rows, i64 frame, int count, bool invalid_is_empty, RowOf row_of) {
        __syncthreads();
        if (int(threadIdx.x) < count) {
            Member member;
            envelopes[threadIdx.x] = read_member(member, rows, frame, row_of(threadIdx.x), invalid_is_empty);
            members[threadIdx.x] = member;
        }
        __syncthreads();
    }
};

// Contiguous int64 of shape (boxes, parts). With no parts, all labels are equal.
struct Labels {
    const i64* data;
    i64 parts;

    __forceinline__ bool match(i64 row, const Labels& other, i64 other_row) const {
        for (i64 k = 0; k < parts; ++k)
            if (data[row * parts + k] != other.data[other_row * parts + k]) return false;
        return true;
    }
};
