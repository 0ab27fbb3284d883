"""Finds the differences between two runs, and holds them against those that the docs list."""

import re
from typing import NamedTuple

from observations import Kind, kind_of_difference
from patterns import expand, matches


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


class Listed(NamedTuple):
    kind: Kind
    pattern: str

    def covers(self, pair):
        return self.kind in (pair.kind, Kind.UNDEFINED) and matches(self.pattern, pair.name)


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


def listed_in(page):
    """Every pattern in the last column of the tables under the headings that name a `Kind`."""
    listed = []
    for section in re.split(r"^## ", page, flags=re.MULTILINE)[1:]:
        heading, *lines = section.splitlines()
        if heading not in {kind.value for kind in Kind}:
            continue
        for line in lines:
            if not line.startswith("|") or line.endswith(("| Cases |", "---|")):
                continue
            *_, reason, cases = line.strip("|").split("|")
            patterns = re.findall("`(.+?)`", cases)
            if not (reason.strip() and patterns):
                raise ValueError(f"a difference needs a reason and a case: {line}")
            listed += [Listed(Kind(heading), each) for text in patterns for each in expand(text)]
    return listed


def mismatches(differences, listed):
    """The differences that are not listed, and the listed ones that do not occur."""
    unlisted = [pair for pair in differences if not any(entry.covers(pair) for entry in listed)]
    stale = [entry for entry in listed if not any(map(entry.covers, differences))]
    return unlisted, stale
