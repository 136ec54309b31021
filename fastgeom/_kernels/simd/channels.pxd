# Sums over the channels of a pixel. channels.h describes them.

cdef extern from "simd/channels.h" nogil:
    # (pixels, step between channels, offsets of the taps, their weights, their count, values, channels)
    void gather_taps(...)  # add the weighted pixels to the values
    void scatter_taps(...)  # add the weighted values to the pixels
    T dot_channels[T](const T* pixel, Py_ssize_t step, const T* values, Py_ssize_t channels)
