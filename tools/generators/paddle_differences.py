"""The page of differences from Paddle, from the list that `make compare` checks."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[2] / "tests/compare"))

from known_differences import GENERATED, Entry, read

INTRODUCTION = """\
# Differences from Paddle

Every known difference from PaddlePaddle 3.3.1 on the CPU. [The guide](paddle.md) has the few that
most programs meet. `make compare` [checks this list](development.md#the-comparison-with-paddle)
against both frameworks, and the last column names the observations that show each difference.
"""
TABLE_HEAD = "| Where | Oarlock | Why | Kind | Cases |\n|---|---|---|---|---|\n"


def row(entry: Entry, file: str) -> str:
    kind = entry.kind.value
    kind += f", within {entry.bound:.0e}" if entry.bound else ""
    kind += f"; varies with the {entry.varies}" if entry.varies else ""
    cases = " ".join(f"`{case}`" for case in entry.cases)
    if file == GENERATED:  # These run to thousands.
        cases = f"[Listed exactly](../tests/compare/known/{file})"
    return f"| {entry.where} | {entry.oarlock} | {entry.reason} | {kind} | {cases} |\n"


def outputs() -> dict[str, str]:
    parts = [INTRODUCTION]
    for file, section in read().items():
        parts.append(f"## {section.title}\n")
        if section.introduction:
            parts.append(f"{section.introduction}\n")
        parts.append(TABLE_HEAD + "".join(row(entry, file) for entry in section.difference))
    return {"docs/paddle-differences.md": "\n".join(parts)}
