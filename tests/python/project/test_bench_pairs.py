"""The benchmark's comparisons of Oarlock with itself."""

import re
import subprocess
import sys

import pytest

from support import ROOT

BENCH = ROOT / "bench/run.py"


@pytest.mark.parametrize("option", ["--busy=1", f"--against={sys.executable}"])
def test_the_exit_status_follows_the_verdict(option):
    command = [sys.executable, BENCH, "mlp", option, "--only=eager", "--turns=1", "--seconds=0.001"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert re.search(r"\nmlp +eager .* [\d.]+ \([\d.-]+\)\nBelow ", done.stdout), done.stderr
    assert done.returncode == (0 if done.stdout.endswith(": none\n") else 1)
