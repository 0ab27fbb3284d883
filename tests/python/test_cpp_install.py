"""Installs the C++ library, and builds the example and the manual's code against it."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

import oarlock as paddle
from oarlock import nn

ROOT = Path(__file__).parents[2]
BUILD = ROOT / os.environ.get("OARLOCK_BUILD_DIR", "build")
EXAMPLE = ROOT / "examples" / "cpp"


def run(*command, cwd=None):
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=300)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    if not (BUILD / "CMakeCache.txt").exists():
        pytest.skip(f"no CMake build in {BUILD}; set OARLOCK_BUILD_DIR")
    directory = tmp_path_factory.mktemp("prefix")
    run("cmake", "--install", BUILD, "--prefix", directory)
    return directory


def build_and_run(source, prefix, directory):
    run("cmake", "-S", source, "-B", directory, f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", directory)
    return run(directory / "spirals", cwd=directory)


def test_python_predicts_what_the_example_did(prefix, tmp_path):
    output = build_and_run(EXAMPLE, prefix, tmp_path)
    assert float(output.split()[-1]) > 0.95

    features = nn.Sequential(nn.Linear(2, 64), nn.Tanh(), nn.Linear(64, 64), nn.ReLU())
    net = nn.Sequential(("features", features), ("head", nn.Linear(64, 3)), ("odds", nn.Softmax()))
    assert net.set_state_dict(paddle.load_safetensors(tmp_path / "spirals.safetensors")) == ([], [])
    rows = np.float32(re.findall(r"point (\S+) (\S+) -> (\S+) (\S+) (\S+)", output))
    assert len(rows) == 5
    np.testing.assert_allclose(net(paddle.to_tensor(rows[:, :2])), rows[:, 2:], atol=1e-5)


def test_the_manuals_code_runs(prefix, tmp_path):
    preamble, *body = re.findall(r"```cpp\n(.*?)```", (ROOT / "docs/cpp.md").read_text(), re.DOTALL)
    shutil.copy(EXAMPLE / "CMakeLists.txt", tmp_path)
    (tmp_path / "spirals.cc").write_text(preamble + "int main() {\n" + "".join(body) + "}\n")
    assert "(InvalidArgument) matmul" in build_and_run(tmp_path, prefix, tmp_path / "build")
    assert "4.fc.weight" in paddle.load_safetensors(tmp_path / "build/net.safetensors")
