"""The computations of layers, as functions that hold no state."""

from oarlock._C import (
    cross_entropy,
    dropout,
    layer_norm,
    leaky_relu,
    linear,
    log_softmax,
    mse_loss,
    one_hot,
    relu,
    scaled_dot_product_attention,
    sigmoid,
    silu,
    softmax,
    tanh,
)
from oarlock.nn.functional._activation import gelu
from oarlock.nn.functional._batch_norm import batch_norm
from oarlock.nn.functional._conv import conv1d, conv2d
from oarlock.nn.functional._embedding import embedding
from oarlock.nn.functional._pooling import avg_pool2d, max_pool2d

__all__ = [
    "avg_pool2d",
    "batch_norm",
    "conv1d",
    "conv2d",
    "cross_entropy",
    "dropout",
    "embedding",
    "gelu",
    "layer_norm",
    "leaky_relu",
    "linear",
    "log_softmax",
    "max_pool2d",
    "mse_loss",
    "one_hot",
    "relu",
    "scaled_dot_product_attention",
    "sigmoid",
    "silu",
    "softmax",
    "tanh",
]
