# The entry points of one instruction set's kernels. Each topic declares its own in its table.pxd.

from fastgeom._kernels.arrays.table cimport ArrayKernels
from fastgeom._kernels.clouds.table cimport CloudKernels
from fastgeom._kernels.features.table cimport FeatureKernels
from fastgeom._kernels.fitting.table cimport FittingKernels
from fastgeom._kernels.overlap.table cimport OverlapKernels
from fastgeom._kernels.points.table cimport PointKernels
from fastgeom._kernels.polygons.table cimport PolygonKernels
from fastgeom._kernels.shapes.table cimport ShapeKernels


cdef struct Kernels:
    ShapeKernels shapes
    OverlapKernels overlap
    PointKernels points
    PolygonKernels polygons
    CloudKernels clouds
    FeatureKernels features
    FittingKernels fitting
    ArrayKernels arrays
