"""Layers, and the pieces that they are made of."""

from oarlock._parameter import Parameter
from oarlock.nn import functional, initializer
from oarlock.nn._activation import GELU, ReLU, Sigmoid, Softmax, Tanh
from oarlock.nn._attention import MultiHeadAttention
from oarlock.nn._batch_norm import BatchNorm1D, BatchNorm2D
from oarlock.nn._clip import ClipGradByGlobalNorm, ClipGradByNorm, ClipGradByValue
from oarlock.nn._common import Dropout, Embedding, Flatten, Identity, LayerNorm, Linear
from oarlock.nn._containers import LayerDict, LayerList, ParameterList, Sequential
from oarlock.nn._conv import Conv1D, Conv2D
from oarlock.nn._layer import Layer
from oarlock.nn._loss import CrossEntropyLoss, MSELoss
from oarlock.nn._pooling import AvgPool2D, MaxPool2D
from oarlock.nn._rnn import GRU, LSTM, SimpleRNN
from oarlock.nn._rnn_cells import GRUCell, LSTMCell, RNNCellBase, SimpleRNNCell
from oarlock.nn._rnn_loops import RNN, BiRNN
from oarlock.nn._transformer import (
    Transformer,
    TransformerDecoder,
    TransformerDecoderLayer,
    TransformerEncoder,
    TransformerEncoderLayer,
)

__all__ = [
    "GELU",
    "GRU",
    "LSTM",
    "RNN",
    "AvgPool2D",
    "BatchNorm1D",
    "BatchNorm2D",
    "BiRNN",
    "ClipGradByGlobalNorm",
    "ClipGradByNorm",
    "ClipGradByValue",
    "Conv1D",
    "Conv2D",
    "CrossEntropyLoss",
    "Dropout",
    "Embedding",
    "Flatten",
    "GRUCell",
    "Identity",
    "LSTMCell",
    "Layer",
    "LayerDict",
    "LayerList",
    "LayerNorm",
    "Linear",
    "MSELoss",
    "MaxPool2D",
    "MultiHeadAttention",
    "Parameter",
    "ParameterList",
    "RNNCellBase",
    "ReLU",
    "Sequential",
    "Sigmoid",
    "SimpleRNN",
    "SimpleRNNCell",
    "Softmax",
    "Tanh",
    "Transformer",
    "TransformerDecoder",
    "TransformerDecoderLayer",
    "TransformerEncoder",
    "TransformerEncoderLayer",
    "functional",
    "initializer",
]
