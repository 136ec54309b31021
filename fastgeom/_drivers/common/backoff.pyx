"""Decide when default teams run serially, because the machine is busy.

OpenMP's threads wait for each other at the end of a parallel region. When other work has the cores, the caller waits a
whole time slice for a thread that is not running, and a short call takes milliseconds. So each parallel wave of a
default team is compared with the time that one thread would have taken, which is the sum of its workers' processor
time. The gains and losses go into one balance. When that is overdrawn, default teams run serially for a while:
briefly at first, and twice as long each time that threads have not paid since.
"""

from fastgeom._drivers.common.thread_state cimport wall_seconds

# In seconds. The balance is changed only with the GIL held.
cdef double LARGEST_BALANCE = 0.005  # so that old gains do not pay for a long run of losses
cdef double OPENING_BALANCE = 0.0003  # waking a sleeping team may cost this much even on an idle machine
cdef double LONGEST_BACKOFF = 1
cdef double MAX_BACKOFF_PER_LOSS = 64  # so retrying on a machine that stays busy costs this share of the time
cdef double LARGEST_GAINS = 0.1
cdef double balance = OPENING_BALANCE
cdef double backoff_per_loss = 1
cdef double gains = 0  # net, since the last back-off
cdef double serial_until = 0


cpdef void record_wave(double wall, double busy) noexcept:
    """Account for a parallel wave that took `wall` seconds, and would have taken `busy` on one thread."""
    global balance, backoff_per_loss, gains, serial_until
    balance, gains = min(balance + busy - wall, LARGEST_BALANCE), min(gains + busy - wall, LARGEST_GAINS)
    if gains == LARGEST_GAINS:
        backoff_per_loss = 1
    if balance >= 0:
        return
    if gains > 0:  # a brief stall, as of a virtual machine's core
        backoff_per_loss = max(backoff_per_loss / 4, 1)
    serial_until = wall_seconds() + min(backoff_per_loss * (OPENING_BALANCE - balance), LONGEST_BACKOFF)
    if gains <= 0:
        backoff_per_loss = min(2 * backoff_per_loss, MAX_BACKOFF_PER_LOSS)
    balance, gains = OPENING_BALANCE, 0


def backoff_seconds():
    """What is left of the back-off."""
    return max(serial_until - wall_seconds(), 0)


cdef bint is_backing_off(double now) noexcept:
    return now < serial_until
