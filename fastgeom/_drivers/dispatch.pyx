"""Ask the processor what it can do, and hold the table of the kernels in use."""

from cpython.pycapsule cimport PyCapsule_GetPointer


cdef extern from *:
    """
    #if defined(_M_X64)
    #include <intrin.h>
    static void cpuid(unsigned leaf, unsigned* r) { __cpuidex((int*)r, leaf, 0); }
    static unsigned saved_registers() { return (unsigned)_xgetbv(0); }
    #elif defined(__x86_64__)
    #include <cpuid.h>
    static void cpuid(unsigned leaf, unsigned* r) { __cpuid_count(leaf, 0, r[0], r[1], r[2], r[3]); }
    static unsigned saved_registers() {
        unsigned low, high;
        __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
        return low;
    }
    #else
    static void cpuid(unsigned, unsigned* r) { r[0] = 0; }
    static unsigned saved_registers() { return 0; }
    #endif
    """
    void cpuid(unsigned leaf, unsigned* registers)
    unsigned saved_registers()

cdef enum:
    EAX, EBX, ECX

cdef const Table* selected = NULL


def has_avx2():
    """Whether the processor has AVX2, FMA and F16C, and the operating system saves their registers."""
    cdef unsigned registers[4]
    cdef unsigned fma = 1 << 12, osxsave = 1 << 27, avx = 1 << 28, f16c = 1 << 29, avx2 = 1 << 5
    cdef unsigned needed = fma | osxsave | avx | f16c, xmm_and_ymm = 6
    cpuid(0, registers)
    if registers[<int>EAX] < 7:
        return False
    cpuid(1, registers)
    if registers[<int>ECX] & needed != needed or saved_registers() & xmm_and_ymm != xmm_and_ymm:
        return False
    cpuid(7, registers)
    return registers[<int>EBX] & avx2 != 0


def select(table):
    global selected
    selected = <const Table*>PyCapsule_GetPointer(table, NULL)


cdef const Table* kernels() noexcept nogil:
    return selected
