"""What the tests of the backward engine share."""

import subprocess
import sys
import textwrap
import threading

import numpy as np

import oarlock as paddle
from oarlock.autograd import PyLayer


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


def layer(forward, backward):
    methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    return type("Mine", (PyLayer,), methods).apply


class Exp(PyLayer):
    @staticmethod
    def forward(ctx, x):
        y = x.exp()
        ctx.save_for_backward(y)
        return y

    @staticmethod
    def backward(ctx, g):
        return g * ctx.saved_tensor()[0]


def in_threads(work, count=4):
    errors = []

    def guarded():
        try:
            work()
        except BaseException as error:
            errors.append(error)

    threads = [threading.Thread(target=guarded) for _ in range(count)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    return errors
