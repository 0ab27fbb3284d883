"""Clipping gradients in place, outside an optimizer."""

from __future__ import annotations

import math
from collections.abc import Iterable

from oarlock import _C
from oarlock._arguments import check_tensor
from oarlock._C import Tensor
from oarlock.autograd import no_grad


def _with_gradients(
    caller: str, parameters: Tensor | Iterable[Tensor]
) -> list[tuple[Tensor, Tensor]]:
    """Those that have a gradient, each with it as a dense tensor."""
    pairs = []
    for parameter in [parameters] if isinstance(parameters, Tensor) else parameters:
        check_tensor(caller, parameter, "parameters")
        if (gradient := parameter.grad) is not None:
            pairs.append(
                (parameter, gradient.to_dense() if gradient.is_selected_rows() else gradient)
            )
    return pairs


def _store(parameter: Tensor, clipped: Tensor) -> None:
    """In place, since the program may hold the gradient. A row-sparse one is replaced."""
    if (own := parameter.grad) is not None and not own.is_selected_rows():
        _C.copy_(own, clipped)
    else:
        parameter.grad = clipped


@no_grad()
def clip_grad_norm_(
    parameters: Tensor | Iterable[Tensor],
    max_norm: float,
    norm_type: float = 2.0,
    error_if_nonfinite: bool = False,
) -> Tensor:
    """Scales the gradients down, if their joint norm exceeds ``max_norm``. Returns that norm."""
    norm_type = float(norm_type)
    pairs = _with_gradients("clip_grad_norm_", parameters)
    if not pairs:
        return _C.zeros([])
    # Sixteen bits would overflow.
    dtype = "float64" if any(g.dtype == _C.to_dtype("float64") for _, g in pairs) else "float32"
    norms = _C.stack([g.astype(dtype).flatten().norm(norm_type) for _, g in pairs])
    total = norms.norm(norm_type)
    if error_if_nonfinite and not math.isfinite(total):
        raise RuntimeError(
            f"clip_grad_norm_: the {norm_type}-norm of the gradients is {float(total)}"
        )
    factor = (float(max_norm) / (total + 1e-6)).clip(max=1.0)
    for parameter, gradient in pairs:
        _store(parameter, (gradient.astype(dtype) * factor).astype(gradient.dtype))
    return total


@no_grad()
def clip_grad_value_(parameters: Tensor | Iterable[Tensor], clip_value: float) -> None:
    """Limits each element of the gradients to ``[-clip_value, clip_value]``."""
    for parameter, gradient in _with_gradients("clip_grad_value_", parameters):
        _store(parameter, gradient.clip(-float(clip_value), float(clip_value)))
