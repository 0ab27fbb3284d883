"""Layers, and the pieces that they are made of."""

from oarlock._parameter import Parameter
from oarlock.nn import functional, initializer
from oarlock.nn._activation import GELU, ReLU, Sigmoid, Softmax, Tanh
from oarlock.nn._adaptive_pooling import (
    AdaptiveAvgPool1D,
    AdaptiveAvgPool2D,
    AdaptiveAvgPool3D,
    AdaptiveMaxPool1D,
    AdaptiveMaxPool2D,
    AdaptiveMaxPool3D,
)
from oarlock.nn._attention import MultiHeadAttention
from oarlock.nn._batch_norm import BatchNorm1D, BatchNorm2D
from oarlock.nn._clip import ClipGradByGlobalNorm, ClipGradByNorm, ClipGradByValue
from oarlock.nn._common import Dropout, Embedding, Flatten, Identity, LayerNorm, Linear
from oarlock.nn._containers import LayerDict, LayerList, ParameterList, Sequential
from oarlock.nn._conv import (
    Conv1D,
    Conv1DTranspose,
    Conv2D,
    Conv2DTranspose,
    Conv3D,
    Conv3DTranspose,
)
from oarlock.nn._layer import Layer
from oarlock.nn._loss import CrossEntropyLoss, MSELoss
from oarlock.nn._padding import Pad1D, Pad2D, Pad3D, ZeroPad1D, ZeroPad2D, ZeroPad3D
from oarlock.nn._pooling import AvgPool1D, AvgPool2D, AvgPool3D, MaxPool1D, MaxPool2D, MaxPool3D
from oarlock.nn._resampling import (
    Fold,
    PixelShuffle,
    PixelUnshuffle,
    Unfold,
    Upsample,
    UpsamplingBilinear2D,
    UpsamplingNearest2D,
)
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
    "AdaptiveAvgPool1D",
    "AdaptiveAvgPool2D",
    "AdaptiveAvgPool3D",
    "AdaptiveMaxPool1D",
    "AdaptiveMaxPool2D",
    "AdaptiveMaxPool3D",
    "AvgPool1D",
    "AvgPool2D",
    "AvgPool3D",
    "BatchNorm1D",
    "BatchNorm2D",
    "BiRNN",
    "ClipGradByGlobalNorm",
    "ClipGradByNorm",
    "ClipGradByValue",
    "Conv1D",
    "Conv1DTranspose",
    "Conv2D",
    "Conv2DTranspose",
    "Conv3D",
    "Conv3DTranspose",
    "CrossEntropyLoss",
    "Dropout",
    "Embedding",
    "Flatten",
    "Fold",
    "GRUCell",
    "Identity",
    "LSTMCell",
    "Layer",
    "LayerDict",
    "LayerList",
    "LayerNorm",
    "Linear",
    "MSELoss",
    "MaxPool1D",
    "MaxPool2D",
    "MaxPool3D",
    "MultiHeadAttention",
    "Pad1D",
    "Pad2D",
    "Pad3D",
    "Parameter",
    "ParameterList",
    "PixelShuffle",
    "PixelUnshuffle",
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
    "Unfold",
    "Upsample",
    "UpsamplingBilinear2D",
    "UpsamplingNearest2D",
    "ZeroPad1D",
    "ZeroPad2D",
    "ZeroPad3D",
    "functional",
    "initializer",
]
