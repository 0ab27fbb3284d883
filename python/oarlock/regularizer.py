"""Penalties on the size of parameters."""

__all__ = ["L2Decay"]


class L2Decay:
    """Adds ``coeff`` times a parameter to its gradient.

    Give it to an optimizer as ``weight_decay``, or to a ``ParamAttr`` as ``regularizer``, which
    takes precedence.
    """

    def __init__(self, coeff: float = 0.0) -> None:
        self._coeff = float(coeff)

    def __str__(self) -> str:
        return f"L2Decay, coeff={self._coeff:f}"
