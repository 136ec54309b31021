"""Transposes of any rank and dtype."""

import itertools
import math
from collections.abc import Iterable
from typing import Final

from fastgeom._drivers.arrays.transpose import run_plan, run_whole
from fastgeom._inputs.arrays import allocate, check_not_missing, check_out
from fastgeom._inputs.axes import as_movable, as_permutation, as_shape, permuted
from fastgeom._runtime.threads import team_for
from fastgeom._typing import Array, ArrayLike
from fastgeom.tiling._transpose import SMALL_BYTES, fused_axes, plan_groups

_SMALLEST_RANGE: Final = 2**18  # bytes
_SMALLEST_PLANNED: Final = 2 * _SMALLEST_RANGE  # the smallest size worth splitting over two threads
_BUFFER_BYTES: Final = 2**20  # tuned on the benchmarks: long runs in memory gain more than a faster cache would
_RANGES_PER_THREAD: Final = 8


def transpose(
    x: ArrayLike, axes: Iterable[int] | None = None, *, out: Array | None = None, threads: int | None = None
) -> Array:
    """Permute the axes of an array into new, C-contiguous memory.

    Parameters
    ----------
    x : array_like
        Of any rank and strides, and any dtype that holds no references. A view is read in place.
    axes : sequence of int, optional
        As in :func:`numpy.transpose`. By default they are reversed.
    out : ndarray, optional
        A C-contiguous array of the same dtype to fill.
    threads : int, optional
        Number of CPU threads. Defaults to OpenMP's current maximum.

    Returns
    -------
    ndarray
        Equal to ``np.transpose(x, axes)``, but C-contiguous.

    Examples
    --------
    >>> fastgeom.transpose([[1, 2, 3], [4, 5, 6]])
    array([[1, 4],
           [2, 5],
           [3, 6]])
    >>> fastgeom.transpose(np.empty((0, 4, 3)), (0, -1, 1)).shape
    (0, 3, 4)
    """
    array = as_movable(x)
    view = permuted("axes", array, axes)
    return _copy(array, view, view.shape, out, threads)


def confusion_transpose(
    x: ArrayLike,
    perm: Iterable[int],
    shape: Iterable[int],
    transpose_first: bool,
    *,
    out: Array | None = None,
    threads: int | None = None,
) -> Array:
    """Transpose and reshape in one pass, as CANN's ConfusionTransposeD does.

    Parameters
    ----------
    perm : sequence of int
        The permutation.
    shape : sequence of int
        The shape to reshape to. One -1 is inferred.
    transpose_first : bool
        Whether to permute and then reshape, or to reshape and then permute.
    x, out, threads
        As in :func:`transpose`.

    Returns
    -------
    ndarray
        A C-contiguous copy of ``x.transpose(perm).reshape(shape)``, or of ``x.reshape(shape).transpose(perm)``.

    Notes
    -----
    A second pass is needed only to reshape first, when ``x`` is not contiguous and the two shapes have no common
    refinement, as with (2, 3) and (3, 2).

    Examples
    --------
    >>> x = np.ones((2, 3, 4, 6))
    >>> fastgeom.confusion_transpose(x, (0, 2, 1, 3), (2, 4, 18), True).shape
    (2, 4, 18)
    >>> fastgeom.confusion_transpose(x, (0, 2, 1), (2, -1, 6), False).shape
    (2, 6, 12)
    """
    array = as_movable(x)
    lengths = as_shape(shape, array.size)
    check_not_missing("transpose_first", transpose_first)
    if transpose_first:
        return _copy(array, permuted("perm", array, perm), lengths, out, threads)
    axes = as_permutation("perm", perm, len(lengths))
    return _copy(array, _reshaped_view(array, lengths, axes), tuple(lengths[axis] for axis in axes), out, threads)


def _reshaped_view(x: Array, shape: tuple[int, ...], axes: tuple[int, ...]) -> Array:
    """Return the elements of ``x.reshape(shape).transpose(axes)`` in order. Splitting axes needs no copy."""
    old, new = ([math.prod(lengths[:end]) for end in range(len(lengths) + 1)] for lengths in (x.shape, shape))
    pieces = list(itertools.pairwise(sorted({*old, *new})))
    if x.flags.c_contiguous or any(stop % start for start, stop in pieces):
        return x.reshape(shape).transpose(axes)
    order = [i for axis in axes for i, (start, _) in enumerate(pieces) if new[axis] <= start < new[axis + 1]]
    return x.reshape([stop // start for start, stop in pieces]).transpose(order)


def _copy(x: Array, view: Array, shape: tuple[int, ...], out: Array | None, threads: int | None) -> Array:
    """Write the elements of a view of ``x``, in order, into an array of the given shape."""
    if out is None:
        out = allocate(shape, x.dtype, "np.transpose gives a view that needs none")
    else:
        check_out(out, shape, (x.dtype,), {"x": x}, any_address=True)
    if view.nbytes < _SMALLEST_PLANNED:
        team_for(threads, False)
        run_whole(view, out)
        return out
    team, strides = team_for(threads), view.strides
    in_output = fused_axes(view.shape, range(view.ndim), strides)
    # The order in memory stands for the input's. A broadcast axis goes outermost, as it has nothing to read.
    in_input = sorted(in_output, key=lambda group: -(abs(strides[group[-1]]) or math.inf))
    cores = team.size * max(min(_RANGES_PER_THREAD, view.nbytes // (team.size * _SMALLEST_RANGE)), 1)
    plan = plan_groups(view.shape, in_output, in_input, x.itemsize, cores, _BUFFER_BYTES)
    is_large = view.nbytes >= SMALL_BYTES  # a smaller result is better left in the cache
    run_plan(view, out, plan, [strides[group[-1]] for group in in_input], is_large, team)
    return out
