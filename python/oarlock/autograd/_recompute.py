"""Activation checkpointing."""

from __future__ import annotations

import contextlib
import ctypes
import pickle
import random
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np

from oarlock import _C
from oarlock._C import Tensor
from oarlock._nests import split_nest
from oarlock.autograd._hook_handles import checked_callable

_TWISTER_BYTES = 625 * 4  # The words of a Mersenne Twister, and its position.


class _NumPyGenerator:
    """NumPy takes 60 us to give its state, so that is kept while the raw words stay the same."""

    def __init__(self) -> None:
        self._latest: tuple[bytes | None, bytes] = None, b""

    def getstate(self) -> bytes:
        source = np.random.get_bit_generator()  # type: ignore[attr-defined]
        is_known = type(source) is np.random.MT19937
        words = ctypes.string_at(source.ctypes.state_address, _TWISTER_BYTES) if is_known else None
        latest = self._latest
        if words is None or words != latest[0]:
            state: Any = np.random.get_state(legacy=False)
            # A spare normal number can be drawn without moving the words.
            latest = self._latest = None if state["has_gauss"] else words, pickle.dumps(state)
        return latest[1]

    def setstate(self, state: bytes) -> None:
        self._latest = None, b""
        np.random.set_state(pickle.loads(state))


_GENERATORS: tuple[Any, ...] = (random, _NumPyGenerator())


class _HostRandomState:
    """The states of Python's and NumPy's global generators before a call, if ``preserved``."""

    def __init__(self, preserved: bool) -> None:
        self._starts = [(each, each.getstate()) for each in _GENERATORS] if preserved else []

    def forget_unused(self) -> None:
        """Drops the generators that the call did not use, since other threads may draw too."""
        self._starts = [(each, start) for each, start in self._starts if each.getstate() != start]

    @contextlib.contextmanager
    def rewound(self) -> Iterator[None]:
        with contextlib.ExitStack() as undo:
            for generator, start in self._starts:
                undo.callback(generator.setstate, generator.getstate())
                generator.setstate(start)
            yield


_Result = TypeVar("_Result")


class _LayerState:
    """The ``training`` and ``stop_gradient`` flags in the layer that ``function`` belongs to."""

    def __init__(self, function: Callable[..., Any]) -> None:
        owner: Any = getattr(function, "__self__", function)
        is_layer = hasattr(type(owner), "named_sublayers")  # Layer is defined above this package.
        layers = owner.sublayers(include_self=True) if is_layer else []
        parameters = owner.parameters() if is_layer else []
        self.trained = [parameter for parameter in parameters if not parameter.stop_gradient]
        self._flags = [(layer, "training", layer.training) for layer in layers]
        self._flags += [(each, "stop_gradient", each.stop_gradient) for each in parameters]

    @contextlib.contextmanager
    def restored(self) -> Iterator[None]:
        with contextlib.ExitStack() as undo:
            for owner, name, value in self._flags:
                if getattr(owner, name) != value:
                    undo.callback(setattr, owner, name, getattr(owner, name))
                    setattr(owner, name, value)
            yield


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
    Backward raises an error if the second call computes other values than the first.
    """
    checked_callable(function, "the function to recompute")
    if "offload_indices" in kwargs:
        raise NotImplementedError("recompute: offload_indices is not supported")
    # A saved program keeps its activations.
    if _C.recorder() is not None or not _C.is_grad_enabled():
        return function(*args, **kwargs)
    tensors, arguments = split_nest((args, kwargs))
    # The first call has the caller's own objects. `run` outlives it, so it must not keep them.
    first_call = [(args, kwargs)]
    results = []
    state = _LayerState(function)
    draws = _HostRandomState(preserve_rng_state)

    def run(inputs: list[Tensor]) -> None:
        if first_call:
            given, named = first_call.pop()
            results.append(function(*given, **named))
            draws.forget_unused()
        else:
            given, named = arguments.fill(inputs)
            with state.restored(), draws.rewound():
                function(*given, **named)

    # As inputs, parameters are checked for changes in place, even those that no rule saves.
    _C.recompute(run, tensors + state.trained, bool(preserve_rng_state))
    return results.pop()
