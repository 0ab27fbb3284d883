"""Branches and loops on the values of tensors, in a form that ``jit.save`` can store."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from oarlock import _C
from oarlock._arguments import check_tensor, quote
from oarlock._C import Tensor
from oarlock._nests import as_list


def _checked_predicate(caller: str, pred: Any) -> Any:
    if isinstance(pred, Tensor) and pred.size != 1:
        raise ValueError(f"{caller}: the condition must have one element, not shape {pred.shape}")
    if pred is None or callable(pred):
        raise TypeError(f"{caller}: the condition must be a Tensor or a bool, not {quote(pred)}")
    return pred


def _check_callable(caller: str, **functions: Any) -> None:
    for name, function in functions.items():
        if not callable(function):
            raise TypeError(f"{caller}: {name} must be callable, not {type(function).__name__}")


def cond(
    pred: Tensor | bool,
    true_fn: Callable[[], Any] | None = None,
    false_fn: Callable[[], Any] | None = None,
    name: str | None = None,
    return_names: Sequence[str] | None = None,
) -> Any:
    """``true_fn()`` if ``pred`` holds, else ``false_fn()``. An absent function gives None.

    ``jit.save`` stores both branches, which must then return alike nests of tensors. ``name`` and
    ``return_names`` are only labels.
    """
    if_true, if_false = ((lambda: None) if fn is None else fn for fn in (true_fn, false_fn))
    _check_callable("cond", true_fn=if_true, false_fn=if_false)
    _checked_predicate("cond", pred)
    if isinstance(pred, Tensor) and (recorder := _C.recorder()) is not None:
        return recorder.cond(pred, if_true, if_false)
    return if_true() if pred else if_false()


def while_loop(
    cond: Callable[..., Tensor | bool],
    body: Callable[..., Any],
    loop_vars: Sequence[Any],
    is_test: bool = False,
    name: str | None = None,
) -> list[Any]:
    """Replaces ``loop_vars`` by ``body(*loop_vars)`` while ``cond(*loop_vars)``, and returns them.

    ``jit.save`` stores the loop itself, so the number of turns may depend on the input. ``is_test``
    is a hint that changes no result; ``no_grad`` is what saves memory.
    """
    _check_callable("while_loop", cond=cond, body=body)
    if not isinstance(loop_vars, (list, tuple)):
        raise TypeError(f"while_loop: loop_vars must be a list, not {type(loop_vars).__name__}")
    if not loop_vars:
        raise ValueError("while_loop: loop_vars is empty")

    def test(*variables: Any) -> Any:
        return _checked_predicate("while_loop", cond(*variables))

    def turn(*variables: Any) -> list[Any]:
        results = as_list(body(*variables))
        if len(results) != len(variables):
            raise ValueError(
                f"while_loop: body returned {len(results)} values for {len(variables)} loop_vars"
            )
        return results

    variables = list(loop_vars)
    if (recorder := _C.recorder()) is not None:
        return recorder.while_loop(test, turn, variables, written=(cond, body))
    while test(*variables):
        variables = turn(*variables)
    return variables


def case(
    pred_fn_pairs: Sequence[tuple[Tensor, Callable[[], Any]]],
    default: Callable[[], Any] | None = None,
    name: str | None = None,
) -> Any:
    """Calls the function of the first condition that holds; else ``default``, or the last one."""
    pairs = list(pred_fn_pairs)
    if not pairs or not all(isinstance(pair, tuple) and len(pair) == 2 for pair in pairs):
        raise TypeError(f"case: expected pairs of a condition and a function, not {quote(pairs)}")
    rest = pairs.pop()[1] if default is None else default
    _check_callable("case", default=rest)
    for pred, function in reversed(pairs):
        _check_callable("case", function=function)
        rest = functools.partial(cond, _checked_predicate("case", pred), function, rest)
    return rest()


def switch_case(
    branch_index: Tensor,
    branch_fns: Mapping[int, Callable[[], Any]] | Sequence[Any],
    default: Callable[[], Any] | None = None,
    name: str | None = None,
) -> Any:
    """Calls the function with that index; else ``default``, or the one with the highest index.

    ``branch_fns`` is a dict, a list of pairs of an index and a function, or a list of functions.
    """
    check_tensor("switch_case", branch_index, "branch_index")
    items = branch_fns.items() if isinstance(branch_fns, Mapping) else branch_fns
    pairs = [(i, item) if callable(item) else item for i, item in enumerate(items)]
    branches = dict(pairs)
    if len(branches) < len(pairs) or not all(isinstance(index, int) for index in branches):
        indices = quote([pair[0] for pair in pairs])
        raise ValueError(f"switch_case: the indices must be distinct integers, not {indices}")
    return case([(branch_index == index, branches[index]) for index in sorted(branches)], default)
