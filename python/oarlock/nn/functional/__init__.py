"""The computations of layers, as functions that hold no state."""

import typing as _typing

from oarlock._C.api.nn.functional import *
from oarlock.nn.functional import input, loss, sdpa
from oarlock.nn.functional.activation import celu, prelu
from oarlock.nn.functional.common import (
    dropout2d,
    dropout3d,
    fold,
    interpolate,
    pad,
    unfold,
    upsample,
    zeropad2d,
)
from oarlock.nn.functional.conv import (
    conv1d,
    conv1d_transpose,
    conv2d,
    conv2d_transpose,
    conv3d,
    conv3d_transpose,
)
from oarlock.nn.functional.norm import batch_norm, group_norm, instance_norm
from oarlock.nn.functional.pooling import (
    adaptive_avg_pool1d,
    adaptive_avg_pool2d,
    adaptive_avg_pool3d,
    adaptive_max_pool1d,
    adaptive_max_pool2d,
    adaptive_max_pool3d,
    avg_pool1d,
    avg_pool2d,
    avg_pool3d,
    max_pool1d,
    max_pool2d,
    max_pool3d,
)
from oarlock.nn.functional.vision import pixel_shuffle, pixel_unshuffle

if not _typing.TYPE_CHECKING:  # A type checker would read a computed list as empty.
    __all__ = sorted(name for name, value in globals().items() if callable(value))
