"""Layer's methods under PyTorch's names, its casts, and the hooks of its state dict."""

import pytest

import oarlock as paddle
from oarlock import nn


@pytest.fixture
def net():
    net = nn.Sequential(nn.Linear(2, 2), nn.Sequential(nn.LayerNorm(2)))
    net.register_buffer("count", paddle.to_tensor([2049], "int32"))
    net.register_buffer("scratch", paddle.ones([1]), persistable=False)
    return net


def test_members_by_path(net):
    assert [path for path, _ in net.named_modules()] == ["", "0", "1", "1.0"]
    assert [net.get_submodule(path) for path, _ in net.named_modules()] == list(net.modules())
    assert net.get_parameter("1.0.bias") is net[1][0].bias and net.get_buffer("count") is net.count
    net.set_submodule("1.0", tanh := nn.Tanh())
    net.set_sublayer("1.last", nn.ReLU())
    assert net[1][0] is tanh and net(paddle.ones([1, 2])).min() >= 0
    for call in (
        lambda: net.get_buffer("0.weight"),
        lambda: net.get_sublayer("1.5.weight"),
        lambda: net.set_sublayer("count", tanh),
        lambda: net.set_sublayer("new", tanh, strict=True),
    ):
        with pytest.raises(AttributeError, match="has no"):
            call()


@pytest.mark.parametrize(
    ("method", "dtype"),
    [("half", "float16"), ("double", "float64"), ("float16", "float16"), ("bfloat16", "bfloat16")],
)
def test_casts_leave_integers_whole(net, method, dtype):
    assert getattr(net, method)() is net
    assert {x.dtype for x in (*net.parameters(), net.scratch)} == {getattr(paddle, dtype)}
    assert (net.count.dtype, net.count.item()) == (paddle.int32, 2049)


def test_a_cast_can_leave_layers_out(net):
    net.bfloat16(excluded_layers=[nn.LayerNorm])
    assert (net[0].bias.dtype, net[1][0].bias.dtype) == (paddle.bfloat16, paddle.float32)


def test_a_strict_load_that_fails_writes_nothing(net):
    state = {key: paddle.full_like(value, 7) for key, value in net.state_dict().items()}
    for wrong, words in (
        (state | {"other": net.count}, r"Unexpected keys: \['other'\]"),
        (state | {"0.bias": paddle.ones([3]).numpy()}, r"Other shapes: \['0.bias'\]"),
        ({"count": state["count"]}, "Missing keys"),
    ):
        with pytest.raises(RuntimeError, match=words):
            net.load_state_dict(wrong)
    assert net.count.item() == 2049
    assert net.load_state_dict(state | {"x": 1}, strict=False).unexpected_keys == ["x"]
    assert net.load_state_dict(state) == ([], []) and net.count.item() == 7


def test_gradients(net):
    net(paddle.ones([1, 2])).sum().backward()
    net.zero_grad(set_to_none=False)
    assert net[1][0].bias.grad.tolist() == [0, 0]
    net.zero_grad()
    assert net[1][0].bias.grad is None
    assert net.requires_grad_(False)(paddle.ones([1, 2])).stop_gradient


def test_a_hook_edits_or_replaces_the_state_dict(net):
    inner = net[0].register_state_dict_hook(lambda state: state.__delitem__("0.bias"))
    outer = net.register_state_dict_hook(lambda state: {"keys": list(state)})
    assert net.state_dict() == {"keys": ["count", "0.weight", "1.0.weight", "1.0.bias"]}
    assert len(net.state_dict(use_hook=False)) == 5
    inner.remove(), outer.remove()
    assert set(net.to_static_state_dict()) == {*net.state_dict(), "scratch"} > {"0.bias"}
