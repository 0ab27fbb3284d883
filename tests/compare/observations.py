"""What a case saw, in a form that belongs to neither framework, and whether two such agree."""

import enum
import inspect
from dataclasses import dataclass

import numpy as np

from op_table import real_part
from op_table.samples import TOLERANCE, dtype_of, to_array


@dataclass(frozen=True)
class Values:
    """A tensor or an array."""

    dtype: str
    array: np.ndarray

    def __repr__(self):
        text = np.array2string(self.array, threshold=24, separator=", ")
        return f"{self.dtype}{list(self.array.shape)} {' '.join(text.split())}"


@dataclass(frozen=True)
class Failure:
    """An exception with its built-in classes, the nearest first. A crash or a hang has none."""

    text: str
    classes: tuple = ()

    @classmethod
    def of(cls, error):
        classes = [base.__name__ for base in type(error).__mro__ if base.__module__ == "builtins"]
        return cls(f"{classes[0]}: {' '.join(str(error).split())[:200]}", tuple(classes))

    def __repr__(self):
        return self.text


@dataclass(frozen=True)
class Signature:
    """Of a function or class. A parameter is its name and its default as text, or None."""

    positional: tuple = ()
    keywords: tuple = ()
    takes_more: bool = False  # It has *args or **kwargs, or its parameters cannot be read.

    @classmethod
    def of(cls, member, is_method):
        try:
            parameters = list(inspect.signature(member).parameters.values())
        except (TypeError, ValueError):
            return cls(takes_more=True)
        named = [p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]

        def text(default):
            if isinstance(default, list | tuple):
                return repr(list(default))
            if isinstance(default, int | float):
                return repr(float(default))
            return repr(default) if isinstance(default, str | None) else type(default).__name__

        def describe(group):
            return tuple((p.name, None if p.default is p.empty else text(p.default)) for p in group)

        return cls(
            describe(p for p in named if p.kind != p.KEYWORD_ONLY)[is_method:],
            describe(p for p in named if p.kind == p.KEYWORD_ONLY),
            len(named) < len(parameters),
        )

    def serves(self, other):
        """Whether every call that `other` spells out means the same here."""
        own = dict(self.positional + self.keywords)
        wanted = dict(other.positional + other.keywords)
        order = [name for name, _ in other.positional]
        return (
            [name for name, _ in self.positional[: len(order)]] == order
            and all(
                name in own and default in (None, own[name]) for name, default in wanted.items()
            )
            and (other.takes_more or all(own[name] is not None for name in own.keys() - wanted))
        )

    def __repr__(self):
        parameters = [*self.positional, *[("*", None)] * bool(self.keywords), *self.keywords]
        parts = [name if default is None else f"{name}={default}" for name, default in parameters]
        return f"({', '.join(parts + ['...'] * self.takes_more)})"


class Kind(enum.Enum):
    """How an observation differs. Each value is a heading of docs/paddle.md."""

    RESULT = "Other results"
    EXCEPTION = "Other exceptions"
    PADDLE_ONLY = "Refused by Oarlock"
    OARLOCK_ONLY = "Working only on Oarlock"
    # Stands for any of the above, since the symptom changes from run to run.
    UNDEFINED = "Memory errors in Paddle"


def snapshot(value):
    """A copy of `value` that later writes do not reach, and that another process can load."""
    if value is None or isinstance(value, bool | int | str | Failure | Signature):
        return value
    if isinstance(value, Values):
        return value
    if isinstance(value, float | np.ndarray | np.generic):
        return Values(np.asarray(value).dtype.name, np.array(value))
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(snapshot, value))
    return Values(dtype_of(value), to_array(value))


def close(first, second):
    if (first.dtype, first.array.shape) != (second.dtype, second.array.shape):
        return False
    tolerance = TOLERANCE.get(real_part(first.dtype))
    if tolerance is None:
        return np.array_equal(first.array, second.array)
    # The op table allows each side this error, and the two may err in opposite directions.
    limit = 2 * tolerance * np.abs(second.array[np.isfinite(second.array)]).max(initial=1)
    return np.allclose(first.array, second.array, rtol=0, atol=limit, equal_nan=True)


def agree(paddle, oarlock):
    if type(paddle) is not type(oarlock):
        return False
    if isinstance(paddle, Failure):
        # Whoever catches Paddle's exception must catch Oarlock's.
        return bool(paddle.classes) and set(paddle.classes) <= set(oarlock.classes)
    if isinstance(paddle, Signature):
        return oarlock.serves(paddle)
    if isinstance(paddle, Values):
        return close(paddle, oarlock)
    if isinstance(paddle, list | tuple):
        return len(paddle) == len(oarlock) and all(map(agree, paddle, oarlock))
    return paddle == oarlock


def kind_of_difference(paddle, oarlock):
    """None if the two snapshots agree."""
    if agree(paddle, oarlock):
        return None
    if isinstance(paddle, Failure):
        return Kind.EXCEPTION if isinstance(oarlock, Failure) else Kind.OARLOCK_ONLY
    return Kind.PADDLE_ONLY if isinstance(oarlock, Failure) else Kind.RESULT
