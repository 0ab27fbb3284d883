"""Direct writes to the dicts in which a layer lists its members and hooks."""

import copy
import gc
import pickle
import weakref
from collections import OrderedDict

import pytest

import oarlock as paddle
from oarlock import nn
from support import ROOT


class Times(nn.Layer):
    def __init__(self, factor):
        super().__init__()
        self.factor = factor

    def forward(self, x):
        return x * self.factor


class Net(nn.Layer):
    def __init__(self):
        super().__init__()
        self.body, self.head = Times(2), Times(3)

    def forward(self, x):
        return self.head(self.body(x))


def result(layer):
    return layer(paddle.ones([1, 1])).item()


def replace_dict(net, head):
    net._sub_layers = OrderedDict(body=net.body, head=head)


WRITES = {
    "setitem": lambda net, head: net._sub_layers.__setitem__("head", head),
    "update": lambda net, head: net._sub_layers.update(head=head),
    "ior": lambda net, head: net._sub_layers.__ior__({"head": head}),
    "setdefault": lambda net, head: net._sub_layers.setdefault(net._sub_layers.popitem()[0], head),
    "modules": lambda net, head: net._modules.update([("head", head)]),
    "whole": replace_dict,
}


@pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)
@pytest.mark.parametrize("full_graph", [False, True])
def test_writes_reach_forward(write, full_graph):
    net = paddle.jit.to_static(Net(), full_graph=True) if full_graph else Net()
    assert [result(net) for _ in range(4)] == [6] * 4
    write(net, Times(5))
    assert result(net) == 10
    net._sub_layers["head"] = Times(7)
    assert result(net) == 14


@pytest.mark.parametrize(
    "remove",
    [
        lambda net: net._sub_layers.__delitem__("body"),
        lambda net: net._sub_layers.pop("body"),
        lambda net: net._sub_layers.popitem(last=False),
        lambda net: net._sub_layers.clear(),
        lambda net: setattr(net, "_sub_layers", {}),
    ],
)
def test_removal_takes_the_attribute(remove):
    remove(net := Net())
    assert not hasattr(net, "body")
    assert net._sub_layers.pop("body", None) is None


def test_order_of_a_sequential():
    steps = nn.Sequential(first := Times(0), second := nn.Sigmoid())
    steps._sub_layers.move_to_end("0")
    assert list(steps) == [second, first]
    assert result(steps) == 0
    steps._sub_layers.move_to_end("0", last=False)
    assert result(steps) == 0.5


def test_a_derived_weight_passes_its_gradient_on():
    layer = nn.Linear(1, 1)
    weight = layer.weight
    layer._parameters["weight"] = weight * 3
    layer(paddle.ones([1, 1])).backward()
    assert weight.grad.item() == 3


def test_a_parameter_becomes_a_buffer():
    layer = nn.Linear(1, 1)
    del layer._parameters["weight"]
    layer.register_buffer("weight", paddle.full([1, 1], 4.0))
    assert result(layer) == 4
    layer._buffers["weight"] = paddle.full([1, 1], 5.0)
    assert result(layer) == 5


def test_a_buffer_is_saved_unless_it_is_listed():
    layer = nn.Layer()
    layer._buffers["count"] = paddle.ones([1])
    assert list(layer.state_dict()) == ["count"]
    layer._non_persistable_buffer_names_set.add("count")
    assert not layer.state_dict()


def test_a_member_hides_no_method_or_attribute():
    layer = Times(2)
    layer._sub_layers.update(factor=Times(3), forward=Times(4))
    assert result(layer) == 2
    layer._sub_layers.clear()
    assert result(layer) == 2


class OwnState(Net):
    def __setstate__(self, state):
        self.__dict__.update(state)


@pytest.mark.parametrize("kind", [Net, OwnState])
@pytest.mark.parametrize("clone", [copy.deepcopy, lambda net: pickle.loads(pickle.dumps(net))])
def test_a_deep_copy_has_registries_of_its_own(kind, clone):
    twin = clone(net := kind())
    twin._sub_layers["head"] = Times(5)
    assert (result(net), result(twin)) == (6, 10)


def test_a_shallow_copy_shares_them():
    twin = copy.copy(net := Net())
    twin.head = Times(5)
    assert (result(net), result(twin)) == (10, 10)


def test_registries_make_no_cycle():
    net = Net()
    net.register_forward_pre_hook(print)
    alive = weakref.ref(net)
    gc.disable()
    try:
        del net
        assert alive() is None
    finally:
        gc.enable()


def test_getattr_of_a_wrapper():
    class Wrapper(nn.Layer):
        def __init__(self):
            super().__init__()
            self.inner = Times(2)

        def __getattr__(self, name):
            try:
                return super().__getattr__(name)
            except AttributeError:
                return getattr(super().__getattr__("inner"), name)

    assert Wrapper().factor == 2
    assert not hasattr(Wrapper(), "absent")
    net = Net()
    assert net.__getattr__("head") is net.head


def test_getattr_that_a_class_gets_later():
    class Late(Net):
        pass

    Late.__getattr__ = lambda _, name: name
    assert Late().absent == "absent"


def test_hook_dicts():
    layer = Times(2)
    handle = layer.register_forward_post_hook(lambda _, inputs, y: y + 1)
    layer._forward_pre_hooks["mine"] = lambda _, inputs: inputs[0] * 10
    assert result(layer) == 21
    del layer._forward_post_hooks[handle._hook_id]
    assert result(layer) == 20
    kept, layer._forward_pre_hooks = layer._forward_pre_hooks, OrderedDict()
    assert result(layer) == 2
    layer._forward_pre_hooks = kept
    assert result(layer) == 20
    layer._forward_pre_hooks.clear()
    assert layer.__call__ == layer.forward


@pytest.mark.parametrize("full_graph", [False, True])
@pytest.mark.parametrize("through_dict", [False, True])
def test_an_assigned_dict_stays_the_registry(full_graph, through_dict):
    class Fresh(Net):
        pass

    net, own = Fresh(), {"body": Times(1), "head": Times(3)}
    if through_dict:
        vars(net)["_sub_layers"] = own
    else:
        net._sub_layers = own
    call = paddle.jit.to_static(net, full_graph=True) if full_graph else net
    assert [result(call) for _ in range(4)] == [3] * 4
    own["head"] = Times(5)
    assert result(call) == 5 and net._sub_layers is own
    net.body = Times(2)
    assert own["body"] is net.body
    own["body"] = Times(4)
    assert result(call) == 20
    del own["head"]
    assert not hasattr(net, "head")


def test_an_assigned_dict_through_export_and_copies(tmp_path):
    class Fresh(nn.Linear):
        pass

    layer, own = Fresh(1, 1), {"weight": paddle.full([1, 1], 2.0), "bias": None}
    layer._parameters = own
    paddle.jit.save(layer, str(tmp_path / "model"), [paddle.static.InputSpec([1, 1])])
    twin = copy.deepcopy(layer)
    own["weight"] = paddle.full([1, 1], 3.0)
    assert [result(x) for x in (layer, twin, paddle.jit.load(str(tmp_path / "model")))] == [3, 2, 2]


def test_an_assigned_dict_of_a_recurrent_stack():
    stack = nn.SimpleRNN(1, 1)
    stack._parameters = own = dict(stack._parameters)
    own.update({name: paddle.zeros_like(weight) for name, weight in own.items()})
    assert stack(paddle.ones([1, 1, 1]))[0].item() == 0


def double_input(layer, inputs):
    return inputs[0] * 2


def add_one(layer, inputs, kwargs, output):
    return output + 1


def test_an_assigned_dict_of_hooks():
    net = Net()
    net._forward_pre_hooks = own = {}
    own["mine"] = double_input
    assert result(net) == 12
    net.register_forward_pre_hook(lambda _, x: x[0] + 1, prepend=True)
    assert result(net) == 24


def test_hooks_that_the_first_version_pickled():
    path = ROOT / "tests/data" / "hooked_layer_v1.pickle"
    net = pickle.loads(path.read_bytes())
    assert result(net) == 7
    net[0].handle.remove()
    assert result(net) == 6


def test_assigning_the_class():
    class Reversed(Net):
        def forward(self, x):
            return -super().forward(x)

    net = Net()
    net.__class__ = Reversed
    assert result(net) == -6


@pytest.mark.parametrize(
    "take",
    [lambda a, b: setattr(a, "__dict__", vars(b).copy()), lambda a, b: vars(a).update(vars(b))],
)
def test_taking_over_the_attributes_of_another_layer(take):
    net, other = Net(), Net()
    take(net, other)
    other.head = Times(5)
    assert result(net) == 10


def test_a_copy_that_is_made_attribute_by_attribute():
    twin = Net.__new__(Net)
    for name, value in vars(Net()).items():
        setattr(twin, name, copy.deepcopy(value))
    twin._sub_layers["head"] = Times(5)
    assert result(twin) == 10
