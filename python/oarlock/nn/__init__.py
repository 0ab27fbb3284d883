"""Layers, and the pieces that they are made of."""

from oarlock._parameter import Parameter
from oarlock.nn import functional, initializer
from oarlock.nn._layer import Layer

__all__ = [
    "Layer",
    "Parameter",
    "functional",
    "initializer",
]
