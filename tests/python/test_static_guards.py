"""With full_graph, Python is skipped only while all that it can reach stays the same."""

import abc
import argparse
import collections
import contextlib
import cProfile
import dataclasses
import datetime
import enum
import functools
import gc
import itertools
import logging
import math
import operator
import os
import pathlib
import pstats
import random
import sys
import threading
import time
import types
import typing
import weakref

import numpy as np
import pytest

import oarlock as paddle
from oarlock import nn
from oarlock.jit import enable_to_static, explain, to_static
from static_cases import compare_with_eager, data
from test_static_behaviour import Halving, batch, small_net

static = to_static(full_graph=True)


@pytest.fixture(autouse=True)
def no_collections():
    """An earlier test's optimizer that dies now would outdate all traces, and change the counts."""
    gc.disable()
    yield
    gc.enable()


class Plain:
    scale = 2

    def __init__(self, **attributes):
        vars(self).update(attributes)

    @property
    def doubled(self):
        return self.scale * 2

    def __call__(self, x):
        return x * self.scale


class Slotted:
    __slots__ = ("scale",)


class Items(dict):
    def __getattr__(self, name):
        return self[name]


class Mode(enum.Enum):
    LOW = 2
    HIGH = 3


class Pair(typing.NamedTuple):
    scales: list


@dataclasses.dataclass
class Record:
    scale: float = 2

    def apply(self, x):
        return x * self.scale * self.more[0]


def module_of(source):
    module = types.ModuleType("settings")
    exec(source, vars(module))
    return module


def layer_with(forward, **attributes):
    layer = type("Net", (nn.Layer,), {"forward": forward})()
    for name, value in attributes.items():
        setattr(layer, name, value)
    return layer


def setting(owner, name="scale", value=3):
    return functools.partial(setattr, owner, name, value)


def putting(container, key=0, value=3):
    return functools.partial(operator.setitem, container, key, value)


def closure():
    scale = 2

    def change():
        nonlocal scale
        scale = 3

    return lambda x: x * scale, change


def defaults():
    def function(x, scale=2):
        return x * scale

    return function, setting(function, "__defaults__", (3,))


def keyword_defaults():
    def function(x, *, scale=2):
        return x * scale

    return function, putting(function.__kwdefaults__, "scale")


def function_attribute():
    def helper():
        pass

    helper.scale = 2
    return lambda x: x * helper.scale, setting(helper)


def slot():
    owner = Slotted()
    owner.scale = 2
    return lambda x: x * owner.scale, setting(owner)


def tensor_attribute():
    weight = nn.Parameter(data(0))
    weight.scale = 2
    return lambda x: x * weight.scale, setting(weight)


def generator_function():
    scales = [2]

    def each():
        yield from scales

    return lambda x: x * sum(each()), putting(scales)


def context_manager():
    scales = [2]

    @contextlib.contextmanager
    def scaled():
        yield scales[0]

    @paddle.no_grad()
    def function(x):
        with scaled() as scale:
            return x * scale

    return function, putting(scales)


def with_state(make, function, change):
    def case():
        state = make()
        return functools.partial(function, state), lambda: change(state)

    return case


def in_module(source, change):
    def case():
        module = module_of(source)
        return module.function, lambda: change(module)

    return case


def in_layer(forward, make, change):
    def case():
        layer = layer_with(forward, state=make())
        return nn.Sequential(nn.Tanh(), layer), lambda: change(layer.state)

    return case


def set_scale(owner):
    owner.scale = 3


def set_first(container):
    container[0] = 3


def subclass():
    return type("Leaf", (type("Middle", (Plain,), {}),), {})()


CHANGES = {
    "closure": closure,
    "defaults": defaults,
    "keyword defaults": keyword_defaults,
    "function attribute": function_attribute,
    "slot": slot,
    "tensor attribute": tensor_attribute,
    "generator function": generator_function,
    "context manager": context_manager,
    "global": in_module("scale = 2\ndef function(x): return x * scale", set_scale),
    "callee's global": in_module(
        "scale = 2\ndef get(): return [scale for _ in 'a'][0]\ndef function(x): return x * get()",
        set_scale,
    ),
    "callee": in_module(
        "def get(): return 2\ndef function(x): return x * get()",
        lambda module: setattr(module, "get", lambda: 3),
    ),
    "callee's code": in_module(
        "def get(): return 2\ndef function(x): return x * get()",
        lambda module: setattr(module.get, "__code__", (lambda: 3).__code__),
    ),
    "eval": in_module(
        "scale, code = 2, compile('scale', '', 'eval')\ndef function(x): return x * eval(code)",
        set_scale,
    ),
    "cached object": with_state(
        lambda: (get := functools.lru_cache(Plain), get())[0],
        lambda s, x: s()(x),
        lambda s: set_scale(s()),
    ),
    "shadowed builtin": in_module(
        "def function(x): return x * min(2, 3)", lambda module: setattr(module, "min", max)
    ),
    "module attribute": with_state(lambda: module_of("scale = 2"), Plain.__call__, set_scale),
    "new module attribute": with_state(
        lambda: module_of(""), lambda s, x: x * getattr(s, "scale", 2), set_scale
    ),
    "attribute": with_state(lambda: Plain(scale=2), lambda s, x: s(x), set_scale),
    "attribute over the class's": with_state(Plain, lambda s, x: x * s.doubled, set_scale),
    "base's attribute": with_state(
        subclass, lambda s, x: s(x), lambda s: set_scale(type(s).__base__)
    ),
    "class's list": with_state(
        lambda: type("Config", (), {"scales": [2]}),
        lambda s, x: x * s.scales[0],
        lambda s: set_first(s.scales),
    ),
    "method": with_state(
        subclass, lambda s, x: s(x), lambda s: setattr(type(s), "__call__", lambda _, x: -x)
    ),
    "__dict__": with_state(
        Plain, lambda s, x: s(x), lambda s: setattr(s, "__dict__", {"scale": 3})
    ),
    "computed name": with_state(
        lambda: Plain(s1=2),
        lambda s, x: x * getattr(s, f"s{x.ndim}"),
        lambda s: setattr(s, "s1", 3),
    ),
    "vars": with_state(lambda: Plain(scale=2), lambda s, x: x * sum(vars(s).values()), set_scale),
    "attrgetter": with_state(
        lambda: (Plain(gain=2), operator.attrgetter("gain")),
        lambda s, x: x * s[1](s[0]),
        lambda s: setattr(s[0], "gain", 3),
    ),
    "getattr by another name": with_state(
        lambda: (Plain(gain=2), getattr, "gain"),
        lambda s, x: x * s[1](s[0], s[2]),
        lambda s: setattr(s[0], "gain", 3),
    ),
    "template": with_state(
        lambda: Plain(gain=2, template="{0.gain}"),
        lambda s, x: x * int(s.template.format(s)),
        lambda s: setattr(s, "gain", 3),
    ),
    "registered class": with_state(
        lambda: abc.ABCMeta("Kind", (), {}),
        lambda s, x: x * (1 + isinstance(1, s)),
        lambda s: s.register(int),
    ),
    "array's base": with_state(
        lambda: np.ones(4)[2:], lambda s, x: x * float(s.base[0]), lambda s: set_first(s.base)
    ),
    "namespace": with_state(lambda: types.SimpleNamespace(scale=2), Plain.__call__, set_scale),
    "argparse": with_state(lambda: argparse.Namespace(scale=2), Plain.__call__, set_scale),
    "dataclass": with_state(Record, Plain.__call__, set_scale),
    "dict with attributes": with_state(
        lambda: Items(scale=2), Plain.__call__, lambda s: s.update(scale=3)
    ),
    "UserDict": with_state(lambda: collections.UserDict({0: 2}), lambda s, x: x * s[0], set_first),
    "named tuple": with_state(
        lambda: Pair([2]), lambda s, x: x * s.scales[0], lambda s: set_first(s.scales)
    ),
    "enum": with_state(
        lambda: [Mode.LOW], lambda s, x: x * s[0].value, lambda s: s.insert(0, Mode.HIGH)
    ),
    "sign of zero": with_state(
        lambda: [0.0], lambda s, x: x * math.copysign(1, s[0]), lambda s: putting(s, 0, -0.0)()
    ),
    "set": with_state(set, lambda s, x: x * (2 + ("a" in s)), lambda s: s.add("a")),
    "deque": with_state(lambda: collections.deque([2]), lambda s, x: x * s[0], set_first),
    "order": with_state(
        lambda: collections.OrderedDict(a=2, b=3),
        lambda s, x: x * next(iter(s.values())),
        lambda s: s.move_to_end("a"),
    ),
    "bound builtin": with_state(
        lambda: {0: 2}.get, lambda s, x: x * s(0), lambda s: set_first(s.__self__)
    ),
    "weak reference": with_state(
        lambda: (target := Plain(), weakref.ref(target)),
        lambda s, x: s[1]()(x),
        lambda s: set_scale(s[0]),
    ),
    "array": with_state(lambda: np.ones(3), lambda s, x: x * paddle.to_tensor(s), set_first),
    "array's element": with_state(
        lambda: np.ones(6)[::2], lambda s, x: x * float(np.sqrt(s.sum())), set_first
    ),
    "tensor": with_state(lambda: [data(0)], lambda s, x: x * s[0], lambda s: s.insert(0, data(1))),
    "tensor's shape": with_state(
        lambda: data(0, 2, 3), lambda s, x: x * s.shape[0], lambda s: s.reshape_([3, 2])
    ),
    "layer's list": in_layer(lambda self, x: x * self.state[0], lambda: [2], set_first),
    "layer's dict": in_layer(lambda self, x: x * self.state[0], lambda: {0: 2}, set_first),
    "layer's config": in_layer(lambda self, x: x * self.state.scale, Plain, set_scale),
    "layer's plain list of layers": in_layer(
        lambda self, x: self.state[-1](x), lambda: [nn.ReLU(), nn.Tanh()], list.pop
    ),
}


@pytest.mark.parametrize("name", CHANGES)
def test_a_change_is_seen_and_skipping_resumes(name):
    function, change = CHANGES[name]()
    wrapped, x, results = static(lambda x: function(x)), data(5), []
    for skips in (2, 4):
        results.append(function(x).tolist())
        for _ in range(4):
            assert wrapped(x).tolist() == results[-1]
        assert explain(wrapped).skips == skips, explain(wrapped)
        if skips == 2:
            change()
    assert results[0] != results[1]


def record_with_more():
    record = Record()
    record.more = [1]
    return record


@pytest.mark.parametrize(
    ("make", "function", "change"),
    [
        (Plain, lambda x, s: s(x), set_scale),
        (lambda: Plain(inner=[Plain()]), lambda x, s: s.inner[0](x), lambda s: set_scale(*s.inner)),
        (lambda: [subclass()], lambda x, s: s[0](x), lambda s: set_scale(type(s[0]))),
        (record_with_more, lambda x, s: s.apply(x), lambda s: set_first(s.more)),
        (lambda: type("List", (list,), {"scale": 2})(), lambda x, s: x * s.scale, set_scale),
        (lambda: functools.partial(Plain()), lambda x, s: s(x), lambda s: set_scale(s.func)),
    ],
)
def test_a_change_inside_an_argument_is_seen(make, function, change):
    wrapped, state, x = static(function), make(), data(0)
    for _ in range(4):
        before = wrapped(x, state).tolist()
    assert explain(wrapped).skips == 2
    change(state)
    assert wrapped(x, state).tolist() == function(x, state).tolist() != before


def test_a_module_that_is_imported_inside(monkeypatch):
    monkeypatch.setitem(sys.modules, "some_settings", module_of("scale = 2"))

    @static
    def function(x):
        from some_settings import scale

        return x * scale

    assert [function(paddle.ones([])).item() for _ in range(4)] == [2] * 4
    assert explain(function).skips == 2
    sys.modules["some_settings"].scale = 3
    assert function(paddle.ones([])).item() == 3


def test_a_patched_function_of_the_library(monkeypatch):
    net = static(nn.Sequential(nn.Dropout(0.0)))
    assert [net(paddle.ones([])).item() for _ in range(4)] == [1] * 4
    assert explain(net).skips == 2
    monkeypatch.setattr(nn.functional, "dropout", lambda x, *args, **kwargs: x * 2)
    assert net(paddle.ones([])).item() == 2


def test_a_new_attribute_of_the_library(monkeypatch):
    function = static(lambda x: x * getattr(paddle, "gain", 2))
    assert [function(paddle.ones([])).item() for _ in range(4)] == [2] * 4
    monkeypatch.setattr(paddle, "gain", 3, raising=False)
    assert function(paddle.ones([])).item() == 3 and explain(function).skips == 2


@pytest.mark.parametrize("make", [list, dict, Record, lambda: tuple(range(2))])
def test_the_identity_of_a_container_among_the_arguments(make):
    special, other = make(), make()
    function = static(lambda x, a, b: x * (1 + (a is special) + 2 * (a is b[0])))
    for a, b, want in [(special, other, 2), (make(), other, 1), (other, other, 3)] * 2:
        assert [function(paddle.ones([]), a, [b]).item() for _ in range(4)] == [want] * 4
    assert explain(function).skips >= 12


def test_each_shape_may_run_other_code():
    scales = {"short": 2, "long": 3}

    def long(x):
        return x * scales["long"]

    function = static(lambda x: long(x) if len(x) > 1 else x * 2)
    for _ in range(3):
        assert [function(paddle.ones([size]))[0].item() for size in (1, 2)] == [2, 3]
    assert explain(function).skips == 2
    scales["long"] = 4
    assert function(paddle.ones([2]))[0].item() == 4


def test_the_attributes_of_a_tensor_argument():
    function = static(lambda x: x * getattr(x, "gain", 1) * (1 + isinstance(x, nn.Parameter)))
    for _ in range(4):
        assert function(paddle.ones([])).item() == 1
    assert function(nn.Parameter(paddle.ones([]), requires_grad=False)).item() == 2
    for scale in [2, 2, 2, 2, 3]:
        x = paddle.ones([])
        x.gain = scale
        assert function(x).item() == scale


def test_an_argument_that_the_function_knows():
    special = paddle.ones([])
    function = static(lambda x: x * (2 if x is special else 1))
    ordinary = [paddle.ones([]) for _ in range(4)]
    assert [function(x).item() for x in [*ordinary, special]] == [1, 1, 1, 1, 2]


def test_freezing_a_tensor_whose_memory_is_also_an_argument():
    w = data(0, grad=True)
    function = static(lambda x: x * w)
    for is_frozen in [False] * 4 + [True] * 4 + [False]:
        w.stop_gradient = is_frozen
        assert function(w.detach()).stop_gradient == is_frozen


def test_a_tensor_that_the_first_call_puts_in_place_is_no_constant():
    second = paddle.zeros([2])
    state = [paddle.zeros([2])]

    @static
    def function(x):
        result, state[0] = x * state[0].exp(), second
        return result

    for _ in range(4):
        function(paddle.ones([2]))
    second.fill_(-math.inf)
    assert function(paddle.ones([2])).tolist() == [0, 0] and explain(function).skips > 0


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


class Trainer:
    """Most of its state changes between steps, and is none of the step's business."""

    def __init__(self, kind, wrap):
        self.net, self.rate, self.rng = small_net(), Halving(0.1), np.random.default_rng(0)
        self.optimizer = kind(
            self.rate,
            parameters=[{"params": self.net.parameters()}],
            weight_decay=0.01,
            grad_clip=nn.ClipGradByGlobalNorm(0.5),
        )
        self.options = argparse.Namespace(smoothing=0.1, verbose=False, started=time.time())
        self.logger, self.losses, self.steps = logging.getLogger(), [], 0
        self.learn = wrap(self.learn)

    def learn(self, x, labels):
        assert x.ndim == 2
        with paddle.amp.auto_cast(enable=False):
            logits = self.net(x) / math.sqrt(getattr(self.options, "heat", 2))
        loss = nn.functional.cross_entropy(logits, labels, label_smoothing=self.options.smoothing)
        if self.options.verbose:
            print(loss)
            self.logger.info("learning")
        loss.backward()
        self.optimizer.step()
        self.optimizer.clear_grad()
        return loss

    def train(self):
        for i in range(12):
            self.options.started = time.time()
            self.losses.append(self.learn(*batch(int(self.rng.integers(9)) + i)))
            self.steps += 1
            self.rate.step()
        return self.losses


@pytest.mark.parametrize("kind", ["SGD", "Momentum", "Adam", "AdamW", "RMSProp"])
def test_an_ordinary_trainer_is_skipped(kind):
    (report,) = compare_with_eager(
        lambda wrap: Trainer(getattr(paddle.optimizer, kind), wrap).train(), full_graph=True
    )
    assert report.skips >= 9


def by_names(self, x):
    return getattr(nn.functional, self.activation)(getattr(self, f"fc{x.ndim - 2}")(x))


@pytest.mark.parametrize(
    ("make", "shape"),
    [
        (lambda: nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 8), 2), [2, 3, 4]),
        (lambda: nn.LSTM(4, 3, 2, direction="bidirect"), [2, 3, 4]),
        (lambda: layer_with(by_names, fc0=nn.Linear(4, 4), activation="relu"), [2, 4]),
        (paddle.vision.models.LeNet, [1, 1, 28, 28]),
    ],
)
def test_the_librarys_models_are_skipped(make, shape):
    net = static(make())
    for _ in range(4):
        net(paddle.ones(shape))
    assert explain(net).skips == 2


def test_a_schedulers_fields_count_where_the_step_names_them():
    def case(wrap):
        w, rate = data(0, grad=True), Halving(0.1)
        sgd = paddle.optimizer.SGD(rate, parameters=[w])

        def step():
            (w * sgd._learning_rate.last_epoch).sum().backward()
            sgd.step()
            sgd.clear_grad()

        step = wrap(step)
        for i in range(12):
            if i % 5 == 4:
                rate.step()
            step()
            yield w

    assert compare_with_eager(case, full_graph=True)[0].skips > 0


def test_guards_keep_nothing_alive():
    state = {"config": Plain(scale=2, inner=[Plain()]), "array": np.ones(3), "tensor": data(0)}
    function = static(lambda x, other: other(state["config"].inner[0](x)))
    other = Plain()
    for _ in range(4):
        function(data(0), other)
    assert explain(function).skips == 2
    references = [weakref.ref(x) for x in (other, *state.values(), *state["config"].inner)]
    state.clear()
    del other
    assert [reference() for reference in references] == [None] * 5
    with pytest.raises(KeyError):
        function(data(0), Plain())


def test_a_cycle_through_a_static_function_is_collected():
    trainer = Trainer(paddle.optimizer.SGD, static)
    trainer.train()
    reference = weakref.ref(trainer)
    del trainer
    gc.collect()
    assert reference() is None


def test_the_collectors_finalizers_are_no_part_of_a_call():
    class Cycle:
        def __del__(self):
            pass

    function = static(lambda x: [[] for _ in range(20_000)] and x * 2)  # That starts a collection.
    gc.collect()
    gc.enable()
    for _ in range(4):
        x, garbage = data(0), Cycle()
        garbage.itself = garbage
        del garbage
        function(x)
    assert explain(function).skips == 2


def test_a_new_object_at_an_old_address():
    state = [None]
    function = static(lambda x: x * state[0][0])
    for scale in range(5):
        state[0] = None
        state[0] = [scale]
        assert [function(paddle.ones([])).item() for _ in range(3)] == [scale] * 3


def test_a_profiler_goes_on_seeing_the_function():
    def inner(x):
        return x * 2

    function = static(lambda x: inner(x))
    with cProfile.Profile() as profile:
        for _ in range(4):
            function(data(0))
        inner(1)
    calls = {name: entry[0] for (_, _, name), entry in pstats.Stats(profile).stats.items()}
    assert (calls["inner"], explain(function).skips) == (3, 2)


def test_arrays_become_tensors():
    function = static(lambda x, more: (x * 2, more["y"][0], more["names"]))
    names = np.array(["a"])
    x, y, same = function(np.ones(2, "int32"), more={"y": (np.zeros(()),), "names": names})
    assert (x.dtype, y.dtype, y.shape) == (paddle.int32, paddle.float64, [])
    assert same is names


def test_arrays_stay_in_the_default_mode_and_when_switched_off():
    assert to_static(type)(np.ones(1)) is np.ndarray
    assert to_static(lambda: static(type)(np.ones(1)))() is paddle.Tensor
    enable_to_static(False)
    try:
        assert static(type)(np.ones(1)) is np.ndarray
    finally:
        enable_to_static(True)


def test_a_write_to_an_array_argument_reaches_the_array():
    function, array = static(lambda x: x.add_(1).sum()), np.zeros(2)
    assert [function(array).item() for _ in range(5)] == [2, 4, 6, 8, 10]
    assert array.tolist() == [5, 5] and explain(function).skips > 0
