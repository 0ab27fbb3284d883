"""The layers, by family."""

from oarlock.nn.layer.layers import Layer
