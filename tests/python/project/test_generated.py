"""The files that `make generate` writes are up to date."""

import runpy
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest

from support import ROOT

SCRIPT = ROOT / "tools/generate.py"
generate = SimpleNamespace(**runpy.run_path(str(SCRIPT)))


@pytest.mark.parametrize("name", generate.GENERATORS)
def test_the_output_is_up_to_date(name):
    # In a new process, where no other test has changed the package.
    command = [sys.executable, SCRIPT, "--check", name]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, f"run `make generate`\n{done.stdout}{done.stderr}"


def test_a_page_that_is_edited_missing_or_left_over_is_noticed(tmp_path):
    pages = tmp_path / "docs/api"
    pages.mkdir(parents=True)
    for path, text in generate.changes("reference", tmp_path).items():
        path.write_text(text, "utf-8")
    assert generate.changes("reference", tmp_path) == {}

    edited, missing, left_over = (pages / f"oarlock{x}.md" for x in ("", ".nn", ".gone"))
    before = {path: path.read_text("utf-8") for path in (edited, missing)}
    edited.write_text(before[edited].replace("`add(", "`plus("), "utf-8")
    shutil.move(missing, left_over)
    (pages / "by_hand.md").write_text("# No generator wrote this\n")
    assert generate.changes("reference", tmp_path) == before | {left_over: None}
