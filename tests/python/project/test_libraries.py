"""Libraries that were written for Paddle run on Oarlock as they come from their authors."""

import os
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from support.benchmarks import libraries


def test_einops_passes_its_own_tests(tmp_path):
    report = tmp_path / "report.xml"
    command = [sys.executable, "-m", "oarlock", "run", "-m", "pytest", "--pyargs", "einops.tests"]
    # Without these, its tests would pass by trying no backend, or only NumPy.
    environment = os.environ | {"EINOPS_TEST_BACKENDS": "numpy,paddle"}
    (tmp_path / "witness.py").write_text(
        "import sys\n"
        "def pytest_terminal_summary(terminalreporter):\n"
        "    served = sys.modules['einops._backends']._type2backend\n"
        "    for kind, backend in served.items():\n"
        "        terminalreporter.line(f'{backend.framework_name} served {kind.__module__}')\n"
    )
    options = ["-q", "-p", "witness", "-p", "no:cacheprovider", f"--junitxml={report}"]
    done = subprocess.run(
        command + options, cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "paddle served oarlock" in done.stdout
    passed = [
        case.get("name") for case in ElementTree.parse(report).iter("testcase") if not len(case)
    ]
    assert len(passed) >= 55
    assert {"test_gradients_imperatives", "test_reduce_imperative"} <= set(passed)


@pytest.mark.parametrize("problem", ["poisson", "beam"])
def test_deepxde_solves(problem):
    report = libraries.solve("oarlock", sys.executable, problem, 500, 300)
    assert report["lbfgs_steps"] > 20
    assert report["error"] < 0.01
