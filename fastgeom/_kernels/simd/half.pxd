# Conversion of HALF_LANES values between float16 and float32, with ties to even. Either side may be at any address.

cdef extern from "simd/isa.h" nogil:
    enum: HALF_LANES
    const bint COMPUTES_HALF_EXP
    void widen(const char* halves, float* floats)
    void narrow(const float* floats, char* halves)
