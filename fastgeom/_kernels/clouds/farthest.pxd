# One step of farthest point sampling. A sample can narrow only the gaps of a child that is nearer than its widest.

from libc.math cimport INFINITY

from fastgeom._kernels.clouds.squares cimport Place, in_every_lane, to_children, to_points
from fastgeom._kernels.clouds.table cimport (
    BRANCHES, CACHED_POINTS, LEAF_POINTS, Branch, CloudTree, Gaps, Leaf, Neighbour, Sampling,
)
from fastgeom._kernels.compiler cimport lowest_bit, prefetch_all
from fastgeom._kernels.simd.vector cimport *


cdef struct Step:
    Place place
    vec row
    const CloudTree* tree
    const Sampling* gaps
    Py_ssize_t effort


cdef inline Neighbour widest_of(const double* gaps, const double* rows, int count) noexcept nogil:
    cdef vec widest = load(gaps), row = splat(INFINITY)
    cdef int k
    for k in range(1, count // LANES):
        widest = maximum(widest, load(gaps + k * LANES))
    widest = max_lane(widest)
    for k in range(count // LANES):
        row = minimum(row, choose(below(load(gaps + k * LANES), widest), splat(INFINITY), load(rows + k * LANES)))
    return Neighbour(get_lane(widest, 0), get_lane(min_lane(row), 0))


cdef inline Neighbour narrow_leaf(const Step* step, Py_ssize_t number) noexcept nogil:
    cdef const Leaf* leaf = &step.tree.leaves[number]
    cdef double* gaps = step.gaps.of_points + number * LEAF_POINTS
    cdef vec gap
    cdef int k
    for k in range(LEAF_POINTS // LANES):
        gap = minimum(to_points(&step.place, leaf, k * LANES), load(gaps + k * LANES))
        store(gaps + k * LANES, choose(equal(load(leaf.row + k * LANES), step.row), splat(-1), gap))
    return widest_of(gaps, leaf.row, LEAF_POINTS)


cdef inline Neighbour narrow_branch(Step* step, int level, Py_ssize_t number) noexcept nogil:
    cdef Gaps* gaps = &step.gaps.levels[level][number]
    cdef unsigned changed = 0
    cdef Neighbour widest
    cdef vec squares
    cdef int k
    for k in range(BRANCHES // LANES):
        squares = to_children(&step.place, &step.tree.levels[level][number], k * LANES)
        # A sample with a gap of 0 narrows nothing, but its own gap must still become -1.
        changed |= (
            lane_bits(below(squares, load(gaps.widest + k * LANES)))
            | lane_bits(equal(load(gaps.row + k * LANES), step.row))
        ) << k * LANES
    # One sample lies far from the last, so in a large tree all that it touches misses the cache. These misses overlap.
    cdef unsigned unfetched = changed if step.tree.count > CACHED_POINTS else 0
    cdef Py_ssize_t child
    while unfetched:
        child, unfetched = number * BRANCHES + lowest_bit(unfetched), unfetched & unfetched - 1
        if level:
            prefetch_all(&step.tree.levels[level - 1][child], sizeof(Branch))
            prefetch_all(&step.gaps.levels[level - 1][child], sizeof(Gaps))
        else:
            prefetch_all(&step.tree.leaves[child], sizeof(Leaf))
            prefetch_all(step.gaps.of_points + child * LEAF_POINTS, LEAF_POINTS * sizeof(double))
    while changed:
        k, changed = lowest_bit(changed), changed & changed - 1
        if level:
            widest = narrow_branch(step, level - 1, number * BRANCHES + k)
        else:
            widest = narrow_leaf(step, number * BRANCHES + k)
        gaps.widest[k], gaps.row[k] = widest.square, widest.row
        step.effort += LEAF_POINTS
    return widest_of(gaps.widest, gaps.row, BRANCHES)


cdef inline Neighbour add_sample(
    const CloudTree* tree, const Sampling* gaps, const double* place, double row, Py_ssize_t* effort
) noexcept nogil:
    cdef Step step
    step.place, step.row, step.tree, step.gaps, step.effort = in_every_lane(place), splat(row), tree, gaps, 1
    cdef Neighbour widest = narrow_branch(&step, tree.top, 0)
    effort[0] += step.effort
    return widest
