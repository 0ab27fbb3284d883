"""Paddle's fused layers."""

from oarlock.incubate.nn import functional
from oarlock.incubate.nn.layer.fused_dropout_add import FusedDropoutAdd
from oarlock.incubate.nn.layer.fused_linear import FusedLinear
