# A vector of LANES doubles. Every operation works lane by lane, unless its comment says otherwise.

from libc.stdint cimport int32_t


cdef extern from "simd/vector.h" nogil:
    enum: LANES
    const unsigned ALL_LANES  # `lane_bits` of a mask that is true everywhere

    cdef cppclass vec:
        vec operator+(vec)
        vec operator-(vec)
        vec operator*(vec)
        vec operator/(vec)
        vec operator^(vec)  # of the bits
        vec operator-()

    cdef cppclass mask:
        mask operator&(mask)

    vec splat(double value)  # the same value in every lane
    vec load(const double* values)
    vec gather[T](const char** rows, Py_ssize_t offset)  # one number from each of LANES rows
    void gather_pair(...)  # (rows, rows[0].field, first, second): a field of two doubles from each of LANES structs
    void store(double* out, vec a)
    void store(float* out, vec a)
    void store(int32_t* out, vec a)  # truncates
    double get_lane(vec a, int lane)
    void set_lane(vec& a, int lane, double value)
    void broadcast_lane(...)  # (out, source, lane): copy a struct of vectors, with one lane's value in every lane

    vec root(vec a)
    vec magnitude(vec a)
    vec sign_bit(vec a)  # x ^ sign_bit(a) negates x where a is negative
    vec minimum(vec a, vec b)  # b where a is NaN
    vec maximum(vec a, vec b)  # b where a is NaN
    vec clamp(vec a, vec low, vec high)  # low where a is NaN
    vec mul_add(vec a, vec b, vec c)  # c + a * b, fused where the instruction set can
    vec neg_mul_add(vec a, vec b, vec c)  # c - a * b

    vec min_lane(vec a)  # in every lane; none may be NaN
    vec max_lane(vec a)

    mask below(vec a, vec b)  # a < b
    mask at_most(vec a, vec b)  # a <= b
    mask equal(vec a, vec b)
    vec choose(mask condition, vec if_true, vec if_false)
    vec keep_where(mask condition, vec a)  # 0 where the condition is false
    unsigned lane_bits(mask condition)  # bit i is lane i
