cdef enum Outcome:
    FINISHED
    PAUSED  # out of time: the same worker is given the same task again, with its cursor
    STOPPED  # no further task is needed
    OUT_OF_MEMORY  # stops too, and `run` raises MemoryError

cdef struct Worker:
    int slot  # from 0 to threads - 1
    char* scratch  # aligned to 64 bytes, and kept from task to task
    Py_ssize_t cursor  # for a task that pauses; 0 when it starts
    Py_ssize_t task
    double deadline
    bint is_out_of_memory, is_alone, has_raised

ctypedef Outcome (*Task)(void* job, Py_ssize_t index, Worker* worker) noexcept nogil

cdef bint out_of_time(const Worker* worker) noexcept nogil
cdef bint is_interrupted(Worker* worker) noexcept nogil
cdef int run(Task task, void* job, Py_ssize_t count, int threads, size_t scratch_bytes) except -1
