"""Run numbered tasks on a team of threads. The only module that knows OpenMP and signals."""

from cython.parallel cimport prange
from libc.stdlib cimport free, malloc
from libcpp.atomic cimport atomic

import os
import sys


cdef extern from "Python.h":
    int PyErr_CheckSignals() except -1
    int leave_signal_pending "PyErr_CheckSignals"() noexcept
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

# Signals wait while the GIL is released, so the work goes in waves this many seconds long.
cdef double WAVE = 0.04

cdef enum:
    LINE = 64  # bytes in a cache line
    IDLE = -1

openmp_date = OPENMP_DATE


def max_threads():
    return omp_get_max_threads()


def usable_processors():
    # LLVM's runtime counts them only once. But where OpenMP has pinned this thread, its own affinity says nothing.
    if sys.platform == "linux" and not omp_get_proc_bind():
        return len(os.sched_getaffinity(0))
    return omp_get_num_procs()


cdef bint out_of_time(const Worker* worker) noexcept nogil:
    return seconds() > worker.deadline


cdef bint is_interrupted(Worker* worker) noexcept nogil:
    """For a long task that cannot pause: whether a signal's handler has raised, so that the task may just return.

    Only the calling thread can tell, so such a task must be run on one thread.
    """
    if worker.is_alone and not worker.has_raised and out_of_time(worker):
        with gil:
            worker.has_raised = leave_signal_pending() < 0
        worker.deadline = seconds() + WAVE
    return worker.has_raised


cdef void work(
    Task task, void* job, Py_ssize_t count, atomic[Py_ssize_t]* dealt, Worker* worker
) noexcept nogil:
    cdef Outcome outcome
    while True:
        if worker.task == IDLE:
            worker.task = dealt.fetch_add(1)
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
            dealt.store(count)
        if dealt.load() >= count or out_of_time(worker):
            return


cdef int run(Task task, void* job, Py_ssize_t count, int threads, size_t scratch_bytes) except -1:
    """Call `task` once for each index below `count`, without the GIL. A signal's exception passes through."""
    # OpenMP recreates its threads when the team's size changes, so it is the whole team or none.
    if count < 2:
        threads = 1
    # Each worker has its own cache lines: one for itself, then its scratch.
    cdef size_t pitch = LINE + (scratch_bytes + LINE - 1) // LINE * LINE
    cdef char* memory = <char*>malloc(threads * pitch + LINE)
    if not memory:
        raise MemoryError
    cdef char* workers = memory + LINE - <size_t>memory % LINE
    cdef atomic[Py_ssize_t] dealt
    cdef Worker* worker
    cdef int slot
    cdef bint unfinished = count > 0
    cdef double deadline
    dealt.store(0)
    for slot in range(threads):
        worker = <Worker*>(workers + slot * pitch)
        worker.slot = slot
        worker.scratch = <char*>worker + LINE
        worker.task = IDLE
        worker.is_out_of_memory = worker.has_raised = False
        worker.is_alone = threads == 1
    try:
        while unfinished:
            deadline = seconds() + WAVE
            for slot in range(threads):
                (<Worker*>(workers + slot * pitch)).deadline = deadline
            with nogil:
                if threads == 1:  # not a region of one thread: a forked child must not touch OpenMP
                    work(task, job, count, &dealt, <Worker*>workers)
                else:
                    for slot in prange(threads, num_threads=threads, schedule="static", chunksize=1):
                        work(task, job, count, &dealt, <Worker*>(workers + slot * pitch))
            raise_pending()
            PyErr_CheckSignals()
            unfinished = dealt.load() < count
            for slot in range(threads):
                worker = <Worker*>(workers + slot * pitch)
                if worker.is_out_of_memory:
                    raise MemoryError("there is not enough memory for this call's working data")
                unfinished |= worker.task != IDLE
    finally:
        free(memory)
    return 0
