"""What the tests of the backward engine share."""

import subprocess
import sys
import textwrap

import numpy as np

import oarlock as paddle


def leaf(values):
    return paddle.to_tensor(np.asarray(values, "float64"), stop_gradient=False)


def allocated():
    return paddle.device.memory_stats()["allocated_bytes"]


def run_alone(script):
    """Runs `script` in an interpreter of its own, which must end cleanly. Returns its output."""
    source = "import oarlock as paddle\n" + textwrap.dedent(script)
    done = subprocess.run(
        [sys.executable, "-c", source], capture_output=True, text=True, timeout=120
    )
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout
