"""Derivatives of functions over nests."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from oarlock import _C
from oarlock._C import Tensor
from oarlock._nests import tensors_in, with_tensors
from oarlock.autograd import is_grad_enabled, set_grad_enabled
from oarlock.func._trees import (
    Function,
    chunk_length,
    matching_tensors,
    named_after,
    randomness_named,
    tensors_of,
    with_leaves,
)

ArgNums = int | Sequence[int]


class _Call:
    """One call of a function, as a function of the tensors in some of its arguments."""

    def __init__(
        self, op: str, func: Function, argnums: ArgNums, has_aux: bool, args: Any, kwargs: Any
    ) -> None:
        self._op, self._func, self._has_aux = op, func, has_aux
        self._args, self._kwargs = args, kwargs
        numbers: Any = argnums if isinstance(argnums, list | tuple) else [argnums]
        for number in numbers:
            if not isinstance(number, int):
                raise TypeError(f"{op}: argnums holds integers, not {number!r}")
            if not -len(args) <= number < len(args):
                raise ValueError(
                    f"{op}: argnums has {number}, for {len(args)} positional arguments"
                )
        self._positions = [number % len(args) for number in numbers]
        if len(set(self._positions)) < len(numbers):
            raise ValueError(f"{op}: argnums={argnums} names an argument twice")
        self._is_single = isinstance(argnums, int)
        self._chosen = tuple(args[i] for i in self._positions)
        self.inputs = tensors_of(self._chosen, op, "the arguments that are differentiated")
        self.output: Any = None
        self.aux: Any = None
        self.output_count = 0

    def outputs(self, tensors: Sequence[Tensor]) -> list[Tensor]:
        """Runs the function."""
        args = list(self._args)
        for i, value in zip(self._positions, with_leaves(self._chosen, tensors), strict=True):
            args[i] = value
        self.output = self._func(*args, **self._kwargs)
        if self._has_aux:
            if not isinstance(self.output, tuple | list) or len(self.output) != 2:
                raise ValueError(f"{self._op}: with has_aux, the function returns (output, aux)")
            self.output, self.aux = self.output
        found = tensors_of(self.output, self._op, "the function's output")
        self.output_count = len(found)
        return found

    def outputs_and_aux(self, tensors: Sequence[Tensor]) -> list[Tensor]:
        """For backward, which must cut the history of ``aux`` too."""
        return self.outputs(tensors) + tensors_in(self.aux)

    def take(self, outputs_and_aux: list[Tensor]) -> None:
        """Puts those tensors in place of the function's own."""
        self.output = with_leaves(self.output, outputs_and_aux)
        self.aux = with_tensors(self.aux, outputs_and_aux[self.output_count :])

    def like_inputs(self, tensors: list[Tensor]) -> Any:
        """One nest, or a tuple of them if ``argnums`` is one."""
        nests = with_leaves(self._chosen, tensors)
        return nests[0] if self._is_single else nests

    def jacobians(self, blocks: list[list[Tensor]]) -> Any:
        """The structure of the output, with that of the inputs in place of each leaf."""
        nest = with_leaves(self.output, map(self.like_inputs, blocks))
        return (nest, self.aux) if self._has_aux else nest


def grad_and_value(func: Function, argnums: ArgNums = 0, has_aux: bool = False) -> Function:
    """As ``grad``, but gives ``(gradient, value)``, or ``(gradient, (value, aux))``."""

    @named_after(func, "grad")
    def both(*args: Any, **kwargs: Any) -> Any:
        call = _Call("grad", func, argnums, has_aux, args, kwargs)
        pullback = _C.Pullback(call.outputs_and_aux, call.inputs)
        if not isinstance(call.output, Tensor):
            kind = type(call.output).__name__
            raise TypeError(f"grad: the function must return a tensor, not a {kind}; see has_aux")
        gradient = call.like_inputs(pullback.gradients())
        call.take(pullback.outputs())
        return gradient, (call.output, call.aux) if has_aux else call.output

    return both


def grad(func: Function, argnums: ArgNums = 0, has_aux: bool = False) -> Function:
    """The gradient of a function that gives a real 0-d tensor, by the arguments at ``argnums``.

    With ``has_aux`` it returns ``(value, aux)``, and its gradient ``(gradient, aux)``.
    """
    both = grad_and_value(func, argnums, has_aux)

    @named_after(func, "grad")
    def gradient(*args: Any, **kwargs: Any) -> Any:
        found, value = both(*args, **kwargs)
        return (found, value[1]) if has_aux else found

    return gradient


def vjp(func: Function, *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """``func(*primals)``, and a function from cotangents of that to a tuple of the gradients.

    With ``has_aux``, the function's ``aux`` comes third.
    """
    call = _Call("vjp", func, tuple(range(len(primals))), has_aux, primals, {})
    pullback = _C.Pullback(call.outputs_and_aux, call.inputs)
    outputs = pullback.outputs()
    call.take(outputs)
    for_aux = [None] * (len(outputs) - call.output_count)

    def pull(cotangents: Any, retain_graph: bool = True, create_graph: bool | None = None) -> Any:
        given = matching_tensors(cotangents, call.output, "vjp", "the cotangents")
        with set_grad_enabled(is_grad_enabled() if create_graph is None else create_graph):
            return call.like_inputs(pullback.pull([*given, *for_aux]))

    return (call.output, pull, call.aux) if has_aux else (call.output, pull)


def jvp(
    func: Function, primals: Any, tangents: Any, *, strict: bool = False, has_aux: bool = False
) -> tuple[Any, ...]:
    """``func(*primals)`` and its derivative along ``tangents``, by forward mode.

    With ``strict``, an output that does not depend on ``primals`` is an error. With ``has_aux``,
    the function's ``aux`` comes third.
    """
    if not isinstance(primals, tuple | list):
        raise TypeError(f"jvp: primals is a tuple of arguments, not a {type(primals).__name__}")
    call = _Call("jvp", func, tuple(range(len(primals))), has_aux, primals, {})
    directions = matching_tensors(tangents, primals, "jvp", "the tangents")
    _, products = _C.push_forward(call.outputs, call.inputs, directions, strict)
    result = call.output, with_leaves(call.output, products)
    return (*result, call.aux) if has_aux else result


def jacrev(
    func: Function, argnums: ArgNums = 0, *, has_aux: bool = False, chunk_size: int | None = None
) -> Function:
    """The Jacobian by backward, which suits few outputs: the output's axes, then the input's.

    ``chunk_size`` limits how many rows are computed at once.
    """
    chunk = chunk_length(chunk_size, "jacrev")

    @named_after(func, "jacrev")
    def jacobian(*args: Any, **kwargs: Any) -> Any:
        call = _Call("jacrev", func, argnums, has_aux, args, kwargs)
        outputs, blocks = _C.jacrev(
            call.outputs_and_aux, call.inputs, chunk, lambda: call.output_count
        )
        call.take(outputs)
        return call.jacobians(blocks)

    return jacobian


def jacfwd(
    func: Function, argnums: ArgNums = 0, has_aux: bool = False, *, randomness: str = "error"
) -> Function:
    """The same Jacobian as ``jacrev``, by forward mode, which suits few inputs."""
    draws = randomness_named(randomness, "jacfwd")

    @named_after(func, "jacfwd")
    def jacobian(*args: Any, **kwargs: Any) -> Any:
        call = _Call("jacfwd", func, argnums, has_aux, args, kwargs)
        return call.jacobians(_C.jacfwd(call.outputs, call.inputs, draws)[1])

    return jacobian


def hessian(func: Function, argnums: ArgNums = 0) -> Function:
    """All second derivatives, by forward mode over backward."""
    return jacfwd(jacrev(func, argnums), argnums)


def laplacian(func: Function, argnums: int = 0, has_aux: bool = False) -> Function:
    """The exact Laplacian of each element of the output, by the one tensor at ``argnums``.

    One forward pass carries the value, its Jacobian and its Laplacian. Use ``vmap`` for many
    points. With ``has_aux``, it gives ``(laplacian, aux)``.
    """

    @named_after(func, "laplacian")
    def second_derivatives(*args: Any, **kwargs: Any) -> Any:
        call = _Call("laplacian", func, argnums, has_aux, args, kwargs)
        if len(call.inputs) != 1:
            raise ValueError(f"laplacian: needs one tensor to vary, not {len(call.inputs)}")
        _, found = _C.laplacian(call.outputs, call.inputs[0])
        nest = with_leaves(call.output, found)
        return (nest, call.aux) if has_aux else nest

    return second_derivatives
