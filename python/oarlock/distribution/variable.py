"""What a transform takes and gives: the rank of an event, and a constraint on it."""

from __future__ import annotations

from collections.abc import Sequence

import oarlock.distribution.constraint as constraints
from oarlock import _C
from oarlock._C import Tensor
from oarlock.distribution._arguments import sum_rightmost


class Variable:
    """A random variable whose events have ``event_rank`` axes."""

    def __init__(
        self,
        is_discrete: bool = False,
        event_rank: int = 0,
        constraint: constraints.Constraint | None = None,
    ) -> None:
        self._is_discrete, self._event_rank, self._constraint = is_discrete, event_rank, constraint

    @property
    def is_discrete(self) -> bool:
        return self._is_discrete

    @property
    def event_rank(self) -> int:
        return self._event_rank

    def constraint(self, value: Tensor) -> Tensor:
        """A mask of the events that the variable can take."""
        if self._constraint is None:
            raise NotImplementedError(f"this {type(self).__name__} has no constraint")
        return self._constraint(value)


class Real(Variable):
    """Takes any real values."""

    def __init__(self, event_rank: int = 0) -> None:
        super().__init__(False, event_rank, constraints.real)


class Positive(Variable):
    """Takes no negative values."""

    def __init__(self, event_rank: int = 0) -> None:
        super().__init__(False, event_rank, constraints.positive)


class Independent(Variable):
    """``base``, with ``reinterpreted_batch_rank`` more axes in each event."""

    def __init__(self, base: Variable, reinterpreted_batch_rank: int) -> None:
        super().__init__(base.is_discrete, base.event_rank + reinterpreted_batch_rank)
        self._base, self._reinterpreted_batch_rank = base, reinterpreted_batch_rank

    def constraint(self, value: Tensor) -> Tensor:
        return sum_rightmost(~self._base.constraint(value), self._reinterpreted_batch_rank) == 0


class Stack(Variable):
    """One variable for each index of ``axis``."""

    def __init__(self, vars: Sequence[Variable], axis: int = 0) -> None:
        rank = max(variable.event_rank for variable in vars)
        is_within_event = axis < 0 < rank and -axis <= rank
        super().__init__(any(x.is_discrete for x in vars), rank + is_within_event)
        self._vars, self._axis = vars, axis

    def constraint(self, value: Tensor) -> Tensor:
        parts = zip(self._vars, value.unbind(self._axis), strict=True)
        return _C.stack([variable.constraint(part) for variable, part in parts], self._axis)


real, positive = Real(), Positive()
