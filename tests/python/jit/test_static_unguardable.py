"""With full_graph, a function that changes state, or reads what no guard can watch, still runs."""

import datetime
import functools
import itertools
import logging
import os
import pathlib
import random
import threading
import time

import numpy as np
import pytest

import oarlock as paddle
from oarlock.jit import explain
from support.guarded_state import Plain, module_of, static
from support.static_cases import compare_with_eager, data

pytestmark = pytest.mark.usefixtures("no_collections")


def count_in(owner):
    owner.scale += 1
    return owner.scale


def with_scale(owner):
    owner.scale = 0
    return owner


def count_up():
    yield from itertools.count()


def append_to(items):
    items.append(None)
    return len(items)


def add_to(array):
    array += 1
    return int(array[0])


def reseeded(module):
    module.seed(0)
    return module


# Each makes some state, and has a function that changes it and returns a number.
DRAWS = {
    "attribute": (Plain, count_in),
    "class": (lambda: type("Counter", (Plain,), {}), count_in),
    "global": (
        lambda: module_of("n = 0\ndef count():\n global n\n n += 1\n return n"),
        lambda module: module.count(),
    ),
    "static function": (lambda: with_scale(static(lambda: None)), count_in),
    "decorated function": (lambda: with_scale(paddle.no_grad(lambda: None)), count_in),
    "list": (list, append_to),
    "array": (lambda: np.zeros(1), add_to),
    "count": (itertools.count, next),
    "iterator": (lambda: iter(range(99)), next),
    "generator": (count_up, next),
    "thread-local": (lambda: type("Local", (threading.local,), {"scale": 0})(), count_in),
    "random": (lambda: reseeded(random), lambda module: module.random() * 9),
    "Random": (lambda: random.Random(0), lambda rng: rng.randint(0, 8)),
    "np.random": (lambda: reseeded(np.random), lambda module: module.rand() * 9),
    "RandomState": (lambda: np.random.RandomState(0), lambda rng: rng.randint(9)),
    "Generator": (lambda: np.random.default_rng(0), lambda rng: rng.integers(9)),
}


@pytest.mark.parametrize("name", DRAWS)
def test_a_function_that_changes_state_always_runs(name):
    def case(wrap):
        make, draw = DRAWS[name]
        state = make()
        function = wrap(lambda x: x * (2 if draw(state) % 9 >= 8 else 1))
        for _ in range(40):
            yield function(data(0))

    (report,) = compare_with_eager(case, full_graph=True)
    assert report.skips == 0 and report.breaks


UNGUARDABLE = {
    "time": lambda: time.time(),
    "now": lambda: datetime.datetime.now(),
    "partial": functools.partial(time.monotonic),
    "file": lambda: open(__file__).close(),
    "path": lambda: pathlib.Path(__file__).exists(),
    "environment": lambda: os.environ.get("SCALE"),
    "new Random": lambda: random.Random().random(),
    "new Generator": lambda: np.random.default_rng().random(),
    "SystemRandom": random.SystemRandom().random,
    "globals": lambda: globals()["__name__"],
    "print": lambda: print(end=""),
    "logging": lambda: logging.getLogger().debug("step"),
    "flags": lambda: paddle.get_flags("FLAGS_check_static"),
    "memory": lambda: paddle.device.memory_stats(),
    "large array": np.zeros(2**18).sum,
    "long list": ([0] * 200_000).__len__,
}


@pytest.mark.parametrize("name", UNGUARDABLE)
def test_a_function_that_reads_what_cannot_be_guarded_always_runs(name):
    read = UNGUARDABLE[name]
    function = static(lambda x: (read(), x * 2)[1])
    for _ in range(4):
        function(data(0))
    report = explain(function)
    assert report.skips == 0 and "`" in report.breaks[0].reason


def test_a_container_that_is_returned_stays_itself():
    kept, given = [], {}
    functions = static(lambda _: kept), static(lambda options: options)
    for _ in range(4):
        assert functions[0](given) is kept and functions[1](given) is given


def test_code_that_is_compiled_on_each_call():
    module = module_of("def function(x): return x * eval('scale')")
    function = static(module.function)
    for step in range(40):
        module.scale = step // 10
        assert function(paddle.ones([])).item() == step // 10


def test_a_checkpoint_that_is_loaded_inside(tmp_path):
    path = str(tmp_path / "scale")
    function = static(lambda x: x * paddle.load(path)["scale"])
    for scale in [2, 2, 2, 2, 3]:
        paddle.save({"scale": scale}, path)
        assert function(paddle.ones([])).item() == scale


def test_a_mode_that_is_left_changed():
    function = static(lambda: paddle.set_grad_enabled(False) and None)
    for _ in range(4):
        with paddle.enable_grad():
            function()
            assert not paddle.is_grad_enabled()


def test_explain_names_what_changes():
    calls = [0]

    @static
    def function():
        calls[0] += 1

    for _ in range(3):
        function()
    assert [entry.reason for entry in explain(function).breaks] == ["it changed `calls`"]


def test_skipping_resumes_once_state_stops_changing():
    state = Plain()
    function = static(lambda x: state(x))
    for step in range(70):
        state.scale = min(step, 60)
        assert function(paddle.ones([])).item() == state.scale
    assert explain(function).skips > 0


def test_a_function_that_is_never_skipped_pauses_its_tries():
    state = Plain()
    function = static(lambda x: state(x))
    for step in range(120):
        state.scale = step
        assert function(np.ones([])).item() == step and isinstance(function(data(0)), paddle.Tensor)
    assert "pauses its tries to skip" in explain(function).breaks[0].reason
    assert isinstance(function(np.ones(2)), paddle.Tensor)
    skips = explain(function).skips
    for _ in range(300):
        function(data(0))
    assert explain(function).skips > skips


def test_a_cache_that_fills_once_and_an_equal_number_do_not_stop_skipping():
    cache, state = {}, Plain()

    @static
    def function(x):
        if "mask" not in cache:
            cache["mask"] = paddle.to_tensor([1.0, 0.0])
        return state(x) * cache["mask"]

    for step in range(6):
        state.scale = 1.5 + step * 0.0
        assert function(paddle.ones([2])).tolist() == [1.5, 0]
    assert explain(function).skips == 4
