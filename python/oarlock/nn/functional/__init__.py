"""The computations of layers, as functions that hold no state."""

import typing as _typing

from oarlock._C.api.nn.functional import *
from oarlock.nn.functional import (
    common,
    conv,
    distance,
    extension,
    flash_attention,
    input,
    loss,
    norm,
    pooling,
    sdpa,
    vision,
)
from oarlock.nn.functional._experts import moe_permute, moe_unpermute
from oarlock.nn.functional._sparse_attention import sparse_attention
from oarlock.nn.functional.activation import celu
from oarlock.nn.functional.common import class_center_sample
from oarlock.nn.functional.flash_attention import (
    flash_attention_v3_varlen,
    flash_attn_qkvpacked,
    flash_attn_varlen_qkvpacked,
    flashmask_attention,
)
from oarlock.nn.functional.loss import (
    adaptive_log_softmax_with_loss,
    margin_cross_entropy,
    triplet_margin_with_distance_loss,
)

if not _typing.TYPE_CHECKING:  # A type checker would read a computed list as empty.
    __all__ = sorted(name for name, value in globals().items() if callable(value))
