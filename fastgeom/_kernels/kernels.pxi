# Every kernel, and the table through which the drivers call them.

from cpython.pycapsule cimport PyCapsule_New

from fastgeom._kernels.simd cimport *
from fastgeom._kernels.table cimport *

include "rows.pxi"
include "measure.pxi"
include "rectangle.pxi"
include "prism.pxi"
include "hull.pxi"
include "untangle.pxi"
include "quadrilateral.pxi"
include "shape.pxi"
include "overlap.pxi"
include "tree.pxi"
include "points.pxi"
include "move.pxi"
include "half.pxi"

cdef Table functions
functions.first_invalid = first_invalid
functions.overlap_matrix = overlap_matrix
functions.overlap_pairs = overlap_pairs
functions.fill_leaves = fill_leaves
functions.search_tree = search_tree
functions.locate_points = locate_points
functions.sieve_points = sieve_points
functions.move_block = move_block
functions.regroup_planes = regroup_planes
functions.stream = stream
functions.end_streams = end_streams
functions.map_halves = map_halves

table = PyCapsule_New(&functions, NULL, NULL)
