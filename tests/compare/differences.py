"""Pairs up what the two frameworks observed, and says how each pair differs."""

import re
from typing import NamedTuple

from observations import Failure, Kind, kind_of_difference

MISSING_KERNEL = re.compile(
    r"RuntimeError: \(NotFound\) The kernel (with key \(CPU, .*\) of kernel )?"
    r"`\w+` is not registered"
)
MISSING_NAME = re.compile(r"AttributeError: .* has no attribute '(\w+)'")


class Pair(NamedTuple):
    """One observation on both frameworks. Its `kind` is None if they agree."""

    name: str
    kind: Kind | None
    paddle: object
    oarlock: object

    def __str__(self):
        verdict = self.kind.value if self.kind else "Same"
        return (
            f"{self.name} ({verdict})\n    Paddle:  {self.paddle!r}\n    Oarlock: {self.oarlock!r}"
        )


def pairs(name, paddle, oarlock):
    """The observations of a case's two outcomes, as far as the first that one did not reach."""

    def pair(label, *both):
        return Pair(f"{name}:{label}", kind_of_difference(*both), *both)

    for label in paddle.seen | oarlock.seen:
        if any(label not in side.seen and not side.failure for side in (paddle, oarlock)):
            raise ValueError(f"{name} yields the label {label!r} on one framework only")
        yield pair(label, *(side.seen.get(label, side.failure) for side in (paddle, oarlock)))
        if not (label in paddle.seen and label in oarlock.seen):
            return
    if paddle.failure or oarlock.failure:
        yield pair("end", paddle.failure, oarlock.failure)


def of_scenarios(paddle, oarlock):
    for name, outcome in oarlock.items():
        yield from pairs(name, paddle[name], outcome)


def explained(pair):
    """An op's pair, with the narrower kind that Paddle's own error proves, if there is one."""
    if not (pair.kind and isinstance(pair.paddle, Failure)):
        return pair
    row = pair.name.partition(":")[0].removeprefix("memory.")
    missing = MISSING_NAME.match(pair.paddle.text)
    if missing and missing[1] in row.partition("/")[0].split("."):
        return pair._replace(name=f"{row}:function", kind=Kind.ABSENT)
    if MISSING_KERNEL.match(pair.paddle.text):
        if pair.kind is Kind.PADDLE_FAILS:
            return pair._replace(kind=Kind.NO_KERNEL)
        if pair.oarlock.classes[:1] == ("TypeError",):
            return pair._replace(kind=Kind.NO_KERNEL_ON_EITHER)
    return pair


def of_ops(paddle, oarlock):
    """A row whose function Paddle lacks gives one pair, and not one for each of its cases."""
    return {pair.name: pair for pair in map(explained, of_scenarios(paddle, oarlock))}.values()
