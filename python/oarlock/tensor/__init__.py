"""The functions of tensors, by family. ``oarlock`` exports them too."""

from oarlock._C.api.tensor import *
from oarlock.tensor import _methods, ops, random, search, stat
from oarlock.tensor.attribute import is_complex, is_floating_point, is_integer
from oarlock.tensor.creation import assign, create_parameter, to_tensor
from oarlock.tensor.einsum import einsum
from oarlock.tensor.linalg import t_
from oarlock.tensor.logic import is_tensor
from oarlock.tensor.manipulation import flatten_, reshape_, squeeze_, tolist, unsqueeze_, view
from oarlock.tensor.math import increment
