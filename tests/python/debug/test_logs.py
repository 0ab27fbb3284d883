"""vlog_guard, backward_vlog_guard and FLAGS_log_memory_stats."""

import re

import pytest

import oarlock as paddle
from oarlock.base.framework import backward_vlog_guard, vlog_guard
from support.debugging import Model, batch, names_line
from support.graphs import leaf


@pytest.fixture
def logged(capfd):
    """The lines since the last call that start with one of these words."""

    def read(*words):
        lines = [x.removeprefix("oarlock: ") for x in capfd.readouterr().err.splitlines()]
        return [line for line in lines if line.startswith(words or "")]

    return read


def test_each_level_adds_lines(logged):
    x = leaf([0.0, 1.0])
    seen = []
    for level in range(5):
        with vlog_guard(level):
            x.exp().backward()  # logged
        seen.append(logged())
    assert seen[0] == []
    assert seen[1] == seen[2] == ["backward begins", "backward has run 2 nodes"]
    assert seen[3][0].startswith("op exp(float64[2]) -> float64[2] at ")
    assert names_line(seen[3][0], "logged")
    assert [line.split()[1] for line in seen[3] if line.startswith("node")] == ["exp", "leaf"]
    assert "op exp gave float64[2] in [1, 2.71828]" in set(seen[4]) - set(seen[3])
    assert "node exp gave input 0 float64[2] in [1, 2.71828]" in seen[4]
    x.exp().backward()
    assert logged() == []


@pytest.mark.parametrize(
    ("modules", "words"),
    [
        ({"ops": 3}, {"op"}),
        ({"dygraph_functions": 3, "kern*": 3}, {"op", "kernel"}),
        ({"*": 3, "ops": 0, "api": 0}, {"backward", "node"}),
    ],
)
def test_modules(modules, words, logged):
    with vlog_guard(modules):
        leaf([1.0]).exp().backward()
    assert {line.split()[0] for line in logged()} == words


def test_guards_nest_over_the_flag(set_flags, logged):
    set_flags(v=3)
    x = paddle.to_tensor([1.0])
    with vlog_guard({"kernels": 0}):
        x.exp()
        with vlog_guard(0):
            x.sin()
    x.cos()
    names = [re.match(r"\w+ \w+", line)[0] for line in logged()]
    assert names[-3:] == ["op exp", "op cos", "kernel cos"]


@pytest.mark.parametrize(
    ("guard", "argument", "error"),
    [
        (vlog_guard, 1.5, TypeError),
        (vlog_guard, {"ops": "3"}, TypeError),
        (vlog_guard, {"opz": 3}, ValueError),
        (vlog_guard, -1, ValueError),
        (backward_vlog_guard, {"ops": 3}, AssertionError),
        (backward_vlog_guard, -1, ValueError),
    ],
)
def test_bad_levels(guard, argument, error):
    with pytest.raises(error, match="vlog_guard"), guard(argument):
        pass


@pytest.mark.parametrize("mode", [None, False, True])
def test_backward_guard_logs_only_the_nodes_made_inside(mode, logged):
    def function(x):
        y = x.sin()
        with backward_vlog_guard(3):
            y = y.tanh().exp()
        return y.cos()

    run = function if mode is None else paddle.jit.to_static(function, full_graph=mode)
    for _ in range(4):
        y = run(leaf([1.0]))
        assert logged() == []
        y.backward()
        assert [line.split()[1] for line in logged("node")] == ["exp", "tanh"]


def test_the_choice_of_a_kernel_is_explained(set_flags, logged):
    def choice(size, dtype="float32"):
        x = paddle.ones([size, size], dtype)
        with vlog_guard({"kernels": 3}):
            x @ x
        (line,) = logged("kernel matmul")
        return line

    assert "plain on cpu for float32; not onednn, as it is expected to be slower" in choice(4)
    assert "not onednn, as it does not take this dtype" in choice(4, "float64")
    assert "widened to float32" in choice(4, "float16")
    has_onednn = any("onednn" in name.lower() for name in paddle._C.backends())
    assert ("matmul: onednn on cpu" if has_onednn else "it is not installed") in choice(1024)
    set_flags(use_onednn=False)
    assert "not onednn, as FLAGS_use_onednn is off" in choice(1024)
    set_flags(cpu_deterministic=True)
    assert "not openblas, as FLAGS_cpu_deterministic is on" in choice(4, "float64")


@pytest.mark.parametrize("static", [False, True])
def test_memory_is_logged_after_each_node(static, set_flags, logged):
    def function(x):
        return x.exp().tanh().exp().sum()

    x = paddle.zeros([1 << 18])  # One MB.
    x.stop_gradient = False
    set_flags(log_memory_stats=True)
    y = (paddle.jit.to_static(function) if static else function)(x)
    y.backward()
    lines = logged("memory after")
    assert [line.split()[2] for line in lines] == ["sum:", "exp:", "tanh:", "exp:", "leaf:"]
    figures = [[float(n) for n in re.findall(r"([\d.]+) MB", line)] for line in lines]
    assert figures[1][0] - figures[3][0] == pytest.approx(2, abs=0.01)
    for allocated, reserved, peak_allocated, peak_reserved in figures:
        assert allocated <= min(reserved, peak_allocated)
        assert max(reserved, peak_allocated) <= peak_reserved


def test_an_op_is_logged_with_its_layer(logged):
    model = Model()
    with vlog_guard({"ops": 3}):
        model(batch())
    assert re.search(r" in Model\S*\.encoder\.layers\.0\.attn\.fc at ", logged("op linear")[0])
