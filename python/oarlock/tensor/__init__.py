"""The functions of tensors, by family. ``oarlock`` exports them too."""

from oarlock._functions import *  # noqa: F403
from oarlock.tensor import _methods
from oarlock.tensor.attribute import is_complex, is_floating_point, is_integer
from oarlock.tensor.creation import assign, create_parameter, meshgrid, to_tensor
from oarlock.tensor.einsum import einsum
from oarlock.tensor.linalg import norm, t_
from oarlock.tensor.logic import is_tensor
from oarlock.tensor.manipulation import (
    flatten_,
    reshape_,
    rot90,
    squeeze_,
    tolist,
    unique,
    unique_consecutive,
    unsqueeze_,
    view,
)
from oarlock.tensor.math import add_n, increment
from oarlock.tensor.search import kthvalue, nonzero, topk, where
