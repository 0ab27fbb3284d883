"""Whether a PyLayer may hand floats from ``forward`` to ``backward`` outside the graph.

This is asked only if ``forward`` read values of its inputs, as with ``numpy()`` or ``item()``.
The graph cannot follow those, so whatever ``backward`` can reach is searched for floats.
"""

from __future__ import annotations

import dis
import enum
import inspect
import numbers
import types
from collections.abc import Iterable
from typing import Any

import numpy as np

from oarlock import _C
from oarlock._C import Tensor
from oarlock._dtypes import FLOATING_DTYPES, complex64, complex128

_WITHOUT_FLOATS = (type(None), numbers.Integral, np.bool_, str, slice, range, enum.Enum, np.dtype)
_INEXACT = (*FLOATING_DTYPES, complex64, complex128)


class _Search:
    def __init__(self, forward: types.FunctionType, arguments: Iterable[float]) -> None:
        self._module = forward.__module__
        steps = dis.get_instructions(forward)
        self._assigned = {step.argval for step in steps if step.opname.startswith("STORE_")}
        # By identity: a float that was computed is another object, whatever its value.
        given = [*arguments, *forward.__code__.co_consts, *(forward.__defaults__ or ())]
        self._harmless = {id(value): value for value in given if isinstance(value, float)}

    def finds_floats(self, value: Any) -> bool:
        if isinstance(value, (*_WITHOUT_FLOATS, _C.dtype)) or id(value) in self._harmless:
            return False
        self._harmless[id(value)] = value  # Visited once: a find ends the whole search.
        if isinstance(value, Tensor):
            return value.stop_gradient and (value.dtype in _INEXACT)
        if isinstance(value, np.ndarray):
            return value.dtype.kind not in "biu" or value.dtype == np.uint16  # Holds bfloat16.
        parts = self._parts_of(value)
        return parts is None or any(map(self.finds_floats, parts))

    def _parts_of(self, value: Any) -> Iterable[Any] | None:
        """What ``value`` holds; None for a float, or for an opaque object that may hold one."""
        if isinstance(value, dict):
            return value.values()
        if isinstance(value, (list, tuple, set)):
            return value
        if isinstance(value, (types.ModuleType, type)):
            if getattr(value, "__module__", None) == self._module:
                return self._variables(vars(value))
            return [item for name, item in vars(value).items() if name in self._assigned]
        if isinstance(value, (staticmethod, classmethod)):
            return []
        if isinstance(value, types.FunctionType) and value.__module__ == self._module:
            reached = inspect.getclosurevars(inspect.unwrap(value))
            return self._variables({**reached.globals, **reached.nonlocals})
        return [] if inspect.isroutine(value) or isinstance(value, np.ufunc) else None

    def _variables(self, values: Any) -> list[Any]:
        """The values to search. A float that ``forward`` never assigns is a constant."""
        return [
            value
            for name, value in values.items()
            if not name.startswith("__")
            and (name in self._assigned or not isinstance(value, float))
        ]


def may_keep_numbers(layer: Any, kept: Iterable[Any], arguments: Iterable[float]) -> bool:
    """``kept`` is what the context holds, and ``arguments`` the floats that ``forward`` got."""
    forward, backward = (getattr(f, "__func__", f) for f in (layer.forward, layer.backward))
    try:
        return _Search(inspect.unwrap(forward), arguments).finds_floats([*kept, backward, layer])
    except (TypeError, ValueError):  # It is no plain function, or has an unbound variable.
        return True
