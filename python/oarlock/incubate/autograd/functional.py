"""Products with the Jacobian of a function."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from oarlock import _C
from oarlock._C import Tensor
from oarlock.autograd.autograd import shaped_like, tensor_list


def _product(
    compute: Callable[..., tuple[list[Tensor], list[Tensor]]],
    func: Callable[..., Any],
    xs: Tensor | Sequence[Tensor],
    v: Tensor | Sequence[Tensor] | None,
) -> tuple[Any, list[Tensor]]:
    """The outputs, in the kind of container that ``func`` chose, and the products."""
    caller = compute.__name__
    vectors = [] if v is None else tensor_list(v, caller, "v")
    if v is not None and not vectors:
        raise RuntimeError(f"{caller}: v is empty; None stands for all ones")
    returned: Any = None

    def call(inputs: list[Tensor]) -> list[Tensor]:
        nonlocal returned
        returned = func(*inputs)
        return tensor_list(returned, caller, "the outputs of func")

    outputs, products = compute(call, tensor_list(xs, caller, "xs"), vectors)
    if _C.is_grad_enabled():
        return returned, products
    return outputs if isinstance(returned, list) else shaped_like(returned, outputs), products


def vjp(
    func: Callable[..., Any],
    xs: Tensor | Sequence[Tensor],
    v: Tensor | Sequence[Tensor] | None = None,
) -> tuple[Any, Any]:
    """``func(*xs)``, and the gradient of each of ``xs`` if that of each output is in ``v``.

    ``v`` defaults to all ones. Every input is differentiated, whatever its ``stop_gradient``.
    """
    outputs, products = _product(_C.vjp, func, xs, v)
    return outputs, shaped_like(xs, products)


def jvp(
    func: Callable[..., Any],
    xs: Tensor | Sequence[Tensor],
    v: Tensor | Sequence[Tensor] | None = None,
) -> tuple[Any, Any]:
    """``func(*xs)``, and the derivative of each output as ``xs`` move in the directions ``v``.

    ``v`` defaults to all ones. Every input is differentiated, whatever its ``stop_gradient``.
    """
    outputs, products = _product(_C.jvp, func, xs, v)
    return outputs, shaped_like(outputs, products)
