"""When the Python state behind a static function allows its traces to be repeated.

Guards are made after a call, from the code that it ran. They cover a later call if they hold before
and after it, and it ran no other code. That call then changed nothing, so another that finds the
same state would do the same, and may be skipped.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

from oarlock import _C
from oarlock.jit._guards.code import Coverage
from oarlock.jit._guards.reach import Reach, Unguardable

_MOST_STATES = 32
_LONGEST_BACK_OFF = 256
# A failure that the function causes counts this many times, since it seldom goes away.
_OWN_FAILURE = 4
_versions = itertools.count(1)


class State(NamedTuple):
    """The Python state that a call starts from. Traces of another ``version`` are stale."""

    version: int
    guards: _C.Guards
    reach: Reach | None = None  # None while nothing is known.


_NO_GUARDS = _C.Guards()


class States:
    """The guarded states of one function: one for each set of objects among its arguments."""

    def __init__(self) -> None:
        self.known: dict[tuple[int, ...], State] = {}
        self._failures = 0  # Since guards last covered a call.
        self._back_off = 0
        self.obstacle = ""  # Why the latest call was not covered.

    def find(self, key: tuple[int, ...]) -> State:
        """The state whose guards hold now, or else an unknown one."""
        state = self.known.get(key)
        if state is not None:
            if (failure := state.guards.failure()) < 0:
                return state
            self._drop(key, state, failure, "`{}` changed since the call before")
        return State(next(_versions), _NO_GUARDS)

    def backs_off(self, state: State) -> bool:
        """Whether to skip building guards now. That is costly, so each failure adds a delay."""
        if state.reach is not None or self._back_off <= 0:
            return False
        self._back_off -= 1
        return True

    def end_back_off(self) -> None:
        self._back_off = 0

    def review(
        self,
        state: State,
        key: tuple[int, ...],
        roots: Sequence[Any],
        coverage: Coverage,
        optimizers: Sequence[Any],
    ) -> bool:
        """Whether ``state`` covers the call that just ran. If not, prepares guards for the next."""
        known = reach = state.reach
        if known is None or not (
            known.coverage.includes(coverage) and known.optimizers.issuperset(map(id, optimizers))
        ):
            self._failures += 1
            self._back_off = min(self._failures // 8, _LONGEST_BACK_OFF)
            if known is not None:
                self.obstacle = "it ran code that the calls before had not"
                if self._back_off > 0:  # The function may compile new code on each call.
                    self.known.pop(key, None)
                    return False
            try:
                reach = Reach(roots, known.coverage | coverage if known else coverage, optimizers)
            except Unguardable as error:
                self._failures += _OWN_FAILURE
                self.obstacle = str(error)
                return False
            except Exception as error:  # An odd object, or another thread, must not fail the call.
                self.obstacle = f"what it reaches could not be read: {error!r}"
                return False
        if (failure := state.guards.failure()) >= 0:
            self._failures += _OWN_FAILURE
            self._drop(key, state, failure, "it changed `{}`")
            return False
        if reach is known:
            self._failures, self._back_off, self.obstacle = 0, 0, ""
            return True
        # Guards that another thread has widened meanwhile must not shrink under their version.
        if reach is not None and (known is None or self.known.get(key) is state):
            if len(self.known) >= _MOST_STATES:
                self.known = dict(list(self.known.items())[1:])
            self.known[key] = State(state.version, reach.guards, reach)
        return False

    def _drop(self, key: tuple[int, ...], state: State, failure: int, reason: str) -> None:
        self.known.pop(key, None)
        if state.reach is not None:
            self.obstacle = reason.format(state.reach.labels[failure])
