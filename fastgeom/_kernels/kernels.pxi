# The source of a kernel module. setup.py builds one such module for each instruction set.
#
# The kernels themselves are inline functions in .pxd files. Unlike included text, each of those has a namespace of its
# own, so it must cimport all that it uses.

from cpython.pycapsule cimport PyCapsule_New

from fastgeom._kernels.arrays cimport half, transpose
from fastgeom._kernels.overlap cimport by_geometry, tree
from fastgeom._kernels.points cimport boxes, search
from fastgeom._kernels.shapes cimport validation
from fastgeom._kernels.table cimport Kernels


cdef Kernels kernels

kernels.shapes.first_invalid = validation.first_invalid

kernels.overlap.matrix_scratch_bytes = by_geometry.matrix_scratch_bytes
kernels.overlap.matrix = by_geometry.overlap_matrix
kernels.overlap.pairs = by_geometry.overlap_pairs
kernels.overlap.fill_leaves = by_geometry.fill_leaves
kernels.overlap.search_tree = tree.search_tree

kernels.points.prepare_boxes = boxes.prepare_boxes
kernels.points.start_search = search.start_search
kernels.points.test_next_boxes = search.test_next_boxes

kernels.arrays.transpose_block = transpose.transpose_block
kernels.arrays.regroup_planes = transpose.regroup_planes
kernels.arrays.stream = transpose.stream
kernels.arrays.end_streams = transpose.end_streams
kernels.arrays.map_halves = half.map_halves

table = PyCapsule_New(&kernels, NULL, NULL)
