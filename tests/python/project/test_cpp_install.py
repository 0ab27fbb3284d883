"""Installs the C++ library, and builds the example and the manual's code against it."""

import math
import os
import re
import subprocess
import sys

import numpy as np
import pytest

import oarlock as paddle
from oarlock import nn
from support import ROOT
from support.exported import unpack
from support.manual import blocks_of, pages_with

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


def output_of(program, prefix, directory, more_cmake=""):
    (directory / "CMakeLists.txt").write_text((EXAMPLE / "CMakeLists.txt").read_text() + more_cmake)
    (directory / "spirals.cc").write_text(program)
    return build_and_run(directory, prefix, directory / "build")


# What a page's code takes for granted.
GIVEN = {
    "autotune.md": "const auto train = [] { matmul(ones({8, 8}), ones({8, 8})); };",
    "distributed.md": "nn::Linear net(4, 1); const Tensor loss = net(ones({2, 4})).sum();",
    "programs.md": "const Tensor x = ones({1, 4});",
    "sparse.md": "const Tensor ids = arange(0, 3);",
}


def test_the_manuals_code_runs(prefix, tmp_path):
    preamble, *body = blocks_of("cpp.md", "cpp")
    scopes = ["".join(body)]
    for page in pages_with("cpp", but=["README.md", "architecture.md", "cpp.md"]):
        code = re.sub("#include.*", "", "".join(blocks_of(page, "cpp")))
        scopes.append(GIVEN.get(page, "") + "\n" + code)
    main = "int main() {\n" + "".join(f"{{\n{scope}}}\n" for scope in scopes) + "}\n"
    paddle.jit.save(nn.Linear(4, 2), tmp_path / "build/out/net", [paddle.static.InputSpec([1, 4])])
    assert "(InvalidArgument) matmul" in output_of(preamble + main, prefix, tmp_path)
    assert "4.fc.weight" in paddle.load_safetensors(tmp_path / "build/net.safetensors")
    assert paddle.jit.load(tmp_path / "build/out/tuned").weight.shape == [4, 2]


def test_the_readmes_program_learns_a_sine(prefix, tmp_path):
    (program,) = blocks_of("README.md", "cpp")
    assert float(output_of(program, prefix, tmp_path)) == pytest.approx(math.sin(1), abs=0.05)


NEW_OP = """
#include <oarlock/oarlock.h>

#include <iostream>

#include "backends/cpu/elementwise/scalar_loop-inl.h"
#include "ops/elementwise/infer.h"

namespace oarlock {
%s
}

int main() {
  using namespace oarlock;
  using Floats = cpu::HWY_NAMESPACE::ScalarKernels<1, float, double>;
  %s
  const Tensor x = to_tensor({0.75}).set_stop_gradient(false);
  std::cout << isru(x).item() << ' ' << grad({isru(x)}, {x})[0].item();
}
"""


def test_the_recipe_for_a_new_op_works(prefix, tmp_path):
    op, kernel = blocks_of("architecture.md", "cpp")
    internals = f"""
    target_include_directories(spirals PRIVATE "{ROOT / "src"}")
    target_compile_definitions(spirals PRIVATE HWY_COMPILE_ONLY_SCALAR)
    target_link_libraries(spirals PRIVATE fmt hwy)
    """
    output = output_of(NEW_OP % (op, kernel), prefix, tmp_path, internals)
    assert list(map(float, output.split())) == pytest.approx([0.6, 0.512])


def test_the_c_example_runs_paddles_export(prefix, tmp_path):
    run("cmake", "-S", ROOT / "examples/c", "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", tmp_path)
    model = unpack("2.6", tmp_path / "models") / "classifier"
    name, *numbers = run(tmp_path / "predict", model, "1", "4", "9", "9").split()
    assert name.startswith("save_infer_model")
    expected = paddle.jit.load(model)(paddle.ones([1, 4, 9, 9]))[0]
    np.testing.assert_allclose(np.float32(numbers), expected, atol=1e-4)


def test_the_fortran_example_solves_with_a_trained_net(prefix, tmp_path):
    example, model = ROOT / "examples/fortran", tmp_path / "conductivity"
    run(sys.executable, example / "train.py", model)
    run("cmake", "-S", example, "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", tmp_path)
    u = np.float64(run(tmp_path / "heat", model).split())
    # At rest, the integral of the conductivity 1 + u^2 is linear along the rod.
    np.testing.assert_allclose(u + u**3 / 3, np.linspace(0, 4 / 3, 21), atol=1e-3)
    failed = subprocess.run([tmp_path / "heat", "missing"], capture_output=True, text=True)
    assert failed.returncode == 1 and "missing" in failed.stderr
