"""Assertions and measurements that the tests share."""

import tracemalloc

import numpy as np


def assert_identical(result, expected, message=""):
    """The same shape, dtype and values. NumPy's own `strict` is newer than the oldest NumPy that fastgeom supports."""
    result, expected = np.asarray(result), np.asarray(expected)
    assert (result.shape, result.dtype) == (expected.shape, expected.dtype), message
    np.testing.assert_array_equal(result, expected, message)


def peak_memory(function, *arguments, **options):
    """The most bytes that Python and NumPy held at once during a call, beyond what they held before."""
    tracemalloc.start()
    try:
        function(*arguments, **options)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
