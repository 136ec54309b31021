"""Assertions that the tests share."""

import numpy as np


def assert_identical(result, expected, message=""):
    """The same shape, dtype and values. NumPy's own `strict` is newer than the oldest NumPy that fastgeom supports."""
    result, expected = np.asarray(result), np.asarray(expected)
    assert (result.shape, result.dtype) == (expected.shape, expected.dtype), message
    np.testing.assert_array_equal(result, expected, message)
