from libc.stdint cimport int32_t


cdef extern from "simd.h" nogil:
    enum: LANES

    cdef cppclass vec:
        vec operator+(vec)
        vec operator-(vec)
        vec operator*(vec)
        vec operator/(vec)
        vec operator&(vec)
        vec operator|(vec)
        vec operator^(vec)
        vec operator-()

    T read_at[T](const char* address)

    vec splat(double value)
    vec load(const double* values)
    vec gather[T](const char** rows, Py_ssize_t offset)
    void gather_two(const char** rows, Py_ssize_t offset, vec& first, vec& second)
    void store(double* out, vec a)
    void store(float* out, vec a)
    void store(int32_t* out, vec a)  # truncates

    vec root(vec a)
    vec magnitude(vec a)
    vec sign_bit(vec a)  # x ^ sign_bit(a) negates x where a is negative
    vec minimum(vec a, vec b)  # b where a is NaN
    vec maximum(vec a, vec b)  # b where a is NaN
    vec clamp(vec a, vec low, vec high)  # low where a is NaN
    vec mul_add(vec a, vec b, vec c)  # c + a * b, fused where the instruction set can
    vec neg_mul_add(vec a, vec b, vec c)  # c - a * b

    vec below(vec a, vec b)
    vec at_most(vec a, vec b)
    vec unless(vec mask, vec a)  # 0 where the mask is set
    vec choose(vec mask, vec if_set, vec otherwise)
    unsigned lane_bits(vec mask)
    int lowest_bit(unsigned bits)
