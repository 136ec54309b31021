"""Run numbered tasks on a team of threads. The only module that knows OpenMP and signals."""

from cython.parallel cimport prange
from libc.stdlib cimport free, malloc
from libcpp.atomic cimport atomic

from fastgeom._kernels.compiler cimport CACHE_LINE, ceil_div, static_assert

import os
import sys


cdef extern from "Python.h":
    int PyErr_CheckSignals() except -1
    int run_signal_handlers "PyErr_CheckSignals"() noexcept
    void* raise_pending "PyErr_Occurred"() except *

cdef extern from * nogil:
    """
    #include <chrono>
    static double seconds() {
        return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
    }
    #ifdef _OPENMP
    #include <omp.h>
    #define OPENMP_DATE _OPENMP
    #else
    #define OPENMP_DATE 0
    #define omp_get_max_threads() 1
    #define omp_get_num_procs() 1
    #endif
    #if OPENMP_DATE < 201307
    #define omp_get_proc_bind() 0
    #endif
    """
    double seconds()
    int OPENMP_DATE
    int omp_get_max_threads()
    int omp_get_num_procs()
    int omp_get_proc_bind()

# Python handles no signal while the GIL is released. So tasks run in waves of this many seconds, with a check of the
# signals after each.
cdef double WAVE = 0.04

cdef enum:
    IDLE = -1

openmp_date = OPENMP_DATE


def max_threads():
    return omp_get_max_threads()


def usable_processors():
    # Ask the system, as LLVM's OpenMP counts the processors only once. But if OpenMP has pinned this thread to one
    # processor, the thread's affinity is not the process's.
    if sys.platform == "linux" and not omp_get_proc_bind():
        return len(os.sched_getaffinity(0))
    return omp_get_num_procs()


cdef bint is_past_deadline(const Worker* worker) noexcept nogil:
    return seconds() > worker.deadline


cdef void check_signals(Worker* worker) noexcept nogil:
    """Run the signal handlers. An exception from one stays pending until `run` raises it."""
    with gil:
        worker.has_raised = run_signal_handlers() < 0
    worker.deadline = seconds() + WAVE


cdef void work(
    Task task, void* job, Py_ssize_t count, atomic[Py_ssize_t]* next_task, Worker* worker
) noexcept nogil:
    """Take and run tasks until none is left, or the wave's time is up."""
    cdef Outcome outcome
    while True:
        if worker.task == IDLE:
            worker.task = next_task.fetch_add(1)
            worker.cursor = 0
            if worker.task >= count:
                worker.task = IDLE
                return
        outcome = task(job, worker.task, worker)
        if outcome == PAUSED or worker.has_raised:
            return
        worker.task = IDLE
        if outcome != FINISHED:
            worker.is_out_of_memory = outcome == OUT_OF_MEMORY
            next_task.store(count)
        if next_task.load() >= count or is_past_deadline(worker):
            return


cdef int run(Task task, void* job, Py_ssize_t count, int threads, size_t scratch_bytes) except -1:
    """Call `task` once for each index below `count`, without the GIL. A signal's exception passes through."""
    # OpenMP recreates its threads when the team's size changes, so it is the whole team or none.
    if count < 2:
        threads = 1
    # Each worker has its own cache lines: one for itself, then its scratch.
    static_assert(sizeof(Worker) <= CACHE_LINE)
    cdef size_t pitch = (1 + ceil_div(scratch_bytes, CACHE_LINE)) * CACHE_LINE
    cdef char* memory = <char*>malloc(threads * pitch + CACHE_LINE)
    if not memory:
        raise MemoryError
    cdef char* workers = memory + CACHE_LINE - <size_t>memory % CACHE_LINE
    cdef atomic[Py_ssize_t] next_task
    cdef Worker* worker
    cdef int slot
    cdef bint unfinished = count > 0
    cdef double deadline
    next_task.store(0)
    for slot in range(threads):
        worker = <Worker*>(workers + slot * pitch)
        worker.slot = slot
        worker.scratch = <char*>worker + CACHE_LINE
        worker.task, worker.effort = IDLE, 0
        worker.is_out_of_memory = worker.has_raised = False
        worker.is_alone = threads == 1
    try:
        while unfinished:
            deadline = seconds() + WAVE
            for slot in range(threads):
                (<Worker*>(workers + slot * pitch)).deadline = deadline
            with nogil:
                if threads == 1:  # skip OpenMP entirely, as it is unsafe in a forked child
                    work(task, job, count, &next_task, <Worker*>workers)
                else:
                    for slot in prange(threads, num_threads=threads, schedule="static", chunksize=1):
                        work(task, job, count, &next_task, <Worker*>(workers + slot * pitch))
            raise_pending()
            PyErr_CheckSignals()
            unfinished = next_task.load() < count
            for slot in range(threads):
                worker = <Worker*>(workers + slot * pitch)
                if worker.is_out_of_memory:
                    raise MemoryError("there is not enough memory for this call's working data")
                unfinished |= worker.task != IDLE
    finally:
        free(memory)
    return 0
