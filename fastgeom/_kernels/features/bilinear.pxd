# The four taps of a bilinear sample. Every operator on feature maps uses these, on the CPU and in CUDA.
#
# The constants are cast, as a double among floats would be slow on a GPU.

from fastgeom._kernels.features.table cimport Real


cdef inline bint straddle(Real place, int size, bint clamps, int* pixels, Real* shares) noexcept nogil:
    """Find the pixel on either side of a place, and its share. Return False if the place is over a pixel off the map.

    Nearer than that, a place moves onto the border if `clamps`. Otherwise a pixel may be -1 or `size`.
    """
    if clamps:
        if not (place >= <Real>-1 and place <= <Real>size and size > 0):
            return False
        pixels[0] = min(<int>place, size - 1) if place > <Real>0 else 0
        pixels[1] = min(pixels[0] + 1, size - 1)
        shares[1] = place - <Real>pixels[0] if place > <Real>0 and pixels[1] > pixels[0] else <Real>0
    else:
        if not (place > <Real>-1 and place < <Real>size):
            return False
        pixels[0] = <int>place - <int>(place < <Real>0)
        pixels[1] = pixels[0] + 1
        shares[1] = place - <Real>pixels[0]
    shares[0] = <Real>1 - shares[1]
    return True


cdef inline bint find_taps(
    Real y, Real x, int height, int width, bint clamps, Py_ssize_t* pixels, Real* weights, Real* by_y, Real* by_x
) noexcept nogil:
    """Find four pixels, their weights, and the weights' derivatives. Return False if the sample is 0.

    A pixel off the map is -1, and must be skipped. A weight of 0 would not do, as another pixel may be infinite.
    """
    cdef int rows[2]
    cdef int columns[2]
    cdef Real down[2]
    cdef Real across[2]
    if not (straddle(y, height, clamps, rows, down) and straddle(x, width, clamps, columns, across)):
        return False
    cdef Real slope_y = <Real>(not clamps or y >= <Real>0), slope_x = <Real>(not clamps or x >= <Real>0)
    cdef int i, j
    for i in range(2):
        for j in range(2):
            pixels[2 * i + j] = <Py_ssize_t>rows[i] * width + columns[j]
            if not clamps and (<unsigned>rows[i] >= <unsigned>height or <unsigned>columns[j] >= <unsigned>width):
                pixels[2 * i + j] = -1
            weights[2 * i + j] = down[i] * across[j]
            by_y[2 * i + j] = (slope_y if i else -slope_y) * across[j]
            by_x[2 * i + j] = (slope_x if j else -slope_x) * down[i]
    return True
