"""Runs the tests of vector kernels again, in processes that choose other kernels at import."""

import os
import subprocess
import sys

import pytest

import oarlock
from support import ROOT

KERNEL_TESTS = [
    "ops/test_op_table.py::test_values",
    "ops/test_op_table.py::test_gradients",
    *(f"ops/test_{name}.py" for name in ("math_accuracy", "matmul", "random")),
    *(f"nn/test_{name}.py" for name in ("attention", "conv", "pooling", "batch_norm", "softmax")),
    "nn/test_conv_algorithms.py",
    "ops/test_half_products.py",
    "dispatch/test_packed_weights.py::test_a_matrix_is_kept_without_changing_a_bit",
    "jit/test_static_epilogues.py",
    "optimizer/test_optimizers.py",
]
# A packed filter is padded to one vector, so its size tells which kernels really ran.
PROBE = """
import oarlock as P
print(P._C.instruction_set())
x, weight = P.ones([1, 100, 1, 1]), P.ones([1, 100, 1, 1])
P.conv2d(x, weight), P.conv2d(x, weight)
print(P._C.packed_weight_bytes() // 400)
"""


@pytest.mark.parametrize("instruction_set", ["AVX2", "SCALAR"])
def test_kernels_of(instruction_set):
    def run(*arguments):
        environment = os.environ | {"OARLOCK_ISA": instruction_set}
        command = [sys.executable, *arguments]
        return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=900)

    if oarlock._C.instruction_set() == instruction_set:
        pytest.skip("the other tests use it already")
    if instruction_set == "AVX2" and oarlock._C.instruction_set() != "AVX512":
        pytest.skip("this processor lacks it")
    lanes = {"AVX2": "8", "SCALAR": "1"}[instruction_set]
    assert run("-c", PROBE).stdout.split() == [instruction_set, lanes]
    tests = [f"{ROOT}/tests/python/{name}" for name in KERNEL_TESTS]
    child = run("-m", "pytest", "-q", "-pno:cacheprovider", *tests)
    assert child.returncode == 0, child.stdout[-6000:] + child.stderr
