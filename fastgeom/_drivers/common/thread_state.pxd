# The clocks and the floating-point mode of the current thread.

from libc.stdint cimport uint64_t


cdef extern from * nogil:
    """
    #include <chrono>
    #include <ctime>
    static double wall_seconds() {
        return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
    }
    static double thread_seconds() {
    #if defined(_WIN32)
        return wall_seconds();  // Windows counts a thread's time in steps of 16 ms
    #else
        timespec now;
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
        return now.tv_sec + 1e-9 * now.tv_nsec;
    #endif
    }

    #if defined(__x86_64__) || defined(_M_X64)
    #include <xmmintrin.h>
    #define UNUSUAL_FLOAT_MODES 0xe040  // flush to zero, the rounding direction, and denormals are zero
    static uint64_t float_mode() { return _mm_getcsr(); }
    static void set_float_mode(uint64_t mode) { _mm_setcsr(unsigned(mode)); }
    #elif defined(__aarch64__)
    #define UNUSUAL_FLOAT_MODES 0x1c80000  // flush to zero, the rounding direction, and float16's flush to zero
    static uint64_t float_mode() {
        uint64_t mode;
        __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
        return mode;
    }
    static void set_float_mode(uint64_t mode) { __asm__ volatile("msr fpcr, %0" : : "r"(mode)); }
    #else
    #define UNUSUAL_FLOAT_MODES 0
    static uint64_t float_mode() { return 0; }
    static void set_float_mode(uint64_t) {}
    #endif
    """
    double wall_seconds()
    double thread_seconds()  # stands still while the thread is not running

    const uint64_t UNUSUAL_FLOAT_MODES  # the bits that IEEE arithmetic has clear
    uint64_t float_mode()
    void set_float_mode(uint64_t mode)


cdef inline uint64_t use_ieee_mode() noexcept nogil:
    """Return the mode to restore. Flush-to-zero on one thread would change results."""
    cdef uint64_t mode = float_mode()
    if mode & UNUSUAL_FLOAT_MODES:
        set_float_mode(mode & ~UNUSUAL_FLOAT_MODES)
    return mode


cdef inline void restore_mode(uint64_t mode) noexcept nogil:
    if mode & UNUSUAL_FLOAT_MODES:
        set_float_mode(mode)
