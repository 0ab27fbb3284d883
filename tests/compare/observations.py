"""What a case saw, in a form that belongs to neither framework, and whether two such agree."""

import enum
import inspect
import math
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
    """How an observation differs. The values are the `kind`s of the files in known/."""

    # Both frameworks give a result. If several of these apply, the first is the kind.
    TYPE = "type"  # Such as None for a tensor, or lists of two lengths
    SIGNATURE = "signature"
    SHAPE = "shape"
    DTYPE = "dtype"
    VALUES = "values"
    PRECISION = "precision"  # VALUES, within the bound that the list gives
    # At least one fails.
    EXCEPTION = "exception"
    REFUSED = "refused"
    PADDLE_FAILS = "paddle fails"
    # Paddle's own error says why it fails; see differences.py.
    NO_KERNEL = "no kernel"
    NO_KERNEL_ON_EITHER = "no kernel on either"
    ABSENT = "absent from paddle"
    BROKEN_EXAMPLE = "example fails on paddle"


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


def leaves(paddle, oarlock):
    """The items of two snapshots in pairs, as deep as their lists and tuples match."""
    is_sequence = isinstance(paddle, list | tuple) and type(paddle) is type(oarlock)
    if is_sequence and len(paddle) == len(oarlock):
        for both in zip(paddle, oarlock, strict=True):
            yield from leaves(*both)
    else:
        yield paddle, oarlock


def distance(paddle, oarlock):
    """The largest error of two `Values`, over Oarlock's largest magnitude if that is above 1.

    It is infinite if integers differ, or if only one side has an infinity or a NaN somewhere.
    """
    theirs, ours = paddle.array, oarlock.array
    if real_part(oarlock.dtype) not in TOLERANCE:
        return 0 if np.array_equal(theirs, ours) else math.inf
    finite = np.isfinite(theirs) & np.isfinite(ours)
    if not np.allclose(theirs[~finite], ours[~finite], rtol=0, atol=0, equal_nan=True):
        return math.inf
    error = np.abs(theirs[finite] - ours[finite]).max(initial=0)
    return float(error / np.abs(ours[finite]).max(initial=1))


def kind_of_leaves(paddle, oarlock):
    if isinstance(paddle, Failure):
        if not isinstance(oarlock, Failure):
            return Kind.PADDLE_FAILS
        # Whoever catches Paddle's exception must catch Oarlock's.
        is_caught = paddle.classes and set(paddle.classes) <= set(oarlock.classes)
        return None if is_caught else Kind.EXCEPTION
    if isinstance(oarlock, Failure):
        return Kind.REFUSED
    if type(paddle) is not type(oarlock) or isinstance(paddle, list | tuple):
        return Kind.TYPE
    if isinstance(paddle, Signature):
        return None if oarlock.serves(paddle) else Kind.SIGNATURE
    if not isinstance(paddle, Values):
        return None if paddle == oarlock else Kind.VALUES
    if paddle.array.shape != oarlock.array.shape:
        return Kind.SHAPE
    if paddle.dtype != oarlock.dtype:
        return Kind.DTYPE
    # The op table allows each side this error, and the two may err in opposite directions.
    tolerance = 2 * TOLERANCE.get(real_part(oarlock.dtype), 0)
    return None if distance(paddle, oarlock) <= tolerance else Kind.VALUES


def kind_of_difference(paddle, oarlock):
    """None if the two snapshots agree."""
    found = {kind_of_leaves(*both) for both in leaves(paddle, oarlock)}
    return next((kind for kind in Kind if kind in found), None)


def largest_error(paddle, oarlock):
    """The largest `distance` among the items that differ. Only numbers have a finite one."""
    errors = [
        distance(*both) if kind is Kind.VALUES and isinstance(both[0], Values) else math.inf
        for both in leaves(paddle, oarlock)
        if (kind := kind_of_leaves(*both))
    ]
    return max(errors, default=0)
