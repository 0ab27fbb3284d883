"""Functions of tensors, at the path where PyTorch has them."""

from oarlock._C import einsum, meshgrid, norm, unique_consecutive
from oarlock.compat import split
from oarlock.tensor._shapes import broadcast_shapes
from oarlock.tensor.manipulation import atleast_1d, atleast_2d, atleast_3d

__all__ = [
    "atleast_1d",
    "atleast_2d",
    "atleast_3d",
    "broadcast_shapes",
    "einsum",
    "meshgrid",
    "norm",
    "split",
    "unique_consecutive",
]
