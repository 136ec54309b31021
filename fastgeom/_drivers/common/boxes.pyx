"""Checked rows together with their layout. The class is compiled, as Python's would slow a small call."""

cimport cython
from cpython.pyport cimport PY_SSIZE_T_MAX

from fastgeom._drivers.common.validation cimport first_invalid, is_plain_floats
from fastgeom._kernels.shapes.table cimport POLYGON, format_of

import numpy as np

cnp.import_array()


@cython.final
@cython.no_gc
cdef class Boxes:
    """Aligned float32 or float64 rows, each contiguous, with any leading axes; and the BoxSpec that they follow.

    The rows of polygons are headers. They point into the memory of their `source`.
    """

    def __init__(self, cnp.ndarray rows not None, spec, source=None):
        self.rows, self.spec, self.source, self.format = rows, spec, source, format_of(spec[1])
        if self.format.geometry == POLYGON and source is None:
            raise ValueError("the rows of polygons need their source")
        if not has_columns(rows, self.format):
            raise ValueError(f"this layout has {self.format.columns} columns")

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, key):
        # `take` is several times as fast as an index, but would first copy a whole array that is not contiguous.
        if type(key) is np.ndarray and key.dtype.kind == "i" and cnp.PyArray_IS_C_CONTIGUOUS(self.rows):
            return self.with_rows(self.rows.take(key, 0))
        return self.with_rows(self.rows[key])

    def with_rows(self, rows):
        return Boxes(rows, self.spec, self.source)

    @property
    def numbers(self):
        """The user's numbers, whose dtype decides a result's."""
        return self.rows if self.source is None else self.source.points

    @property
    def pair_cost(self):
        return self.spec[0].pair_cost if self.source is None else self.source.pair_cost

    def __reduce__(self):
        return Boxes, (self.rows, self.spec)


cdef inline bint has_columns(cnp.ndarray rows, RowFormat format) noexcept:
    return rows.ndim > 0 and rows.shape[rows.ndim - 1] == format.columns


cpdef Boxes clean_boxes(value, spec, Py_ssize_t max_rows=PY_SSIZE_T_MAX):
    """Return None unless it is an array of valid rows that the kernels can read as it is."""
    if not is_plain_floats(value):
        return None
    cdef cnp.ndarray rows = <cnp.ndarray>value
    cdef RowFormat format = format_of(spec[1])
    if format.geometry == POLYGON:
        return None
    if not has_columns(rows, format) or rows.ndim > 1 and rows.shape[rows.ndim - 2] > max_rows:
        return None
    if first_invalid(rows) >= 0:
        return None
    cdef Boxes boxes = Boxes.__new__(Boxes)
    boxes.rows, boxes.spec, boxes.format = rows, spec, format
    return boxes
