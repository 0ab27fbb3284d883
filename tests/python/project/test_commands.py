"""The command line, the examples and the benchmark, run as a user would on tiny inputs."""

import gzip
import os
import re
import struct
import subprocess
import sys

import numpy as np
import pytest

import oarlock
from support import ROOT


def python(*arguments, status=0, **environment):
    """What the program printed: on standard output, or if it should fail, on standard error."""
    command = [sys.executable, *map(str, arguments)]
    environment = os.environ | {"OMP_NUM_THREADS": "1"} | environment
    child = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    assert child.returncode == status, child.stderr
    assert "Traceback" not in child.stderr
    return child.stderr if status else child.stdout


def last_figure(output, label):
    return float(re.fullmatch(rf"{label}: (\S+)", output.splitlines()[-1])[1])


def idx(array):
    header = struct.pack(f">4B{array.ndim}I", 0, 0, 8, array.ndim, *array.shape)
    return header + array.astype("uint8").tobytes()


@pytest.fixture
def stripes(tmp_path):
    """A data set in which a bright stripe's height gives the class. Only the images are zipped."""
    rng = np.random.default_rng(0)
    for prefix, count in (("train", 400), ("t10k", 70)):
        labels, images = rng.integers(10, size=count), rng.integers(100, size=(count, 28, 28))
        images[np.arange(count), 3 * labels] = 255
        (tmp_path / f"{prefix}-images-idx3-ubyte.gz").write_bytes(gzip.compress(idx(images)))
        (tmp_path / f"{prefix}-labels-idx1-ubyte").write_bytes(idx(labels))
    return tmp_path


def test_info():
    info = dict(line.split(": ") for line in python("-m", "oarlock", "info").splitlines())
    assert list(info) == ["version", "instruction set", "threads", "backends"]
    assert (info["version"], info["threads"]) == (oarlock.__version__, "1")
    assert "cpu" in info["backends"]


def test_demo_learns(stripes):
    assert last_figure(python("-m", "oarlock", "demo", "--data", stripes), "test accuracy") > 0.9


IMAGES, LABELS = "t10k-images-idx3-ubyte.gz", "train-labels-idx1-ubyte"


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        (IMAGES, None, "apt-get install dataset-fashion-mnist"),
        (IMAGES, lambda content: content[:999], "cannot read"),
        (IMAGES, lambda content: idx(np.zeros((70, 28, 27))), "(70, 28, 27)"),
        (LABELS, lambda content: b"", "no IDX file of labels"),
        (LABELS, lambda content: content[:-1], "399 bytes"),
        (LABELS, lambda content: idx(np.zeros(5)), "400 train images but 5 labels"),
        (LABELS, lambda content: content[:-1] + b"\x0a", "label of 10"),
    ],
)
def test_demo_explains_bad_data(stripes, name, damage, message):
    path = stripes / name
    if damage:
        path.write_bytes(damage(path.read_bytes()))
    else:
        path.unlink()
    assert message in python("-m", "oarlock", "demo", "--data", stripes, status=1)


def test_char_gpt_learns_a_repeated_line(tmp_path):
    path = tmp_path / "song.txt"
    path.write_text("röw your boat ⛵\n" * 100, "utf-8")
    sizes = ["--layers=1", "--width=32", "--context=8", "--steps=150", "--learning-rate=0.01"]
    output = python(ROOT / "examples/char_gpt.py", path, *sizes, "--sample=80")
    assert "röw your boat ⛵\n" in output
    assert last_figure(output, "validation loss") < 0.3


def test_char_gpt_refuses_a_short_text(tmp_path):
    path = tmp_path / "short.txt"
    path.write_text("too short")
    assert "too few" in python(ROOT / "examples/char_gpt.py", path, status=2)


def test_burgers_pinn_approaches_the_solution(tmp_path):
    plot = tmp_path / "u.png"
    output = python(ROOT / "examples/burgers_pinn.py", "--steps=400", "--plot", plot)
    # Keeping the initial wave unchanged has an error of 0.59.
    assert last_figure(output, "relative L2 error") < 0.3
    assert "steps without Python: 397\n" in output
    assert plot.read_bytes().startswith(b"\x89PNG")


def test_gauss_newton_pinn_approaches_the_solution(tmp_path):
    plot = tmp_path / "u.png"
    output = python(ROOT / "examples/gauss_newton_pinn.py", "--steps=40", "--plot", plot)
    assert last_figure(output, "relative L2 error") < 1e-3
    assert plot.read_bytes().startswith(b"\x89PNG")


def test_fourier_operator_predicts_on_a_finer_grid(tmp_path):
    plot = tmp_path / "u.png"
    output = python(ROOT / "examples/fourier_operator.py", "--steps=300", "--plot", plot)
    # Predicting zero has an error of 1.
    assert last_figure(output, "relative L2 error") < 0.05
    assert "steps without Python: 297\n" in output
    assert plot.read_bytes().startswith(b"\x89PNG")


BENCH = ROOT / "bench/run.py"
# After six steps. PyTorch, Paddle and JAX all give these.
LOSSES = {
    "add": -4.86339,
    "chain": 0.220524,
    "wide": 2.09577,
    "mlp": 0.492015,
    "pinn": 0.00527698,
    "lstm": 0.253779,
    "cnn": 2.16539,
    "gpt": 2.90831,
}


def test_benchmark_reaches_the_losses_of_other_frameworks(tmp_path):
    chart = tmp_path / "chart.svg"
    output = python(BENCH, "--turns=1", "--seconds=0.001", "--chart", chart, "--peers")
    modes, *rows = output.partition("Loss after six steps\n")[2].partition("\n\n")[0].splitlines()
    assert modes.split() == ["oarlock", "default", "full_graph"]
    for column in range(3):
        losses = {name: float(cells[column]) for name, *cells in map(str.split, rows)}
        assert losses == pytest.approx(LOSSES, rel=1e-3)
    assert all(name in chart.read_text() for name in LOSSES)


@pytest.mark.parametrize("bias", [0, 1])
def test_benchmark_compares_with_a_peer_only_if_it_agrees(tmp_path, bias):
    # Oarlock stands in for Paddle, with a fault if `bias` is 1.
    (tmp_path / "paddle.py").write_text(
        "import oarlock\n"
        "def __getattr__(name): return getattr(oarlock, name)\n"
        f"def tanh(x): return oarlock.tanh(x) + {bias}\n"
    )
    output = python(
        *(BENCH, "chain", "--turns=2", "--seconds=0.001", "--peers=paddle"),
        status=bias,
        OARLOCK_BENCH_PADDLE=sys.executable,
        PYTHONPATH=os.pathsep.join([str(tmp_path), *sys.path]),
    )
    assert re.search("losses .* disagree" if bias else r"\nchain .* [\d.]+ \([\d.-]+\)", output)


def test_soak_shows_flat_memory():
    rows = [
        line.split() for line in python(BENCH, "mlp", "--soak", "--steps=50").splitlines()[-10:]
    ]
    assert [int(row[0]) for row in rows] == list(range(5, 51, 5))
    assert len({(allocated, buffers) for _, _, allocated, _, buffers, _ in rows}) == 1
