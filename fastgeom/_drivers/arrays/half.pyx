"""Apply a float16 function to arrays of any layout."""

cimport numpy as cnp
from libc.stdint cimport uint16_t
from libc.string cimport memcpy, memset

from fastgeom._drivers.arrays.loops cimport Nest, Position, add_loop, advance, seek
from fastgeom._drivers.common.dispatch cimport kernels
from fastgeom._drivers.common.team cimport FINISHED, Outcome, Team, Worker, run
from fastgeom._kernels.arrays.table cimport HALF_GROUP, HalfBlock
from fastgeom._kernels.compiler cimport CACHE_LINE, ceil_div
from fastgeom._kernels.enums cimport HalfFunction

cnp.import_array()

cdef enum:
    # All in values.
    BLOCK = 2048  # the buffers of a block fit in the first-level cache
    TASK = 1 << 17
    STREAM_FROM = 1 << 22  # a smaller result is better left in the cache

cdef struct Operand:
    const char* data
    Nest layout

cdef struct Scratch:
    uint16_t operands[3][BLOCK]
    uint16_t results[BLOCK]

cdef struct Job:
    HalfFunction function
    const uint16_t* table
    Operand operands[3]
    int operand_count
    char* out
    Py_ssize_t count, out_item_size
    bint streams


cdef const char* next_block(const Operand* operand, Position* position, Py_ssize_t count, char* buffer) noexcept nogil:
    """Return the next `count` values, contiguous and padded to whole groups, in place or in the buffer."""
    cdef Py_ssize_t step = operand.layout.loops[0].source_step, length = operand.layout.loops[0].length
    cdef Py_ssize_t done = 0, stretch, i
    cdef const char* source
    cdef uint16_t value
    while done < count:
        source, stretch = operand.data + position.source, min(length - position.index[0], count - done)
        advance(position, &operand.layout, stretch)
        if step == 2 and stretch == count and count % HALF_GROUP == 0:
            return source
        if step == 2:
            memcpy(buffer + 2 * done, source, 2 * stretch)
        elif step == 0:
            memcpy(&value, source, 2)
            for i in range(stretch):
                (<uint16_t*>buffer)[done + i] = value
        else:
            for i in range(stretch):
                memcpy(buffer + 2 * (done + i), source + i * step, 2)
        done += stretch
    memset(buffer + 2 * count, 0, 2 * (-count & HALF_GROUP - 1))
    return buffer


cdef Outcome map_task(void* context, Py_ssize_t index, Worker* worker) noexcept nogil:
    cdef const Job* job = <Job*>context
    cdef Py_ssize_t start = index * TASK, stop = min(start + TASK, job.count), count
    cdef Scratch* scratch = <Scratch*>worker.scratch
    cdef Position positions[3]
    cdef const char* inputs[3]
    cdef char* target
    cdef HalfBlock block
    cdef int i
    inputs[1] = inputs[2] = NULL
    for i in range(job.operand_count):
        seek(&positions[i], &job.operands[i].layout, start)
    while start < stop:
        target = job.out + start * job.out_item_size
        count = min(<Py_ssize_t>BLOCK, stop - start)
        if job.streams and <size_t>target % CACHE_LINE:  # stop at a cache line, so that the rest are whole
            count = min(count, <Py_ssize_t>(-<size_t>target % CACHE_LINE) // job.out_item_size)
        for i in range(job.operand_count):
            inputs[i] = next_block(&job.operands[i], &positions[i], count, <char*>scratch.operands[i])
        block.x, block.y, block.z, block.table = inputs[0], inputs[1], inputs[2], job.table
        block.count = ceil_div(count, HALF_GROUP) * HALF_GROUP
        block.out = target if count == block.count else <char*>scratch.results
        block.streams = job.streams and <size_t>target % CACHE_LINE == 0 and block.out == target
        kernels().arrays.map_halves(job.function, block)
        if block.out != target:
            memcpy(target, block.out, count * job.out_item_size)
        start += count
    kernels().arrays.end_streams()
    return FINISHED


def map_halves(HalfFunction function, operands, cnp.ndarray table, cnp.ndarray out, Team team):
    """Fill a C-contiguous `out` from one or three float16 arrays of its shape."""
    cdef Job job
    cdef cnp.ndarray array
    cdef Nest* layout
    cdef int i, axis
    job.function, job.operand_count = function, len(operands)
    job.table = NULL
    if table is not None:
        job.table = <const uint16_t*>cnp.PyArray_DATA(table)
    job.out, job.count, job.out_item_size = cnp.PyArray_BYTES(out), cnp.PyArray_SIZE(out), cnp.PyArray_ITEMSIZE(out)
    job.streams = job.count >= STREAM_FROM and <size_t>job.out % job.out_item_size == 0
    for i, array in enumerate(operands):
        job.operands[i].data = cnp.PyArray_BYTES(array)
        job.streams &= job.operands[i].data != job.out  # in place, the lines are in the cache already
        layout = &job.operands[i].layout
        layout.depth = 0
        for axis in range(array.ndim - 1, -1, -1):
            add_loop(layout, array.shape[axis], array.strides[axis], 0)
        if layout.depth == 0:
            add_loop(layout, 2, 0, 0)  # a single value still needs a loop, and add_loop drops those of length 1
    run(map_task, &job, ceil_div(job.count, TASK), team, sizeof(Scratch))
