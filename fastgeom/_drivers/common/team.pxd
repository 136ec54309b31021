# How a task ends.
cdef enum Outcome:
    FINISHED
    PAUSED  # the wave's time is up; the same worker gets the same task again, with its cursor and scratch
    STOPPED  # the remaining tasks are not needed
    OUT_OF_MEMORY  # stops them too, and `run` raises MemoryError

# One thread's state. Tasks use `slot`, `scratch` and `cursor`, and may read `has_raised`.
cdef struct Worker:
    int slot  # from 0 to threads - 1
    char* scratch  # aligned to a cache line, and kept from task to task
    Py_ssize_t cursor  # where a task that pauses has got to; 0 when it starts
    Py_ssize_t task
    Py_ssize_t effort  # since the clock was last read
    double deadline  # of the wave
    double busy_seconds  # processor time spent on the wave's tasks
    bint is_out_of_memory
    bint is_alone  # the calling thread runs every task
    bint has_raised  # a signal's handler has raised an exception

ctypedef Outcome (*Task)(void* job, Py_ssize_t index, Worker* worker) noexcept nogil

cdef enum:
    # Effort counts simple steps, such as one test or one item moved. This many take from 0.02 to 2 ms.
    EFFORT_PER_CLOCK_READ = 1 << 15


cdef class Team:
    cdef readonly int size
    cdef bint is_optional
    cdef bint has_long_steps  # then its tasks ask `is_cancelled`


cdef Team alone()
cdef int run(Task task, void* job, Py_ssize_t count, Team team, size_t scratch_bytes) except -1
cdef int run_brief(Task task, void* job, size_t scratch_bytes) except -1
cdef bint is_past_deadline(const Worker* worker) noexcept nogil
cdef void check_signals(Worker* worker) noexcept nogil

# For a long step that cannot pause, on any thread of a team that `has_long_steps`: whether Ctrl-C has ended the call.
cdef bint is_cancelled() noexcept nogil


cdef inline bint should_pause(Worker* worker, Py_ssize_t effort) noexcept nogil:
    """Count some effort, and tell whether the wave's time is up. The clock is read only now and then."""
    worker.effort += effort
    if worker.effort < EFFORT_PER_CLOCK_READ:
        return False
    worker.effort = 0
    return is_past_deadline(worker)


cdef inline bint is_interrupted(Worker* worker, Py_ssize_t effort) noexcept nogil:
    """For a task that cannot pause, such as a sort: count some effort, and tell whether Ctrl-C has ended the call.

    Only the calling thread can see signals, so a long task of this kind must be run on one thread.
    """
    if worker.is_alone and not worker.has_raised and should_pause(worker, effort):
        check_signals(worker)
    return worker.has_raised
