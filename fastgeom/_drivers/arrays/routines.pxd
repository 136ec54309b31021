# One routine for each strategy of a transpose plan. Each moves one tile, and returns its own name.
#
# A large result is written with streaming stores, which do not first read the memory that they replace. Those need
# long runs of consecutive bytes, so most tiles are first transposed into a buffer that stays in the cache.

from fastgeom._drivers.arrays.loops cimport Loop, Nest, Position, add_loop, advance, iterations, seek
from fastgeom._drivers.arrays.tiles cimport MAX_SIDE, USUAL_SIDE, stream_tile_of_planes, transpose_tile
from fastgeom._drivers.common.dispatch cimport kernels
from fastgeom._kernels.compiler cimport CACHE_LINE, ceil_div, prefetch, static_assert


cdef enum:
    # All in bytes.
    SHORTEST_STREAM = 256  # a shorter run has too few whole cache lines to be worth streaming
    LONG_ROW = 2048  # rows this long are streamed straight from the input

cdef enum:
    RUNS_AHEAD = 8  # time enough for a prefetch to arrive

cdef struct Tile:
    const char* source
    char* target
    Py_ssize_t item_size  # a run that is contiguous in both arrays counts as one item
    bint is_of_large_array
    char* buffer
    Nest nest  # in the target's order

ctypedef const char* (*Routine)(Tile* tile) noexcept nogil


cdef inline Py_ssize_t buffer_bytes(Py_ssize_t tile_bytes) noexcept nogil:
    static_assert(2 * CACHE_LINE <= SHORTEST_STREAM // 2)  # the padding of a run, against its length
    return tile_bytes + tile_bytes // 2


cdef inline void prefetch_ends(const char* run, Py_ssize_t size) noexcept nogil:
    """Parts of cache lines get ordinary stores, which would hold up the streams while the line is read."""
    if <size_t>run % CACHE_LINE:
        prefetch(run)
    if <size_t>(run + size) % CACHE_LINE:
        prefetch(run + size - 1)


cdef inline void stream_runs(const char* source, char* target, const Nest* runs, Py_ssize_t size) noexcept nogil:
    cdef Position position, ahead
    cdef bint has_ahead = iterations(runs) > RUNS_AHEAD
    seek(&position, runs, 0)
    seek(&ahead, runs, RUNS_AHEAD if has_ahead else 0)
    while True:
        if has_ahead:
            prefetch_ends(target + ahead.target, size)
            has_ahead = advance(&ahead, runs, 1)
        kernels().arrays.stream(source + position.source, target + position.target, size)
        if not advance(&position, runs, 1):
            break
    kernels().arrays.end_streams()


cdef inline void stream_through_buffer(Tile* tile, Py_ssize_t wanted_side) noexcept nogil:
    cdef Nest to_buffer, to_target
    cdef const Loop* loops = tile.nest.loops
    cdef Py_ssize_t run_bytes = tile.item_size, pitch
    cdef int inner = 0, i
    to_buffer.depth = to_target.depth = 0
    while inner < tile.nest.depth and loops[inner].target_step == run_bytes:
        add_loop(&to_buffer, loops[inner].length, loops[inner].source_step, run_bytes)
        run_bytes *= loops[inner].length
        inner += 1
    if run_bytes < SHORTEST_STREAM:
        transpose_tile(tile.source, tile.target, &tile.nest, tile.item_size, wanted_side)
    elif tile.nest.depth == 0:  # one item, which may be larger than the buffer
        stream_runs(tile.source, tile.target, &tile.nest, tile.item_size)
    else:
        # Runs an odd number of cache lines apart are spread over all the cache's sets.
        pitch = (ceil_div(run_bytes, CACHE_LINE) | 1) * CACHE_LINE
        for i in range(inner, tile.nest.depth):
            add_loop(&to_buffer, loops[i].length, loops[i].source_step, pitch)
            add_loop(&to_target, loops[i].length, pitch, loops[i].target_step)
            pitch *= loops[i].length
        transpose_tile(tile.source, tile.buffer, &to_buffer, tile.item_size, wanted_side)
        stream_runs(tile.buffer, tile.target, &to_target, run_bytes)


cdef inline const char* copy_run(Tile* tile) noexcept nogil:
    """TENSOR_MOVE: a plain copy. It serves small and large arrays alike, and streams only the large."""
    if tile.is_of_large_array:
        stream_through_buffer(tile, USUAL_SIDE)  # a contiguous run is one item, and skips the buffer
    else:
        transpose_in_cache(tile)
    return "copy_run"


cdef inline const char* transpose_in_cache(Tile* tile) noexcept nogil:
    """SMALL_SHAPE: no buffer and no streaming, so that the result stays in the cache."""
    transpose_tile(tile.source, tile.target, &tile.nest, tile.item_size, USUAL_SIDE)
    return "transpose_in_cache"


cdef inline const char* move_rows(Tile* tile) noexcept nogil:
    """N_LAST_TRANSPOSE: long rows go straight to the target, and short ones are gathered in the buffer."""
    if tile.item_size >= LONG_ROW:
        stream_runs(tile.source, tile.target, &tile.nest, tile.item_size)
    else:
        stream_through_buffer(tile, USUAL_SIDE)
    return "move_rows"


cdef inline const char* stream_planes(Tile* tile) noexcept nogil:
    """CUT_ONCE: one side may be short, such as colour channels. Then the tile is streamed with no buffer."""
    if stream_tile_of_planes(tile.source, tile.target, tile.nest, tile.item_size):
        kernels().arrays.end_streams()
    else:
        stream_through_buffer(tile, USUAL_SIDE)
    return "stream_planes"


cdef inline const char* stream_squares(Tile* tile) noexcept nogil:
    """CUT_TWICE: both sides are long, so the tile is covered with squares that are transposed in registers."""
    stream_through_buffer(tile, USUAL_SIDE)
    return "stream_squares"


cdef inline const char* stream_merged_axes(Tile* tile) noexcept nogil:
    """BIG_DIM: the axes are many and short, so as many as a table of offsets holds are merged into each side."""
    stream_through_buffer(tile, MAX_SIDE)
    return "stream_merged_axes"
