"""Paddle's fused functions. They run on every device, in every floating dtype."""

from oarlock._C import swiglu as swiglu
from oarlock.incubate.nn.functional._dense import (
    fused_bias_act,
    fused_dropout_add,
    fused_linear,
    fused_linear_activation,
    fused_matmul_bias,
)
from oarlock.incubate.nn.functional._norms import (
    fused_layer_norm,
    fused_rms_norm,
    fused_rms_norm_ext,
)
from oarlock.incubate.nn.functional._rotary import fused_rotary_position_embedding
