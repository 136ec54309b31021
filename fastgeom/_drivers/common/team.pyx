"""Run numbered tasks on a team of threads. The only module that calls OpenMP."""

from cpython.mem cimport PyMem_RawFree, PyMem_RawMalloc
from cython.parallel cimport prange
from libc.stdint cimport uint64_t
from libcpp.atomic cimport atomic

from fastgeom._drivers.common.backoff cimport is_backing_off, record_wave
from fastgeom._drivers.common.signals cimport (
    WAVE, PyErr_CheckSignals, Watch, has_been_signalled, join, leave, raise_pending, run_signal_handlers,
)
from fastgeom._drivers.common.thread_state cimport restore_mode, thread_seconds, use_ieee_mode, wall_seconds
from fastgeom._kernels.compiler cimport CACHE_LINE, ceil_div

import os
import sys


cdef extern from * nogil:
    """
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
    int OPENMP_DATE
    int omp_get_max_threads()
    int omp_get_num_procs()
    int omp_get_proc_bind()

cdef enum:
    IDLE = -1

cdef atomic[Py_ssize_t] handovers

openmp_date = OPENMP_DATE


cdef class Team:
    """The threads of one call. An optional team is used only while threads pay off."""

    def __init__(self, int size, bint is_optional=False, bint has_long_steps=False):
        self.size, self.is_optional, self.has_long_steps = size, is_optional, has_long_steps

    def with_long_steps(self):
        return Team(self.size, self.is_optional, True)


ALONE = Team(1)


cdef Team alone():
    return <Team>ALONE


def handover_count():
    """How often a serial wave has taken up another thread's paused task. It lets a test see that this happened."""
    return handovers.load()


def max_threads():
    return omp_get_max_threads()


def usable_processors():
    # Ask the system, as LLVM's OpenMP counts the processors only once. But if OpenMP has pinned this thread to one
    # processor, the thread's affinity is not the process's.
    if sys.platform == "linux" and not omp_get_proc_bind():
        return len(os.sched_getaffinity(0))
    return omp_get_num_procs()


cdef bint is_past_deadline(const Worker* worker) noexcept nogil:
    return wall_seconds() > worker.deadline


cdef void check_signals(Worker* worker) noexcept nogil:
    """Run the signal handlers. An exception from one stays pending until `run` raises it."""
    with gil:
        worker.has_raised = run_signal_handlers() < 0
    worker.deadline = wall_seconds() + WAVE


cdef bint is_cancelled() noexcept nogil:
    return has_been_signalled()


cdef void take_tasks(
    Task task, void* job, Py_ssize_t count, atomic[Py_ssize_t]* next_task, Worker* worker, Watch* watch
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
        if outcome == PAUSED or worker.has_raised or watch and watch.has_raised.load():
            return
        worker.task = IDLE
        if outcome != FINISHED:
            worker.is_out_of_memory = outcome == OUT_OF_MEMORY
            next_task.store(count)
        if next_task.load() >= count or is_past_deadline(worker):
            return


cdef void work(
    Task task, void* job, Py_ssize_t count, atomic[Py_ssize_t]* next_task, Worker* worker, bint is_timed,
    Watch* watch, bint is_caller,
) noexcept nogil:
    """Do one worker's part of a wave."""
    cdef double start = thread_seconds() if is_timed else 0
    cdef uint64_t mode = use_ieee_mode()
    if watch:
        join(watch, is_caller)
    take_tasks(task, job, count, next_task, worker, watch)
    restore_mode(mode)
    if is_timed:
        worker.busy_seconds = thread_seconds() - start
    if watch:
        leave(watch)


cdef int run(Task task, void* job, Py_ssize_t count, Team team, size_t scratch_bytes) except -1:
    """Call `task` once for each index below `count`, without the GIL. A signal's exception passes through."""
    # OpenMP recreates its threads when the team's size changes, so it is the whole team or none.
    cdef int threads = team.size if count > 1 else 1
    # Each worker has its own cache lines: first for itself, and then for its scratch.
    cdef size_t header = ceil_div(sizeof(Worker), CACHE_LINE) * CACHE_LINE
    cdef size_t pitch = header + ceil_div(scratch_bytes, CACHE_LINE) * CACHE_LINE
    cdef char* memory = <char*>PyMem_RawMalloc(threads * pitch + CACHE_LINE)
    if not memory:
        raise MemoryError
    cdef char* workers = memory + CACHE_LINE - <size_t>memory % CACHE_LINE
    cdef atomic[Py_ssize_t] next_task
    cdef Worker* worker
    cdef int slot
    cdef bint unfinished = count > 0
    cdef bint is_serial, is_timed = team.is_optional
    cdef double start, wall = 0, busy
    cdef Watch shared
    cdef Watch* watch = &shared if team.has_long_steps else NULL
    next_task.store(0)
    for slot in range(threads):
        worker = <Worker*>(workers + slot * pitch)
        worker.slot = slot
        worker.scratch = <char*>worker + header
        worker.task, worker.effort = IDLE, 0
        worker.is_out_of_memory = worker.has_raised = False
        worker.is_alone = threads == 1
    try:
        while unfinished:
            start = wall_seconds()
            shared.next_check = start + WAVE
            is_serial = threads == 1 or team.is_optional and is_backing_off(start)
            for slot in range(threads):
                (<Worker*>(workers + slot * pitch)).deadline = start + WAVE
            with nogil:
                if is_serial:  # skip OpenMP entirely, as it is unsafe in a forked child
                    for slot in range(threads):
                        worker = <Worker*>(workers + slot * pitch)
                        # A task may have paused in a parallel wave.
                        if (slot == 0 or worker.task != IDLE) and not shared.has_raised.load():
                            if slot:
                                handovers.fetch_add(1)
                            work(task, job, count, &next_task, worker, False, watch, True)
                else:
                    for slot in prange(threads, num_threads=threads, schedule="static", chunksize=1):
                        work(
                            task, job, count, &next_task, <Worker*>(workers + slot * pitch), is_timed, watch, slot == 0
                        )
                    wall = wall_seconds() - start
            if is_timed and not is_serial:
                busy = 0
                for slot in range(threads):
                    busy += (<Worker*>(workers + slot * pitch)).busy_seconds
                record_wave(wall, busy)
            raise_pending()
            PyErr_CheckSignals()
            unfinished = next_task.load() < count
            for slot in range(threads):
                worker = <Worker*>(workers + slot * pitch)
                if worker.is_out_of_memory:
                    raise MemoryError("there is not enough memory for this call's working data")
                unfinished |= worker.task != IDLE
    finally:
        PyMem_RawFree(memory)
    return 0


cdef int run_brief(Task task, void* job, size_t scratch_bytes) except -1:
    """Call a task once, with the GIL held. It must finish within a fraction of a millisecond, and cannot pause."""
    cdef char* memory = <char*>PyMem_RawMalloc(scratch_bytes + CACHE_LINE)
    if not memory:
        raise MemoryError
    cdef Worker worker
    worker.scratch, worker.is_alone = memory + CACHE_LINE - <size_t>memory % CACHE_LINE, False
    worker.has_raised = False
    cdef uint64_t mode = use_ieee_mode()
    task(job, 0, &worker)
    restore_mode(mode)
    PyMem_RawFree(memory)
    return 0
