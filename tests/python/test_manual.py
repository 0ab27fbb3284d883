"""Runs the Python code of the manual's pages, each as one program."""

import re
from pathlib import Path

import pytest

from graphs import run_alone

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize(
    "page",
    ["amp.md", "autograd.md", "debugging.md", "derivatives.md", "programs.md", "to_static.md"],
)
def test_the_code_of_a_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)
    assert blocks
    run_alone("\n".join(blocks))
