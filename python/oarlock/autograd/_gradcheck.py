"""Checking a function's gradients against finite differences."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from oarlock import _C
from oarlock._C import Tensor
from oarlock._nests import as_list, tensors_in


class GradcheckError(AssertionError):
    """A gradient disagrees with finite differences."""


def _tensors_among(values: Sequence[Any], role: str) -> list[Tensor | None]:
    for i, value in enumerate(values):
        if not isinstance(value, Tensor) and tensors_in(value):
            raise TypeError(
                f"gradcheck: {role} {i} is a {type(value).__name__} of tensors, which would go "
                f"unchecked; make each tensor an {role} of its own"
            )
    return [value if isinstance(value, Tensor) else None for value in values]


def gradcheck(
    func: Callable[..., Any],
    inputs: Tensor | Sequence[Any],
    *,
    order: int = 1,
    eps: float = 1e-6,
    atol: float = 1e-6,
    rtol: float = 1e-5,
    raise_exception: bool = True,
) -> bool:
    """Compares the gradients of ``func(*inputs)``, up to ``order``, with finite differences.

    Every element of each input with ``stop_gradient=False`` is moved by ``eps``. Those inputs, and
    the outputs, must be float64 or complex128. Arguments that are not tensors are passed on.
    Returns True, or raises a GradcheckError that names the wrong derivative; with
    ``raise_exception=False`` it returns False instead.
    """
    arguments = as_list(inputs)

    def call(tensors: list[Tensor | None]) -> list[Tensor | None]:
        pairs = zip(tensors, arguments, strict=True)
        outputs = func(*(given if tensor is None else tensor for tensor, given in pairs))
        return _tensors_among(as_list(outputs), "output")

    failure = _C.gradcheck(call, _tensors_among(arguments, "input"), order, eps, atol, rtol)
    if failure and raise_exception:
        raise GradcheckError(f"gradcheck: {failure}")
    return not failure
