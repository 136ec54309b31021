# A batch of clouds, as the drivers read it.

cimport numpy as cnp

from fastgeom._drivers.common.arguments cimport holds_float32
from fastgeom._kernels.clouds.table cimport Cloud


cdef struct Frames:
    Cloud first
    Py_ssize_t count, stride


cdef inline Frames frames_of(cnp.ndarray points) noexcept:
    """From a float32 or float64 array of shape (frames, points, 3)."""
    cdef Cloud first = Cloud(
        cnp.PyArray_BYTES(points), points.shape[1], points.strides[1], points.strides[2], holds_float32(points)
    )
    return Frames(first, points.shape[0], points.strides[0])


cdef inline Cloud frame_at(const Frames* frames, Py_ssize_t frame) noexcept nogil:
    cdef Cloud cloud = frames.first
    cloud.data += frame * frames.stride
    return cloud
