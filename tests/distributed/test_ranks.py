"""Runs pytest on ranks/ in each rank of a job."""

import os
import re
import subprocess
from pathlib import Path

import pytest

import oarlock as paddle
from jobs import MPIEXEC, ROOT, launcher, output_of, run

HERE = Path(__file__).parent


def run_tests(ranks, selection="", device="cpu", **environment):
    command = [
        *launcher(ranks),
        "-m",
        "pytest",
        "-xq",
        "--color=no",
        "-p",
        "no:cacheprovider",
        HERE / "ranks",
    ]
    done = run([*command, "-k", selection], ROOT, OARLOCK_TEST_IN_RANKS=device, **environment)
    assert len(re.findall(r"\d+ passed", output_of(done))) == ranks


@pytest.mark.parametrize("ranks", [1, 2, 3, 4])
def test_on_the_cpu(ranks):
    run_tests(ranks)


def test_the_check_of_collectives_accepts_sound_programs():
    run_tests(2, "not returns_before", FLAGS_check_collectives="1")


def test_on_a_device():
    """OpenCL goes through the host, and GPUs through NCCL, which needs one for each rank."""
    kind = os.environ.get("OARLOCK_TEST_DEVICE", "opencl").partition(":")[0]
    ranks = min(paddle.device.cuda.device_count(), 4) if kind == "gpu" else 2
    run_tests(ranks, "on_any_device", kind, POCL_WORK_GROUP_SPECIALIZATION="0")


def test_on_a_plugin_with_collectives(tmp_path):
    opencl = ROOT / "build/liboarlock_plugin_opencl.so"
    command = ["mpicc", "-Wall", "-Werror", "-shared", "-fPIC", f"-I{ROOT / 'include'}"]
    command += [f'-DORIGINAL="{opencl}"', HERE / "collective_plugin.c"]
    subprocess.run([*command, "-o", tmp_path / "plugin.so"], check=True)
    environment = {"OARLOCK_PLUGIN_PATH": str(tmp_path), "POCL_WORK_GROUP_SPECIALIZATION": "0"}
    run_tests(2, "on_any_device or plugin", "collective", **environment)


@pytest.mark.parametrize("ranks", [2, 3])
def test_from_cpp(ranks):
    tests = [
        ROOT / "build/tests/cpp/oarlock_tests",
        "--gtest_filter=Distributed.*",
        "--gtest_color=no",
    ]
    output = output_of(run([*MPIEXEC, "-n", ranks, *tests]))
    assert len(re.findall(r"PASSED  \] [1-9]", output)) == ranks
