"""The base of the initializers, and the defaults of ``create_parameter``.

Their public home is ``nn.initializer``, which ``tensor.creation`` cannot import.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from oarlock import _C
from oarlock._arguments import keyword_alias
from oarlock._C import Tensor
from oarlock._overrides import Overridable, fixed_option
from oarlock._typing import DTypeLike


def _fans(shape: Sequence[int]) -> tuple[int, int]:
    """Inputs per output, and outputs per input, of [in, out] or of [out, in, *window]."""
    if len(shape) < 2:
        return math.prod(shape), math.prod(shape)
    if len(shape) == 2:
        return shape[0], shape[1]
    window = math.prod(shape[2:])
    return shape[1] * window, shape[0] * window


def over_root_of_fan(value: float, fan: float) -> float:
    # Only an empty weight has no fan, and it draws nothing.
    return value / math.sqrt(fan) if fan else 0.0


class Initializer(Overridable):
    """Base of the initializers. Calling one on a tensor overwrites that tensor's values."""

    _hooks = ("__call__", "forward", "_check_block", "_compute_fans")
    _seed = fixed_option("seed", 0)

    def __call__(self, param: Tensor, block: None = None) -> None:
        self.forward(param, block)

    @keyword_alias("param", "var")  # Paddle's base class and its subclasses differ.
    def forward(self, var: Tensor, block: None = None) -> None:
        """Overwrites the values of ``var``. A subclass may replace this."""
        self._check_block(block)
        var.set_value(self._values_for(var))

    def _check_block(self, block: None) -> None:
        if block is not None:
            raise NotImplementedError("block belongs to static graphs and must be None")

    def _compute_fans(self, var: Tensor) -> tuple[int, int]:
        return _fans(var.shape)

    def _values_for(self, param: Tensor) -> Tensor:
        return self._values(param.shape, param.dtype)

    def _values(self, shape: Sequence[int], dtype: DTypeLike) -> Tensor:
        raise NotImplementedError(f"{type(self).__name__} does not define its values")


class Constant(Initializer):
    """Every element is ``value``."""

    def __init__(self, value: float = 0.0) -> None:
        self._value = value

    def _values(self, shape: Sequence[int], dtype: DTypeLike) -> Tensor:
        return _C.full(shape, self._value, dtype)


class VarianceScaling(Initializer):
    """Draws around zero, with a standard deviation that follows from the parameter's fans."""

    _uniform = False

    def _deviation(self, fan_in: float, fan_out: float) -> float:
        raise NotImplementedError

    def _draw(self, shape: Sequence[int], dtype: DTypeLike, fans: tuple[int, int]) -> Tensor:
        std = self._deviation(*fans)
        if not self._uniform:
            return _C.randn(shape, dtype) * std
        limit = math.sqrt(3) * std
        return _C.uniform(shape, dtype, -limit, limit)

    def _values(self, shape: Sequence[int], dtype: DTypeLike) -> Tensor:
        return self._draw(shape, dtype, _fans(shape))

    def _values_for(self, param: Tensor) -> Tensor:
        return self._draw(param.shape, param.dtype, self._compute_fans(param))


class _Xavier(VarianceScaling):
    def __init__(
        self,
        fan_in: float | None = None,
        fan_out: float | None = None,
        gain: float = 1.0,
        name: str | None = None,
    ) -> None:
        self._fan_in = fan_in
        self._fan_out = fan_out
        self._gain = gain

    def _deviation(self, fan_in: float, fan_out: float) -> float:
        fan_in = fan_in if self._fan_in is None else self._fan_in
        fan_out = fan_out if self._fan_out is None else self._fan_out
        return over_root_of_fan(self._gain, (fan_in + fan_out) / 2)


class XavierNormal(_Xavier):
    """Gaussian with standard deviation ``gain * sqrt(2 / (fan_in + fan_out))``.

    A fan that is not given is read from the parameter's shape.
    """


class XavierUniform(_Xavier):
    """Uniform within ``gain * sqrt(6 / (fan_in + fan_out))`` of zero.

    A fan that is not given is read from the parameter's shape.
    """

    _uniform = True
