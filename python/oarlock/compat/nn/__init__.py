"""Layers with PyTorch's parameters and layouts."""

from oarlock.compat.nn import functional
from oarlock.compat.nn._layers import AvgPool1D, AvgPool2D, AvgPool3D, Linear, Softmax, Unfold
from oarlock.compat.nn.transformer import MultiheadAttention

AvgPool1d = AvgPool1D
AvgPool2d = AvgPool2D
AvgPool3d = AvgPool3D

__all__ = [
    "AvgPool1D",
    "AvgPool1d",
    "AvgPool2D",
    "AvgPool2d",
    "AvgPool3D",
    "AvgPool3d",
    "Linear",
    "MultiheadAttention",
    "Softmax",
    "Unfold",
    "functional",
]
