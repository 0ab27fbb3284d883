"""Layers, and the pieces that they are made of."""

from oarlock._parameter import Parameter
from oarlock.nn import functional, initializer
from oarlock.nn._activation import GELU, ReLU, Sigmoid, Softmax, Tanh
from oarlock.nn._common import Dropout, Embedding, Flatten, Identity, LayerNorm, Linear
from oarlock.nn._containers import LayerList, Sequential
from oarlock.nn._layer import Layer
from oarlock.nn._loss import CrossEntropyLoss, MSELoss
from oarlock.nn._rnn import LSTM

__all__ = [
    "GELU",
    "LSTM",
    "CrossEntropyLoss",
    "Dropout",
    "Embedding",
    "Flatten",
    "Identity",
    "Layer",
    "LayerList",
    "LayerNorm",
    "Linear",
    "MSELoss",
    "Parameter",
    "ReLU",
    "Sequential",
    "Sigmoid",
    "Softmax",
    "Tanh",
    "functional",
    "initializer",
]
