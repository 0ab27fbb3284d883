"""The list of known differences in known/*.toml, and the check of a run against it.

An entry names each observation in full. `{a,b}` is short for one name with each; nothing else is a
pattern. docs/development.md explains the fields.
"""

import json
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from observations import Failure, Kind, largest_error

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

FOLDER = Path(__file__).with_name("known")
GENERATED = "generated.toml"
# The kinds that Paddle's own error explains: where, what Oarlock does, and why.
GENERATED_KINDS = {
    Kind.NO_KERNEL: (
        "An op in a dtype for which Paddle has no CPU kernel",
        "Computes it.",
        "The op table checks the result against NumPy",
    ),
    Kind.NO_KERNEL_ON_EITHER: (
        "A dtype that makes no sense for an op, such as complex numbers for `sort`",
        "`TypeError`, saying what is needed",
        "Paddle gets as far as a missing kernel, a `RuntimeError`",
    ),
    Kind.ABSENT: (
        "A name that Paddle lacks",
        "Has it.",
        "It is an addition, or an internal function that scenarios compare through its layer",
    ),
    Kind.BROKEN_EXAMPLE: (
        "An example in Paddle's docstrings that raises on Paddle",
        "Runs it without a crash.",
        "There is nothing to compare with",
    ),
}
# What Paddle's answer can depend on.
CAUSES = ("processor", "memory")
# A larger error is another result, and no loss of precision.
LARGEST_BOUND = 1e-2


def expand(text):
    """The name once for every choice in its braces."""
    braces = re.search(r"\{([^{}]*)\}", text)
    if not braces:
        return [text]
    before, after = text[: braces.start()], text[braces.end() :]
    return [name for choice in braces[1].split(",") for name in expand(before + choice + after)]


@dataclass
class Entry:
    kind: Kind
    where: str
    reason: str
    cases: list
    oarlock: str = ""
    bound: float | None = None
    varies: str | None = None

    def __post_init__(self):
        self.kind = Kind(self.kind)
        rules = {
            "a place, a reason and a case": self.where and self.reason and self.cases,
            "a list of cases": isinstance(self.cases, list),
            "a bound if, and only if, its kind is precision": (
                (self.bound is not None) == (self.kind is Kind.PRECISION)
            ),
            f"a bound of at most {LARGEST_BOUND}": (self.bound or 0) <= LARGEST_BOUND,
            f"one of {CAUSES} for `varies`": self.varies in (None, *CAUSES),
        }
        for rule, holds in rules.items():
            if not holds:
                raise ValueError(f"the difference {self.where!r} needs {rule}")

    @property
    def names(self):
        return [name for case in self.cases for name in expand(case)]

    def objection(self, pair):
        """Why the entry does not describe `pair`, or None if it does."""
        if self.varies == "memory":  # Paddle may do anything, but Oarlock may not.
            if isinstance(pair.oarlock, Failure) == (self.kind is Kind.REFUSED):
                return None
        elif pair.kind is None:
            return None if self.varies else "Listed, but no longer different"
        elif self.kind is Kind.PRECISION and pair.kind is Kind.VALUES:
            error = largest_error(pair.paddle, pair.oarlock)
            return None if error <= self.bound else f"Off by {error:.1e}, beyond {self.bound:.0e}"
        elif self.kind is pair.kind:
            return None
        return f"Listed as {self.kind.value!r}, but of another kind"


@dataclass
class Section:
    """One file of the list."""

    title: str
    difference: Sequence = ()
    introduction: str = ""


def read():
    """The sections, by the names of their files."""
    sections = {}
    for path in sorted(FOLDER.glob("*.toml")):
        try:
            section = sections[path.name] = Section(**tomllib.loads(path.read_text("utf-8")))
            section.difference = [Entry(**fields) for fields in section.difference]
        except (TypeError, ValueError) as error:
            raise ValueError(f"{path}: {error}") from None
    counts = Counter(name for entry in entries(sections) for name in entry.names)
    if repeated := [name for name, count in counts.items() if count > 1]:
        raise ValueError(f"{FOLDER} lists these more than once: {repeated}")
    return sections


def entries(sections):
    return [entry for section in sections.values() for entry in section.difference]


def problems(pairs, listed, unreached=()):
    """Where `pairs` depart from `listed`, a dict of entries by the name of the observation.

    `unreached` names what Oarlock observed after the point where Paddle failed.
    """
    for pair in pairs:
        if pair.name in listed:
            if objection := listed[pair.name].objection(pair):
                yield f"{objection}: {pair}"
        elif pair.kind:
            yield f"Not listed: {pair}"
    for name in sorted(listed.keys() - {pair.name for pair in pairs}):
        if not (listed[name].varies == "memory" and name in unreached):
            yield f"Listed, but not observed: {name}"


def abbreviated(names):
    """Sorted, and with the names that differ only between their two colons in one line."""
    lines, groups = [], defaultdict(list)
    for name in sorted(names):
        if parts := re.fullmatch(r"([^:]*):([^:,]*):([^:]*)", name):
            groups[parts[1], parts[3]].append(parts[2])
        else:
            lines.append(name)
    for (subject, label), middles in groups.items():
        middle = "{" + ",".join(middles) + "}" if len(middles) > 1 else middles[0]
        lines.append(f"{subject}:{middle}:{label}")
    return sorted(lines)


def update(pairs, was_run):
    """Rewrites the generated file from `pairs`. It keeps the names that `was_run` rejects."""
    sections = read()
    old = sections.pop(GENERATED).difference if GENERATED in sections else []
    by_hand = {name for entry in entries(sections) for name in entry.names}
    lines = [
        "# Written by `make compare ARGS=--update`. Do not edit it, but do read what changes.",
        'title = "Kernels and names that Paddle lacks"',
    ]
    for kind, texts in GENERATED_KINDS.items():
        names = {x for entry in old if entry.kind is kind for x in entry.names if not was_run(x)}
        names |= {pair.name for pair in pairs if pair.kind is kind} - by_hand
        if names:
            fields = zip(("kind", "where", "oarlock", "reason"), (kind.value, *texts), strict=True)
            lines += ["", "[[difference]]", *(f"{k} = {json.dumps(v)}" for k, v in fields)]
            lines += ["cases = [", *(f"  {json.dumps(x)}," for x in abbreviated(names)), "]"]
    (FOLDER / GENERATED).write_text("\n".join(lines) + "\n", "utf-8")
