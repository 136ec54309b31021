"""What an x86-64 processor can do. Any other processor reports zeros."""

cdef extern from *:
    """
    #if defined(_MSC_VER) && defined(_M_X64)
    #include <intrin.h>
    static void run_cpuid(unsigned leaf, unsigned* r) { __cpuidex((int*)r, leaf, 0); }
    static unsigned read_xcr0() { return (unsigned)_xgetbv(0); }
    #elif defined(__x86_64__)
    #include <cpuid.h>
    static void run_cpuid(unsigned leaf, unsigned* r) { __cpuid_count(leaf, 0, r[0], r[1], r[2], r[3]); }
    static unsigned read_xcr0() {
        unsigned low, high;
        __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
        return low;
    }
    #else
    static void run_cpuid(unsigned, unsigned* r) { r[0] = r[1] = r[2] = r[3] = 0; }
    static unsigned read_xcr0() { return 0; }
    #endif
    """
    void run_cpuid(unsigned leaf, unsigned* registers)
    unsigned read_xcr0()


def cpuid(unsigned leaf):
    """Return the registers of one CPUID leaf by name. They are zero if the processor lacks that leaf."""
    cdef unsigned registers[4]
    run_cpuid(0, registers)
    if leaf > registers[0]:
        registers[:] = [0, 0, 0, 0]
    else:
        run_cpuid(leaf, registers)
    return dict(zip(("eax", "ebx", "ecx", "edx"), registers))


def saved_registers():
    """Return XCR0, whose bits tell which vector registers the operating system saves."""
    has_xcr0 = cpuid(1)["ecx"] >> 27 & 1  # OSXSAVE
    return read_xcr0() if has_xcr0 else 0
