"""The functions of tensors, by family. ``oarlock`` exports them too."""

from oarlock._C.api.tensor import *
from oarlock._callable_module import make_callable as _make_callable
from oarlock.tensor import _methods, compat_softmax, ops, random, search, stat
from oarlock.tensor._shapes import broadcast_shape, broadcast_shapes, check_shape
from oarlock.tensor.attribute import is_complex, is_floating_point, is_integer
from oarlock.tensor.creation import (
    as_tensor,
    asarray,
    assign,
    create_parameter,
    create_tensor,
    from_numpy,
    to_tensor,
)
from oarlock.tensor.einsum import einsum
from oarlock.tensor.linalg import histogramdd, t_, transpose_
from oarlock.tensor.logic import (
    equal_,
    greater_equal_,
    greater_than_,
    is_tensor,
    less_,
    less_equal_,
    less_than_,
    logical_and_,
    logical_not_,
    logical_or_,
    logical_xor_,
    not_equal_,
)
from oarlock.tensor.manipulation import (
    atleast_1d,
    atleast_2d,
    atleast_3d,
    cast_,
    flatten_,
    reshape_,
    squeeze_,
    tensordot,
    tolist,
    unsqueeze_,
    view,
)
from oarlock.tensor.math import cumprod_, cumsum_, increment
from oarlock.tensor.search import where_
from oarlock.tensor.to_string import set_printoptions

_make_callable(__name__, as_tensor)
