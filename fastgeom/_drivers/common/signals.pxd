# How a team of threads learns of Ctrl-C. Only team.pyx may cimport this, as each module would get its own state.

from libcpp.atomic cimport atomic

from fastgeom._drivers.common.thread_state cimport wall_seconds


cdef extern from "Python.h":
    int PyErr_CheckSignals() except -1
    int run_signal_handlers "PyErr_CheckSignals"() noexcept
    void* raise_pending "PyErr_Occurred"() except *

# Python handles no signal while the GIL is released. So tasks run in waves of this many seconds, with a check of the
# signals after each.
cdef extern from * nogil:
    const double WAVE "0.04"

# What the threads of one wave share, so that those in a long step hear of a signal.
cdef extern from * nogil:
    """
    #include <atomic>
    #include <thread>
    struct Watch {
        std::atomic<int> working{0}, has_raised{0};
        double next_check;
    };
    static thread_local Watch* current_watch;
    static thread_local int is_calling_thread;
    static void nap() { std::this_thread::sleep_for(std::chrono::microseconds(50)); }
    """
    cdef cppclass Watch:
        atomic[int] working, has_raised
        double next_check
    Watch* current_watch
    bint is_calling_thread
    void nap()


cdef inline bint has_been_signalled() noexcept nogil:
    global current_watch
    cdef Watch* watch = current_watch
    if is_calling_thread and not watch.has_raised.load() and wall_seconds() > watch.next_check:
        with gil:
            watch.has_raised.store(run_signal_handlers() < 0)
        current_watch, watch.next_check = watch, wall_seconds() + WAVE  # a handler may have made a call of its own
    return watch.has_raised.load()


cdef inline void join(Watch* watch, bint is_caller) noexcept nogil:
    global current_watch, is_calling_thread
    current_watch, is_calling_thread = watch, is_caller
    watch.working.fetch_add(1)


cdef inline void leave(Watch* watch) noexcept nogil:
    """The calling thread goes on looking for signals, which it could not do at OpenMP's barrier."""
    cdef double start = wall_seconds()
    watch.working.fetch_sub(1)
    while is_calling_thread and watch.working.load() and not has_been_signalled():
        if wall_seconds() > start + 1e-3:
            nap()
