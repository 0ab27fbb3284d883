"""Hooks around a layer's forward."""

import copy
import pickle
import subprocess
import sys

import numpy as np
import pytest

import oarlock as paddle
from oarlock import nn


class Echo(nn.Layer):
    def forward(self, *inputs, **kwargs):
        return inputs, kwargs


def doubled(layer, inputs, output):
    return output * 2


@pytest.mark.parametrize(
    ("result", "inputs"), [(None, (1,)), (5, (5,)), ((5, 6), (5, 6)), ([5, 6], ([5, 6],))]
)
def test_pre_hook_replaces_inputs(result, inputs):
    layer = Echo()
    layer.register_forward_pre_hook(lambda *_: result)
    assert layer(1, layer=2) == (inputs, {"layer": 2})
    assert layer.forward(1) == ((1,), {})


def test_hooks_with_kwargs():
    layer = Echo()
    layer.register_forward_pre_hook(lambda _, a, k: (a * 2, {"z": k["y"]}), with_kwargs=True)
    layer.register_forward_post_hook(lambda *arguments: arguments, with_kwargs=True)
    assert layer(1, y=2) == (layer, (1, 1), {"z": 2}, ((1, 1), {"z": 2}))
    layer.register_forward_pre_hook(lambda *_: 5, with_kwargs=True)
    with pytest.raises(RuntimeError, match="must return None or"):
        layer(1, y=2)
    with pytest.raises(TypeError, match="callable"):
        layer.register_forward_post_hook(3)


def test_order_and_removal():
    layer, log = Echo(), []
    layer.register_forward_post_hook(lambda *_: log.append("d"))
    layer.register_forward_post_hook(lambda *_: log.append("c"), prepend=True)
    once = layer.register_forward_pre_hook(lambda *_: log.append("a") or once.remove())
    layer.register_forward_pre_hook(lambda *_: log.append("b"))
    layer()
    once.remove()
    layer()
    assert "".join(log) == "abcdbcd"


def test_a_layer_without_hooks_is_called_directly():
    layer = Echo()
    handle = layer.register_forward_post_hook(doubled)
    assert layer.__call__ != layer.forward
    handle.remove()
    assert layer.__call__ == layer.forward


def test_always_call_runs_once_after_an_error():
    layer, log = nn.Layer(), []
    layer.register_forward_post_hook(lambda *_: log.append("plain"))
    layer.register_forward_post_hook(lambda *_: 1 / 0, always_call=True)
    layer.register_forward_post_hook(lambda _, *rest: log.append(rest), always_call=True)
    with pytest.raises(NotImplementedError), pytest.warns(UserWarning, match="ZeroDivision"):
        layer(1)
    assert log == [((1,), None)]


def test_a_copy_has_hooks_of_its_own():
    layer = nn.Identity()
    handle = layer.register_forward_post_hook(doubled)
    twin = copy.deepcopy(layer)
    handle.remove()
    assert (layer(3), twin(3)) == (3, 6)


def test_hooks_reach_another_process():
    layer = nn.Identity()
    layer.register_forward_pre_hook(slice)
    code = "import pickle, sys; assert pickle.load(sys.stdin.buffer)(3).stop == (3,)"
    subprocess.run([sys.executable, "-c", code], input=pickle.dumps(layer), check=True)


@pytest.mark.parametrize("full_graph", [False, True])
@pytest.mark.parametrize("hooked", ["model", "sublayer"])
def test_static_layers_follow_their_hooks(full_graph, hooked):
    model, x = nn.Sequential(nn.Linear(2, 2)), paddle.ones([1, 2])
    plain = model(x).numpy()
    paddle.jit.to_static(model, full_graph=full_graph)

    def check(expected):
        for _ in range(4):
            np.testing.assert_array_equal(model(x).numpy(), expected)

    check(plain)
    handle = (model if hooked == "model" else model[0]).register_forward_post_hook(doubled)
    check(plain * 2)
    handle.remove()
    check(plain)


def test_saved_programs_include_hooks(tmp_path):
    layer, x = nn.Linear(2, 2), paddle.ones([1, 2])
    layer.register_forward_post_hook(doubled)
    paddle.jit.save(layer, tmp_path / "model", [x])
    loaded = paddle.jit.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded(x).numpy(), layer.forward(x).numpy() * 2)


def test_the_nan_check_names_the_layer_of_a_hook():
    model = nn.Sequential(("act", nn.Tanh()))
    model.act.register_forward_post_hook(lambda _, inputs, output: paddle.log(-output))
    paddle.set_flags({"FLAGS_check_nan_inf": True})
    try:
        with pytest.raises(RuntimeError, match=r"Sequential(#\d+)?\.act"):
            model(paddle.ones([1]))
    finally:
        paddle.set_flags({"FLAGS_check_nan_inf": False})
