# NMS of a few shapes by the plain greedy loop: each kept shape against all the worse ones, a vector at a time.

from libc.stdint cimport int64_t

from fastgeom._kernels.compiler cimport ceil_div, lowest_bit, static_assert
from fastgeom._kernels.overlap.matrix cimport TILE_SHAPES
from fastgeom._kernels.overlap.measure cimport measure_batch
from fastgeom._kernels.overlap.table cimport MAX_RANKED, Ranking
from fastgeom._kernels.shapes.batch cimport BATCH
from fastgeom._kernels.shapes.bounds cimport Bounds, meet
from fastgeom._kernels.shapes.shape cimport Shape, bounds_of, prepare
from fastgeom._kernels.simd.vector cimport *


# The vectors in which one kept shape may suppress a lane, and the bits of those lanes.
cdef struct Rivals:
    Py_ssize_t count
    int vectors[MAX_RANKED]
    unsigned lanes[MAX_RANKED]


cdef inline void list_rivals(
    Rivals* rivals, size_t rank, const Bounds* bounds, const unsigned* undecided, Py_ssize_t vectors
) noexcept nogil:
    cdef Py_ssize_t k, count = 0
    cdef unsigned lanes
    cdef Bounds kept
    broadcast_lane(&kept, &bounds[rank // LANES], rank % LANES)
    for k in range(rank // LANES, vectors):
        lanes = lane_bits(meet(&kept, &bounds[k])) & undecided[k]
        rivals.vectors[count], rivals.lanes[count] = k, lanes
        count += lanes != 0
    rivals.count = count


cdef inline void drop_other_labels(Rivals* rivals, const Ranking* ranking, int64_t label) noexcept nogil:
    cdef Py_ssize_t i, count = 0
    cdef unsigned lanes, rest
    cdef int lane
    for i in range(rivals.count):
        lanes = rest = rivals.lanes[i]
        while rest:
            lane, rest = lowest_bit(rest), rest & (rest - 1)
            lanes ^= <unsigned>(ranking.labels[ranking.rows[rivals.vectors[i] * LANES + lane]] != label) << lane
        rivals.vectors[count], rivals.lanes[count] = rivals.vectors[i], lanes
        count += lanes != 0
    rivals.count = count


cdef inline void suppress_rivals(
    Shape* tile, const Ranking* ranking, size_t rank, const Rivals* rivals, unsigned* undecided
) noexcept nogil:
    cdef int64_t row = ranking.rows[rank]
    cdef vec threshold = splat(ranking.thresholds[row * ranking.threshold_step])
    cdef Shape kept
    cdef Shape* better[BATCH]
    cdef Shape* worse[BATCH]
    cdef vec overlaps[BATCH]
    cdef Py_ssize_t done = 0, batch, i, k
    cdef unsigned beaten
    broadcast_lane(&kept, &tile[rank // LANES], rank % LANES)
    while done < rivals.count:
        batch = min(rivals.count - done, <Py_ssize_t>BATCH)
        for i in range(batch):
            better[i], worse[i] = &kept, tile + rivals.vectors[done + i]
        measure_batch(&better[0], &worse[0], batch, ranking.measure, overlaps)
        for i in range(batch):
            k, beaten = rivals.vectors[done + i], lane_bits(below(threshold, overlaps[i])) & rivals.lanes[done + i]
            undecided[k] ^= beaten
            while beaten and ranking.owners:
                ranking.owners[ranking.rows[k * LANES + lowest_bit(beaten)]] = row
                beaten &= beaten - 1
        done += batch


cdef inline void suppress_in_order(Shape* tile, Ranking* ranking) noexcept nogil:
    static_assert(<int>MAX_RANKED <= <int>TILE_SHAPES)
    cdef Py_ssize_t count = ranking.shapes.count, vectors = ceil_div(count, LANES), k
    cdef Bounds* bounds = <Bounds*>(tile + vectors)
    cdef unsigned undecided[MAX_RANKED]  # for each vector, a bit for each lane
    cdef Rivals rivals
    cdef size_t rank
    cdef int64_t row
    prepare(tile, vectors, &ranking.shapes, ranking.rows, 0, count)
    for k in range(vectors):
        bounds[k], undecided[k] = bounds_of(&tile[k]), ALL_LANES >> max((k + 1) * LANES - count, 0)
    for k in range(vectors):
        while undecided[k] and ranking.kept_count < ranking.max_keep:
            rank = k * LANES + lowest_bit(undecided[k])
            undecided[k] &= undecided[k] - 1
            row = ranking.kept[ranking.kept_count] = ranking.rows[rank]
            ranking.kept_count += 1
            if ranking.owners:
                ranking.owners[row] = row
            list_rivals(&rivals, rank, bounds, undecided, vectors)
            if ranking.labels:
                drop_other_labels(&rivals, ranking, ranking.labels[row])
            if rivals.count:
                suppress_rivals(tile, ranking, rank, &rivals, undecided)
