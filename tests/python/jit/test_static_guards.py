"""With full_graph, Python is skipped only while all that it can reach stays the same."""

import abc
import argparse
import collections
import contextlib
import enum
import functools
import math
import operator
import sys
import types
import typing
import weakref

import numpy as np
import pytest

import oarlock as paddle
from oarlock import nn
from oarlock.jit import explain
from support.guarded_state import Plain, Record, layer_with, module_of, static
from support.static_cases import data

pytestmark = pytest.mark.usefixtures("no_collections")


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
