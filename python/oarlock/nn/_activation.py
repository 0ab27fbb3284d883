"""Activation functions as layers."""

from __future__ import annotations

from oarlock._C import Tensor, gelu
from oarlock.nn import functional as F
from oarlock.nn._layer import Layer
from oarlock.nn.functional._activation import Approximation, is_tanh_approximation


class _Activation(Layer):
    def __init__(self, name: str | None = None) -> None:
        super().__init__()


class ReLU(_Activation):
    """``max(x, 0)``"""

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(x)


class Sigmoid(_Activation):
    """``1 / (1 + exp(-x))``"""

    def forward(self, x: Tensor) -> Tensor:
        return F.sigmoid(x)


class Tanh(_Activation):
    """The hyperbolic tangent."""

    def forward(self, x: Tensor) -> Tensor:
        return F.tanh(x)


class GELU(Layer):
    """``x`` times the Gaussian distribution function of ``x``, or the tanh approximation."""

    def __init__(self, approximate: Approximation = False, name: str | None = None) -> None:
        super().__init__()
        self._approximate = is_tanh_approximation(approximate)

    def forward(self, x: Tensor) -> Tensor:
        return gelu(x, self._approximate)

    def extra_repr(self) -> str:
        return f"approximate={self._approximate}"


class Softmax(Layer):
    """``exp(x)``, divided by its sum along ``axis``."""

    def __init__(self, axis: int = -1, name: str | None = None) -> None:
        super().__init__()
        self._axis = axis

    def forward(self, x: Tensor) -> Tensor:
        return F.softmax(x, self._axis)

    def extra_repr(self) -> str:
        return f"axis={self._axis}"
