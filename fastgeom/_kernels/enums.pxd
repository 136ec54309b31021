# The options that Python passes down to the kernels. Python imports these same enums.

# What the numbers in a row mean. `known_format`, in shapes/table.pxd, describes each.
cpdef enum Layout:
    ROTATED
    ROTATED_ANTICLOCKWISE
    QUADRI
    BOX_FROM_BOTTOM
    BOX_FROM_CENTER
    FOOTPRINT
    ROTATED_3D
    XYXY
    POLYGON_HEADER

cpdef enum Measure:
    IOU
    IOF
    IOS
    INTERSECTION
    GIOU

# Which label a detection takes.
cpdef enum MatchRule:
    BEST_OF_ALL  # PASCAL VOC's: if the best is taken, it gets none
    BEST_FREE  # COCO's: one that is not ignored comes first
    FIRST_FREE  # ICDAR's

# What a detection counts as.
cpdef enum Verdict:
    WRONG
    RIGHT
    UNCOUNTED

# How a bin of a RoI is pooled.
cpdef enum PoolMethod:
    MEAN  # of bilinear samples
    MAXIMUM
    PIXELS  # the maximum of whole pixels
    MEAN_BY_Y  # the mean's derivative, as the RoI moves
    MEAN_BY_X

cpdef enum HalfFunction:
    IS_NAN
    IS_INF
    LOOK_UP  # any function, from a table of all its results
    EXP  # from its table too, unless computing it is faster
    SQRT
    FLOOR
    RINT
    CEIL
    FMA
    EXACT_FMA
