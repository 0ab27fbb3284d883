"""The Jacobian and the Hessian of a function, and products with its Jacobian."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from oarlock import _C
from oarlock._C import Tensor
from oarlock._typing import Size
from oarlock.autograd import enable_grad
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


def _joined(tensors: list[Tensor], is_batched: bool) -> Tensor:
    """All elements in one vector, or in one for each sample."""
    kept = int(is_batched)
    rows = [x.reshape([*x.shape[:kept], math.prod(x.shape[kept:])]) for x in tensors]
    return _C.concat(rows, -1)


def _call_on_vector(
    caller: str, func: Callable[..., Any], xs: Tensor | Sequence[Tensor], is_batched: bool
) -> tuple[Tensor, Tensor]:
    """The joined outputs, and the joined inputs from which they are computed."""
    inputs = tensor_list(xs, caller, "xs")
    if is_batched and any(x.ndim == 0 for x in inputs):
        raise ValueError(f"{caller}: with is_batched, each input needs an axis of samples")
    with enable_grad():
        vector = _joined(inputs, is_batched)
        if vector.stop_gradient:
            vector = vector.detach().requires_grad_()
        parts = vector.split([math.prod(x.shape[int(is_batched) :]) for x in inputs], -1)
        outputs = func(
            *(p.reshape(x.shape).astype(x.dtype) for p, x in zip(parts, inputs, strict=True))
        )
        return _joined(tensor_list(outputs, caller, "the outputs of func"), is_batched), vector


class Jacobian:
    """The derivatives of ``func(*xs)`` by ``xs``, computed as far as subscripts ask for them.

    It has a row for each element of the outputs and a column for each of the inputs. With
    ``is_batched``, their first axis counts independent samples, and comes first here too.
    """

    def __init__(
        self, func: Callable[..., Any], xs: Tensor | Sequence[Tensor], is_batched: bool = False
    ) -> None:
        self._rows = _C.Jacobian(*_call_on_vector("Jacobian", func, xs, is_batched), is_batched)

    @property
    def shape(self) -> Size:
        """The samples if there are any, the rows, and the columns."""
        return Size(self._rows.shape)

    def __getitem__(self, indexes: Any) -> Tensor:
        return self._rows.get(indexes)


class Hessian(Jacobian):
    """The second derivatives of ``func(*xs)``, which is one number, or one for each sample."""

    def __init__(
        self, func: Callable[..., Any], xs: Tensor | Sequence[Tensor], is_batched: bool = False
    ) -> None:
        values, vector = _call_on_vector("Hessian", func, xs, is_batched)
        if values.shape[-1] != 1:
            raise RuntimeError(f"Hessian: func must give one number, not {values.shape[-1]}")
        with enable_grad():
            ((self._rows,),) = _C.hessian(values.squeeze(-1), [vector], is_batched)
