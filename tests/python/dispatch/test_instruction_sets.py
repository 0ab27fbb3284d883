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
    "jit/test_static_epilogues.py",
    "optimizer/test_optimizers.py",
]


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
    chosen = run("-c", "import oarlock; print(oarlock._C.instruction_set())")
    assert chosen.stdout.strip() == instruction_set
    tests = [f"{ROOT}/tests/python/{name}" for name in KERNEL_TESTS]
    child = run("-m", "pytest", "-q", "-pno:cacheprovider", *tests)
    assert child.returncode == 0, child.stdout[-6000:] + child.stderr
