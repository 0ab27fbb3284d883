"""Layers, and the pieces that they are made of."""

from oarlock._parameter import Parameter
from oarlock.nn import functional, initializer
from oarlock.nn._activation import GELU, ReLU, Sigmoid, Softmax, Tanh
from oarlock.nn._batch_norm import BatchNorm1D, BatchNorm2D
from oarlock.nn._clip import ClipGradByGlobalNorm, ClipGradByNorm, ClipGradByValue
from oarlock.nn._common import Dropout, Embedding, Flatten, Identity, LayerNorm, Linear
from oarlock.nn._containers import LayerList, Sequential
from oarlock.nn._conv import Conv1D, Conv2D
from oarlock.nn._layer import Layer
from oarlock.nn._loss import CrossEntropyLoss, MSELoss
from oarlock.nn._pooling import AvgPool2D, MaxPool2D
from oarlock.nn._rnn import LSTM

__all__ = [
    "GELU",
    "LSTM",
    "AvgPool2D",
    "BatchNorm1D",
    "BatchNorm2D",
    "ClipGradByGlobalNorm",
    "ClipGradByNorm",
    "ClipGradByValue",
    "Conv1D",
    "Conv2D",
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
    "MaxPool2D",
    "Parameter",
    "ReLU",
    "Sequential",
    "Sigmoid",
    "Softmax",
    "Tanh",
    "functional",
    "initializer",
]
