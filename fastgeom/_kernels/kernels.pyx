# The source of the kernel modules. setup.py translates it once, and compiles it for each instruction set.
#
# The kernels themselves are inline functions in .pxd files. Unlike included text, each of those has a namespace of its
# own, so it must cimport all that it uses. Write `from a.b cimport name`: with `from a cimport b`, Cython does not
# see that a change to b calls for a rebuild.

from cpython.pycapsule cimport PyCapsule_New

from fastgeom._kernels.arrays.half cimport map_halves
from fastgeom._kernels.arrays.transpose cimport end_streams, regroup_planes, stream, stream_planes, transpose_block
from fastgeom._kernels.clouds.cells cimport pack_cells
from fastgeom._kernels.clouds.farthest cimport add_sample
from fastgeom._kernels.clouds.neighbours cimport walk_through_ball, walk_to_nearest
from fastgeom._kernels.features.pooling cimport pool_bins
from fastgeom._kernels.features.sampling cimport sample_tile
from fastgeom._kernels.fitting.directions cimport side_directions
from fastgeom._kernels.overlap.by_geometry cimport (
    fill_leaves, matrix_scratch_bytes, overlap_gradients, overlap_matrix, overlap_pairs, shape_contents,
    suppress_ranked,
)
from fastgeom._kernels.overlap.tree cimport search_tree
from fastgeom._kernels.points.preparing cimport prepare_boxes, widen_points
from fastgeom._kernels.points.search cimport start_search, test_next_boxes
from fastgeom._kernels.polygons.crossings cimport cross_polygon
from fastgeom._kernels.shapes.validation cimport first_invalid
from fastgeom._kernels.simd.vector cimport LANES
from fastgeom._kernels.table cimport Kernels


cdef Kernels kernels

kernels.shapes.first_invalid = first_invalid

kernels.overlap.matrix_scratch_bytes = matrix_scratch_bytes
kernels.overlap.matrix = overlap_matrix
kernels.overlap.pairs = overlap_pairs
kernels.overlap.gradients = overlap_gradients
kernels.overlap.suppress_ranked = suppress_ranked
kernels.overlap.contents = shape_contents
kernels.overlap.fill_leaves = fill_leaves
kernels.overlap.search_tree = search_tree

kernels.points.prepare_boxes = prepare_boxes
kernels.points.widen_points = widen_points
kernels.points.start_search = start_search
kernels.points.test_next_boxes = test_next_boxes

kernels.polygons.cross = cross_polygon

kernels.clouds.pack_cells = pack_cells
kernels.clouds.add_sample = add_sample
kernels.clouds.walk_to_nearest = walk_to_nearest
kernels.clouds.walk_through_ball = walk_through_ball

kernels.features.pool_bins = pool_bins
kernels.features.sample_tile = sample_tile

kernels.fitting.side_directions = side_directions

kernels.arrays.transpose_block = transpose_block
kernels.arrays.regroup_planes = regroup_planes
kernels.arrays.stream_planes = stream_planes
kernels.arrays.stream = stream
kernels.arrays.end_streams = end_streams
kernels.arrays.map_halves = map_halves

table = PyCapsule_New(&kernels, NULL, NULL)
lanes = LANES
