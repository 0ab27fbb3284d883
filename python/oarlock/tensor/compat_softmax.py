"""Softmax with PyTorch's parameters."""

from oarlock._C.api.tensor.compat_softmax import *
