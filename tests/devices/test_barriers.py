"""Every kernel with a barrier, under Oclgrind: PoCL runs lanes in turn, which hides races.

Run as a script, this is what Oclgrind watches.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import oarlock as paddle
import oarlock.nn.functional as F
from device_cases import DEVICE, on_both, values, with_gradients

SOURCES = Path(__file__).parents[2] / "src/backends/portable"


def adam_steps():
    weights = [paddle.create_parameter([size], "float32") for size in (300, 2100)]
    adam = paddle.optimizer.Adam(parameters=weights)
    sum(w.sum() for w in weights).backward()
    adam.step()
    return weights


def with_gradient_by_x(function, *shape):
    return lambda: with_gradients(function, values(*shape, grad=True))


WORK = [
    lambda: [values(40, 37).sum(axis) for axis in (0, 1)],
    lambda: values(17_000).sum(),
    lambda: values(5, 70).cumsum(1),
    with_gradient_by_x(F.softmax, 5, 70),
    with_gradient_by_x(lambda x: F.cross_entropy(x, paddle.arange(5)), 5, 70),
    with_gradient_by_x(lambda x: F.layer_norm(x, [70], x[0], x[1]), 5, 70),
    with_gradient_by_x(
        lambda x: F.scaled_dot_product_attention(x, x, x, is_causal=True), 1, 17, 1, 4
    ),
    with_gradient_by_x(lambda x: x @ x.T, 18, 35),
    adam_steps,
]


def kernels_with_barriers():
    text = "".join(path.read_text() for path in SOURCES.glob("*.cc"))
    bodies = re.findall(r'Source \w+\{\s*"(\w+)",\s*R"\((.*?)\)"', text, re.DOTALL)
    return {name for name, body in bodies if re.search("BARRIER|ON_LINES", body)}


@pytest.mark.skipif(not DEVICE.startswith("opencl"), reason="Oclgrind is an OpenCL device")
def test_no_kernel_has_a_race_or_a_stray_access(tmp_path):
    environment = {"OARLOCK_KERNEL_CACHE": str(tmp_path), "PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run(
        ["oclgrind", "--data-races", "--uniform-writes", sys.executable, __file__],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        check=False,
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, "Oclgrind Simulator\n", "")
    ran = {re.match(r"oarlock_(\w+)", path.name)[1] for path in tmp_path.iterdir()}
    assert len(kernels_with_barriers()) > 10 and kernels_with_barriers() <= ran


if __name__ == "__main__":
    print(paddle.device.get_device_name(DEVICE))
    for work in WORK:
        on_both(work)
