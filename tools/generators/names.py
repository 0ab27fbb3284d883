"""The snapshot of public names. It gains the new ones and drops none, so that a loss stays seen."""

from support import ROOT
from support.public_names import SNAPSHOT, current, read, written


def outputs() -> dict[str, str]:
    names = [*read(SNAPSHOT.read_text()), *current(compact=True)]
    return {str(SNAPSHOT.relative_to(ROOT)): written(names)}
