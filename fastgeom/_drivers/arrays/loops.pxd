# Nested loops over two arrays with any strides.

cdef enum:
    MAX_AXES = 64  # NumPy's

cdef struct Loop:
    Py_ssize_t length, source_step, target_step

# Loops within loops, innermost first. Their steps are in bytes.
cdef struct Nest:
    int depth
    Loop loops[MAX_AXES]

cdef struct Position:
    Py_ssize_t source, target  # byte offsets
    Py_ssize_t index[MAX_AXES]


cdef inline void add_loop(Nest* nest, Py_ssize_t length, Py_ssize_t source_step, Py_ssize_t target_step) noexcept nogil:
    """Add an outer loop. If it continues the outermost one in both arrays, the two are fused."""
    cdef Loop* loop
    if length == 1:
        return
    if nest.depth:
        loop = &nest.loops[nest.depth - 1]
        if source_step == loop.length * loop.source_step and target_step == loop.length * loop.target_step:
            loop.length *= length
            return
    loop = &nest.loops[nest.depth]
    loop.length, loop.source_step, loop.target_step = length, source_step, target_step
    nest.depth += 1


cdef inline Py_ssize_t iterations(const Nest* nest) noexcept nogil:
    cdef Py_ssize_t total = 1
    cdef int i
    for i in range(nest.depth):
        total *= nest.loops[i].length
    return total


cdef inline void seek(Position* position, const Nest* nest, Py_ssize_t steps) noexcept nogil:
    cdef int i
    position.source = position.target = 0
    for i in range(nest.depth):
        position.index[i] = steps % nest.loops[i].length if steps else 0
        steps = steps // nest.loops[i].length if steps else 0
        position.source += position.index[i] * nest.loops[i].source_step
        position.target += position.index[i] * nest.loops[i].target_step


cdef inline bint advance(Position* position, const Nest* nest, Py_ssize_t steps) noexcept nogil:
    """Advance by some iterations, at most to the end of the innermost loop. False means that the nest has ended."""
    cdef const Loop* loop
    cdef int i
    for i in range(nest.depth):
        loop = &nest.loops[i]
        position.index[i] += steps
        position.source += steps * loop.source_step
        position.target += steps * loop.target_step
        if position.index[i] < loop.length:
            return True
        position.index[i] = 0
        position.source -= loop.length * loop.source_step
        position.target -= loop.length * loop.target_step
        steps = 1
    return False
