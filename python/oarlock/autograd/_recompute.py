"""Activation checkpointing."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

import oarlock
from oarlock import _C
from oarlock._C import Tensor
from oarlock.autograd._hooks import checked_callable
from oarlock.autograd._nests import split_nest

_Result = TypeVar("_Result")


def _parameters_of(function: Callable[..., Any]) -> list[Tensor]:
    owner = getattr(function, "__self__", function)
    if not isinstance(owner, oarlock.nn.Layer):
        return []
    return [parameter for parameter in owner.parameters() if not parameter.stop_gradient]


def recompute(
    function: Callable[..., _Result],
    /,
    *args: Any,
    preserve_rng_state: bool = True,
    use_reentrant: bool = True,
    **kwargs: Any,
) -> _Result:
    """``function(*args, **kwargs)``, keeping only the arguments; backward calls it again.

    With ``preserve_rng_state`` the second call repeats the random draws of the first. The graph is
    the same as without ``recompute``, so both values of ``use_reentrant`` give the same results.
    """
    checked_callable(function, "the function to recompute")
    if "offload_indices" in kwargs:
        raise NotImplementedError("recompute: offload_indices is not supported")
    tensors, arguments = split_nest((args, kwargs))
    # The first call has the caller's own objects. `run` outlives it, so it must not keep them.
    first_call = [(args, kwargs)]
    results = []

    def run(inputs: list[Tensor]) -> None:
        if first_call:
            given, named = first_call.pop()
            results.append(function(*given, **named))
        else:
            given, named = arguments.fill(inputs)
            function(*given, **named)

    # As inputs, parameters are checked for changes in place, even those that no rule saves.
    _C.recompute(run, tensors + _parameters_of(function), bool(preserve_rng_state))
    return results.pop()
