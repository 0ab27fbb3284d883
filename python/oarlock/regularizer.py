"""Penalties on the size of parameters."""

from typing import ClassVar

from oarlock._C import Tensor
from oarlock._overrides import Overridable

__all__ = ["L1Decay", "L2Decay"]


class WeightDecayRegularizer(Overridable):
    """The base of ``L1Decay`` and ``L2Decay``. A subclass defines ``__call__``.

    Give one to an optimizer as ``weight_decay``, or to a ``ParamAttr`` as ``regularizer``, which
    takes precedence.
    """

    _hooks = ("__call__",)
    _order: ClassVar[int | None] = None

    def __init__(self, coeff: float = 0.0) -> None:
        self._coeff = float(coeff)

    def __call__(self, param: Tensor, grad: Tensor, block: None = None) -> Tensor:
        """What is to be added to the gradient."""
        if self._order is None:
            raise NotImplementedError(f"{type(self).__name__} must define __call__")
        return (param.sign() if self._order == 1 else param) * self._coeff

    def __str__(self) -> str:
        return f"{type(self).__name__}, coeff={self._coeff:f}"


class L1Decay(WeightDecayRegularizer):
    """Adds ``coeff`` times the sign of a parameter to its gradient."""

    _order = 1


class L2Decay(WeightDecayRegularizer):
    """Adds ``coeff`` times a parameter to its gradient."""

    _order = 2
