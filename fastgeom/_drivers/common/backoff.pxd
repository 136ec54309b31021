cdef bint is_backing_off(double now) noexcept
cpdef void record_wave(double wall, double busy) noexcept
