"""The computations of layers, as functions that hold no state."""

from oarlock._C import gelu, leaky_relu, one_hot, relu, sigmoid, silu, tanh
from oarlock.nn.functional._embedding import embedding

__all__ = [
    "embedding",
    "gelu",
    "leaky_relu",
    "one_hot",
    "relu",
    "sigmoid",
    "silu",
    "tanh",
]
