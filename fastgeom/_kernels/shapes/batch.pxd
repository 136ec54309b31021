# The area formulas take a batch of vectors, and finish each stage for all of them before the next stage starts.
# The processor can then work on several vectors at once, which one long chain of dependent steps would prevent.

cdef extern from "simd/vector.h":
    enum: BATCH  # vectors
    enum: GRADIENT_BATCH
