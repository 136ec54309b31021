// Greedy NMS, in memory linear in the number of boxes. A box's "rank" is its place by falling score.
//
// The ranks are taken a stripe at a time: against the boxes kept so far, then among themselves through a mask, which
// one block settles. So a box is suppressed by the same box as on the host.
#include "shapes.cuh"

constexpr int STRIPE = 4096, SETTLING_THREADS = 1024;  // as in box_nms.py
constexpr i64 UNDECIDED = 1LL << 62, LEFT_OUT = -1, INVALID = -2;

struct Scene {
    Rows boxes;
    Labels labels;
    i64* order;                // the row of each rank
    const double* thresholds;  // by row, or null
    double threshold;
    i64 measure, max_keep, finds_owners;
    i64* owners;  // by rank: the rank of the best kept box that suppresses it, or its own if it is kept
    i64* kept;    // ranks
    i64* count;   // of those; negative if the input is invalid

    __forceinline__ bool is_finished() const { return *count < 0 || (*count >= max_keep && !finds_owners); }

    __forceinline__ bool suppresses(const Member& better, i64 better_row, const Member& worse, i64 row) const {
        return labels.match(better_row, labels, row)
            && overlap_of(better, worse, measure) > (thresholds ? thresholds[row] : threshold);
    }
};

// `is_wanted`, by row, may be null.
__forceinline__ void check_box(const Scene& scene, const Rows& scores, const bool* is_wanted, i64 rank, i64 row) {
    double numbers[COLUMNS], score = scores.number(0, row, 0), threshold = scene.thresholds ? scene.thresholds[row] : 0;
    bool is_valid = scene.boxes.read(0, row, numbers, COLUMNS) && score == score && threshold == threshold;
    scene.owners[rank] = !is_valid ? INVALID : !is_wanted || is_wanted[row] ? UNDECIDED : LEFT_OUT;
    if (!rank) *scene.count = 0;
}

KERNEL check_input(Scene scene, Rows scores, const bool* is_wanted) {
    FOR_EACH_ITEM(rank, scene.boxes.count) check_box(scene, scores, is_wanted, rank, scene.order[rank]);
}

// For a few thousand float32 scores, counting the better ones is faster than a sort. A warp takes a box.
KERNEL rank_and_check(Scene scene, Rows scores, const bool* is_wanted) {
    // Even NaN must get a rank of its own.
    auto score_of = [&](int row) { return fmaxf(((const float*)scores.data)[row * scores.row_stride], -INFINITY); };
    FOR_EACH_WARP_ITEM(row, scores.count) {
        float own = score_of(row);
        int rank = 0;
#pragma unroll 4
        for (int other = lane(); other < int(scores.count); other += WARP) {
            float score = score_of(other);
            rank += (score > own) | ((score == own) & (other < int(row)));
        }
        rank = sum_over_lanes(rank, WARP);
        if (!lane()) check_box(scene, scores, is_wanted, rank, scene.order[rank] = row);
    }
}

// The ranks from `start` to `stop`, against the kept boxes. Each of `slices` takes every so many tiles of those.
KERNEL compare_with_kept(Scene scene, i64 start, i64 stop, i64 slices) {
    __shared__ Tile tile;
    __shared__ i64 rows[THREADS];
    if (scene.is_finished()) return;
    i64 own_tiles = tiles_for(stop - start), kept_count = *scene.count;
    FOR_EACH_TASK(task, slices * own_tiles) {
        if (task / own_tiles * THREADS >= kept_count) break;
        i64 rank = start + task % own_tiles * THREADS + threadIdx.x, row = scene.order[min_of(rank, stop - 1)];
        i64 owner = UNDECIDED;
        Member member;
        Envelope envelope = read_member(member, scene.boxes, 0, row, true);
        for (i64 first = task / own_tiles * THREADS; first < kept_count; first += slices * THREADS) {
            int count = min_of(THREADS, kept_count - first);
            tile.fill(scene.boxes, 0, count, true, [&](int k) { return rows[k] = scene.order[scene.kept[first + k]]; });
            for_each_near(envelope, tile.envelopes, rank < stop && owner == UNDECIDED ? count : 0, [&](int k) {
                if (scene.suppresses(tile.members[k], rows[k], member, row)) owner = scene.kept[first + k];
                return owner != UNDECIDED;
            });
        }
        if (owner != UNDECIDED) atomicMin(&scene.owners[rank], owner);  // the same, whichever block comes first
    }
}

// Bit b of mask[w * size + j] says that box 32 w + b of the stripe would suppress its box j, and is the better.
// A task takes one word for THREADS boxes, so that a small scene still fills the device.
KERNEL compare_within(Scene scene, i64 start, i64 stop, unsigned* mask) {
    __shared__ Tile tile;
    __shared__ i64 rows[32];
    if (scene.is_finished() || *scene.count >= scene.max_keep) return;
    int size = stop - start, own_tiles = tiles_for(size);
    FOR_EACH_TASK(task, tiles_for(size, 32) * own_tiles) {
        int word = task / own_tiles, j = task % own_tiles * THREADS + threadIdx.x;
        if (word * 32 >= (task % own_tiles + 1) * THREADS) continue;
        int count = min_of(32, size - word * 32);
        tile.fill(scene.boxes, 0, count, true, [&](int k) { return rows[k] = scene.order[start + word * 32 + k]; });
        if (j >= size || j < word * 32 || scene.owners[start + j] != UNDECIDED) continue;
        i64 row = scene.order[start + j];
        Member member;
        Envelope envelope = read_member(member, scene.boxes, 0, row, true);
        unsigned bits = 0;
        for_each_near(envelope, tile.envelopes, min_of(count, j - word * 32), [&](int k) {
            if (scene.owners[start + word * 32 + k] == UNDECIDED && scene.suppresses(tile.members[k], rows[k], member, row))
                bits |= 1u << k;
            return false;
        });
        mask[word * size + j] = bits;
    }
}

// One block, of whole warps. Thread t has the boxes t, t + blockDim.x and so on, so each word belongs to one warp.
extern "C" __global__ __launch_bounds__(SETTLING_THREADS) void settle(
    Scene scene, i64 start, i64 stop, const unsigned* mask, i64* kept_rows
) {
    __shared__ unsigned kept_bits[STRIPE / 32];
    constexpr int TURNS = STRIPE / SETTLING_THREADS;
    int size = stop - start, thread = threadIdx.x, threads = blockDim.x, lane = thread % 32;
    i64 count = *scene.count;
    if (count < 0) return;
    unsigned open = 0;  // a bit for each of this thread's undecided boxes
    bool is_invalid = false;
    for (int turn = 0, j = thread; j < size; ++turn, j += threads) {
        open |= (scene.owners[start + j] == UNDECIDED) << turn;
        is_invalid |= scene.owners[start + j] == INVALID;
    }
    if (__syncthreads_or(is_invalid)) {
        if (thread == 0) *scene.count = -1;
        return;
    }

    // Each word is read one step ahead, as the wait for memory would take longer than the rest of a step.
    unsigned next[TURNS];
    auto read_word = [&](int word) {
#pragma unroll
        for (int turn = 0; turn < TURNS; ++turn) {
            int j = thread + turn * threads;
            next[turn] = open >> turn & 1 && j >= word * 32 ? mask[word * size + j] : 0;
        }
    };
    i64 first_count = count;
    if (count < scene.max_keep) read_word(0);
    for (int word = 0; word * 32 < size && count < scene.max_keep; ++word) {
        unsigned rivals[TURNS];
#pragma unroll
        for (int turn = 0; turn < TURNS; ++turn) rivals[turn] = open >> turn & 1 ? next[turn] : 0;
        read_word(word + 1);
        if (word * 32 % threads == thread - lane) {
            int own_turn = word * 32 / threads;
            bool is_open = open >> own_turn & 1;
            unsigned own_rivals = 0;
#pragma unroll
            for (int turn = 0; turn < TURNS; ++turn) own_rivals |= turn == own_turn ? rivals[turn] : 0;
            // Each vote decides at least one more box, as a box depends only on better ones.
            unsigned kept = __ballot_sync(WHOLE_WARP, is_open), before;
            do before = kept, kept = __ballot_sync(WHOLE_WARP, is_open && !(own_rivals & before));
            while (kept != before);
            i64 place = count + __popc(kept & ((1u << lane) - 1)), rank = start + word * 32 + lane;
            bool is_kept = kept >> lane & 1 && place < scene.max_keep;
            if (is_kept) scene.kept[place] = scene.owners[rank] = rank, open ^= 1u << own_turn;
            kept = __ballot_sync(WHOLE_WARP, is_kept);
            if (lane == 0) kept_bits[word] = kept;
        }
        __syncthreads();
        count += __popc(kept_bits[word]);
#pragma unroll
        for (int turn = 0; turn < TURNS; ++turn) {
            unsigned winners = rivals[turn] & kept_bits[word];
            if (winners) scene.owners[start + thread + turn * threads] = start + word * 32 + lowest_bit(winners);
            if (winners) open ^= 1u << turn;
        }
    }
    __syncthreads();
    for (i64 place = first_count + thread; place < count; place += threads) kept_rows[place] = scene.order[scene.kept[place]];
    if (thread == 0) *scene.count = count;
}

// From ranks to rows.
KERNEL write_owners(Scene scene, i64* owners) {
    FOR_EACH_ITEM(rank, *scene.count < 0 ? 0 : scene.boxes.count) {
        i64 owner = scene.owners[rank];
        owners[scene.order[rank]] = owner == UNDECIDED || owner == LEFT_OUT ? -1 : scene.order[owner];
    }
}
