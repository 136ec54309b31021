"""Conversion between box formats."""

from torch import Tensor

from fastgeom._conversion.steps import formats_of
from fastgeom.torch._ops.box_convert import BOX_CONVERT
from fastgeom.torch._tensors import check_tensor


def box_convert(boxes: Tensor, in_fmt: str, out_fmt: str) -> Tensor:
    """Convert boxes from one format to another, with gradients.

    Parameters
    ----------
    boxes : Tensor, shape (..., columns)
        A non-finite row is an error, as are eight corners that do not form a cuboid. On a GPU they give a row of NaN.
    in_fmt, out_fmt : str
        Names from the table in :doc:`formats`.

    Returns
    -------
    Tensor, shape (..., columns)
        A new tensor: float32 for floats of up to 32 bits, and otherwise float64.

    See Also
    --------
    fastgeom.box_convert : The NumPy version.

    Examples
    --------
    >>> import torch, fastgeom.torch
    >>> fastgeom.torch.box_convert(torch.tensor([[2.0, 1, 4, 2, 0]]), "rotated", "quadri")
    tensor([[0., 0., 4., 0., 4., 2., 0., 2.]])
    """
    formats_of(in_fmt, out_fmt)
    check_tensor("boxes", boxes)
    result: Tensor = BOX_CONVERT(boxes, in_fmt, out_fmt)
    return result
