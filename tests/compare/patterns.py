"""Patterns for the names of observations: `*` is any text, and `{a,b}` is each in turn."""

import re


def expand(pattern):
    """The pattern once for every choice in its braces."""
    braces = re.search(r"\{([^{}]*)\}", pattern)
    if not braces:
        return [pattern]
    before, after = pattern[: braces.start()], pattern[braces.end() :]
    return [each for choice in braces[1].split(",") for each in expand(before + choice + after)]


def matches(pattern, name):
    """Whether `name` fits a pattern without braces, which may leave off parts after a colon."""
    return bool(re.fullmatch(".*".join(map(re.escape, pattern.split("*"))) + "(:.*)?", name))
