"""Penalties on the size of parameters."""

from typing import ClassVar

__all__ = ["L1Decay", "L2Decay"]


class WeightDecayRegularizer:
    """The base of ``L1Decay`` and ``L2Decay``, which are the only two that optimizers take.

    Give one to an optimizer as ``weight_decay``, or to a ``ParamAttr`` as ``regularizer``, which
    takes precedence.
    """

    _order: ClassVar[int]

    def __init__(self, coeff: float = 0.0) -> None:
        self._coeff = float(coeff)

    def __str__(self) -> str:
        return f"{type(self).__name__}, coeff={self._coeff:f}"


class L1Decay(WeightDecayRegularizer):
    """Adds ``coeff`` times the sign of a parameter to its gradient."""

    _order = 1


class L2Decay(WeightDecayRegularizer):
    """Adds ``coeff`` times a parameter to its gradient."""

    _order = 2
