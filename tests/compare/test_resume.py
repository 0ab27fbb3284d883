"""A run that was stopped on one framework goes on, on the other, as if it had never stopped."""

import json
import os
import subprocess
import sys

import pytest
from numpy.testing import assert_allclose

import oarlock
import resuming

PYTHONS = {"paddle": os.environ.get("PADDLE_PYTHON"), "oarlock": sys.executable}


@pytest.fixture(scope="module", params=[("paddle", "oarlock"), ("oarlock", "paddle")], ids="-".join)
def losses(request, tmp_path_factory):
    """Those of the runs that never stopped, and those of the resumed ones."""
    if not PYTHONS["paddle"]:
        pytest.skip("PADDLE_PYTHON names no interpreter that has Paddle")
    folder = tmp_path_factory.mktemp("checkpoints")
    found = []
    for framework, phase in zip(request.param, ("start", "resume"), strict=True):
        command = [PYTHONS[framework], resuming.__file__, framework, phase, folder]
        subprocess.run(command, check=True, timeout=600)
        found.append(json.loads((folder / f"{phase}.json").read_text()))
    return found


@pytest.mark.parametrize("run", resuming.RUNS)
def test_the_next_ten_losses_agree(losses, run):
    unbroken, resumed = losses
    assert len(unbroken[run]) == 10
    tolerance = 1e-9 if run.startswith("LBFGS") else 1e-5
    assert_allclose(resumed[run], unbroken[run], rtol=tolerance, equal_nan=False)


def test_every_optimizer_and_schedule_has_a_run():
    optimizers, _, schedules = zip(*resuming.RUNS.values(), strict=True)
    assert set(optimizers) == set(oarlock.optimizer.__all__) - {"Optimizer", "lr"}
    assert set(schedules) - {None} == set(oarlock.optimizer.lr.__all__) - {"LRScheduler"}
