"""Layer, Parameter and the containers."""

import copy
import gc
import pickle
import weakref
from collections import OrderedDict

import numpy as np
import pytest

import oarlock as paddle
from oarlock import nn


class Net(nn.Layer):
    def __init__(self):
        super().__init__()
        self.fc = nn.Linear(2, 3)
        self.register_buffer("count", paddle.zeros([1]))
        self.gain = self.create_parameter([3])
        self.scratch = paddle.ones([2])
        self.again = self.fc

    def forward(self, x, shift=0):
        return self.fc(x) * self.gain + shift


def names(pairs):
    return [name for name, _ in pairs]


def test_call_runs_the_current_forward():
    net, x = Net(), paddle.ones([1, 2])
    np.testing.assert_array_equal(net(x, shift=1), net.forward(x) + 1)
    np.testing.assert_array_equal(nn.Layer.__call__(net, x), net.forward(x))
    net.forward = lambda x: "replaced"
    assert net(x) == "replaced"
    with pytest.raises(NotImplementedError, match="forward"):
        nn.Layer()(x)


def test_call_can_be_overridden():
    class Twice(nn.ReLU):
        def __call__(self, x):
            return 2 * super().__call__(x)

    assert Twice()(paddle.ones([])).item() == 2


def test_members_are_listed_in_paddles_order():
    net = Net()
    assert names(net.named_parameters()) == ["gain", "fc.weight", "fc.bias"]
    assert names(net.named_parameters("p", include_sublayers=False)) == ["p.gain"]
    assert len(list(net.named_parameters(remove_duplicate=False))) == 5
    assert names(net.named_buffers()) == ["count", "scratch"]
    assert names(net.named_sublayers("p", include_self=True)) == ["p", "p.fc"]
    assert net.sublayers() == list(net.children()) == [net.fc]
    keys = ["gain", "count", "fc.weight", "fc.bias", "again.weight", "again.bias"]
    assert list(net.state_dict()) == keys
    assert list(net.state_dict(None, False, "x.")) == ["x.gain", "x.count"]
    assert net.state_dict()["gain"] is net.gain
    assert net.state_dict(keep_vars=False)["gain"].stop_gradient


def test_assignment_replaces_and_deletion_unregisters():
    net = Net()
    net.count = paddle.ones([4])
    net.fc.bias = None
    del net.again, net.gain
    assert {k: v.shape for k, v in net.state_dict().items()} == {"count": [4], "fc.weight": [2, 3]}
    net.count = nn.Parameter(paddle.ones([1]))
    assert names(net.named_buffers()) == ["scratch"]
    assert net.parameters()[0] is net.count
    assert not hasattr(net, "gain")


@pytest.mark.parametrize("name", ["gain", "fc", "count"])
def test_a_member_cannot_become_a_plain_value(name):
    with pytest.raises(TypeError, match=name):
        setattr(Net(), name, 3)


def test_bad_registrations_are_refused():
    net = Net()
    for name in ["fc", "a.b", "", "train"]:
        with pytest.raises(KeyError):
            net.register_buffer(name, paddle.ones([1]))
        with pytest.raises(KeyError):
            net.add_parameter(name, net.gain)
    with pytest.raises(TypeError, match="Parameter"):
        net.add_parameter("plain", paddle.ones([1]))
    with pytest.raises(TypeError, match="Layer"):
        net.add_sublayer("function", print)
    with pytest.raises(ValueError, match="__init__"):
        nn.Layer.__new__(Net).fc = nn.ReLU()


def test_property_setters_run():
    class Wrapper(nn.Layer):
        inner = property(lambda self: self.kept, lambda self, value: setattr(self, "kept", value))

    wrapper = Wrapper()
    wrapper.inner = nn.ReLU()
    assert names(wrapper.named_children()) == ["kept"]


def test_modes_and_apply_reach_every_sublayer():
    net = nn.Sequential(("apply", Net()))
    assert net.eval() is net
    assert not net[0].fc.training
    assert net.train()[0].fc.training
    visited = []
    net.apply(visited.append)
    assert visited == [net[0].fc, net[0], net]


def test_clear_gradients():
    net = Net()
    net(paddle.ones([1, 2])).sum().backward()
    net.clear_gradients()
    assert not net.fc.weight.grad.numpy().any()
    net.clear_gradients(set_to_zero=False)
    assert net.fc.weight.grad is None


def test_set_state_dict_copies_what_fits_and_reports_the_rest():
    layer = nn.Linear(1, 2)
    state = {"weight": np.float32([[1, 2]]), "bias": paddle.ones([3]), "other": 1}
    with pytest.warns(UserWarning, match=r"bias.*\[2\].*\[3\]"):
        assert layer.set_state_dict(state) == (["bias"], ["bias", "other"])
    assert layer.weight.tolist() == [[1, 2]]
    assert not layer.weight.stop_gradient
    with pytest.warns(UserWarning, match="weight"):
        layer.set_state_dict({layer.bias.name: paddle.ones([2])}, use_structured_name=False)
    assert layer.bias.tolist() == [1, 1]


def test_set_state_dict_writes_nothing_if_a_dtype_differs():
    layer = nn.Linear(1, 1)
    with pytest.raises(AssertionError, match="float64"):
        layer.set_state_dict({"weight": paddle.full([1, 1], 9.0), "bias": np.ones(1)})
    assert layer.weight.item() != 9


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda net: pickle.loads(pickle.dumps(net))])
def test_copies_are_independent_and_keep_their_structure(clone):
    net, x = Net(), paddle.ones([1, 2])
    net.gain.trainable, net.gain.need_clip = False, False
    twin = clone(net)
    np.testing.assert_array_equal(twin(x), net(x))
    assert twin.again is twin.fc
    assert twin.parameters()[1] is twin.fc.weight
    assert isinstance(twin.gain, nn.Parameter)
    assert (twin.gain.trainable, twin.gain.need_clip, twin.fc.bias.trainable) == (0, 0, 1)
    twin.fc.bias.set_value(paddle.ones([3]))
    twin.count.set_value(paddle.ones([1]))
    assert net.fc.bias.tolist() == [0, 0, 0]
    assert net.count.item() == 0


def test_a_deep_copy_has_names_of_its_own():
    net = Net()
    assert len({p.name for layer in [net, copy.deepcopy(net)] for p in layer.parameters()}) == 6


def test_a_layer_is_freed_without_the_collector():
    gc.disable()
    try:
        reference = weakref.ref(Net())
        assert reference() is None
    finally:
        gc.enable()


def test_names_count_as_in_paddle():
    class MLPBlock2D(nn.Layer):
        pass

    first, second = MLPBlock2D(), MLPBlock2D()
    assert (first.full_name(), second.full_name()) == ("mlp_block2d_0", "mlp_block2d_1")
    made = [second.create_parameter([1], is_bias=bias).name for bias in (False, True, False)]
    assert made == ["mlp_block2d_1.w_0", "mlp_block2d_1.b_0", "mlp_block2d_1.w_1"]
    assert paddle.create_parameter([1], "float32", name="mine").name == "mine"


def test_param_attr_and_its_shorthands():
    decay, one = paddle.regularizer.L2Decay(0.1), nn.initializer.Constant(1)
    create = nn.Layer().create_parameter
    full = create([2], paddle.ParamAttr("w", one, 0.5, decay, trainable=False, need_clip=False))
    assert (full.name, full.tolist(), full.optimize_attr) == ("w", [1, 1], {"learning_rate": 0.5})
    assert (full.regularizer, full.stop_gradient, full.need_clip) == (decay, True, False)
    assert create([1], False) is None
    assert create([1], "named").name == "named"
    assert create([1], decay).regularizer is decay
    assert create([1], one, default_initializer=nn.initializer.Constant(2)).item() == 1
    with pytest.raises(TypeError, match="3"):
        create([1], 3)
    with pytest.raises(TypeError, match="int64"):
        create([1], dtype="int64")
    with pytest.raises(ValueError, match="gpu"):
        create([1], device="gpu")


def test_repr_shows_the_tree():
    assert repr(nn.Sequential(nn.Linear(1, 2), nn.Sequential(nn.ReLU()))) == (
        "Sequential(\n"
        "  (0): Linear(in_features=1, out_features=2, dtype=float32)\n"
        "  (1): Sequential(\n"
        "    (0): ReLU()\n"
        "  )\n"
        ")"
    )


def test_layer_list_acts_as_a_list():
    a, b, c, d = (nn.Linear(1, 1, bias_attr=False) for _ in range(4))
    layers = nn.LayerList([a]).append(b)
    layers += [c]
    layers.insert(-1, d)
    assert list(layers) == [a, b, d, c]
    assert (layers[1], layers[-1], layers[np.int64(2)]) == (b, c, d)
    assert list(layers[::-2] + layers[:1]) == [c, b, a]
    assert layers.pop(0) is a
    layers[-1] = a
    del layers[:1]
    assert list(layers) == [d, a]
    assert list(layers.state_dict()) == ["0.weight", "1.weight"]
    with pytest.raises(IndexError, match="2"):
        layers[2]
    with pytest.raises(TypeError):
        layers.insert(0, "not a layer")
    assert list(layers) == [d, a]


def test_sequential_names_and_runs_its_layers():
    relu, tanh = nn.ReLU(), nn.Tanh()
    for net in nn.Sequential(("a", relu), ["b", tanh]), nn.Sequential(OrderedDict(a=relu, b=tanh)):
        assert (net.a, net["b"], net[0], net[-1], len(net)) == (relu, tanh, relu, tanh, 2)
        np.testing.assert_allclose(net(paddle.to_tensor([-1.0, 1.0])), [0, np.tanh(1)], rtol=1e-6)
        assert list(net[1:]) == [tanh]
    net = nn.Sequential(relu, tanh)
    del net[0]
    assert names(net.append(relu).named_children()) == ["1", "2"]
    assert list(net.insert(1, tanh)) == [tanh, tanh, relu]
