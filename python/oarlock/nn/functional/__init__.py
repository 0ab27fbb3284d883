"""The computations of layers, as functions that hold no state."""

from oarlock._C import (
    gelu,
    leaky_relu,
    linear,
    one_hot,
    relu,
    sigmoid,
    silu,
    tanh,
)
from oarlock.nn.functional._batch_norm import batch_norm
from oarlock.nn.functional._conv import conv1d, conv2d
from oarlock.nn.functional._embedding import embedding
from oarlock.nn.functional._pooling import avg_pool2d, max_pool2d

__all__ = [
    "avg_pool2d",
    "batch_norm",
    "conv1d",
    "conv2d",
    "embedding",
    "gelu",
    "leaky_relu",
    "linear",
    "max_pool2d",
    "one_hot",
    "relu",
    "sigmoid",
    "silu",
    "tanh",
]
