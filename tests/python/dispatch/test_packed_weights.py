"""Weights that kernels keep in their own layout never go stale, and training keeps none."""

import ctypes
import gc

import numpy as np
import pytest

import oarlock as paddle
from oarlock import nn
from oarlock.jit import to_static
from oarlock.nn import functional as F

LAYERS = {
    "winograd": lambda: nn.Conv2D(32, 32, 3, padding=1),
    "pointwise": lambda: nn.Conv2D(32, 40, 1),
    "depthwise": lambda: nn.Conv2D(32, 32, 5, groups=32),
    "transposed": lambda: nn.Conv2DTranspose(32, 16, 3, 2),
}


@pytest.fixture
def kept():
    """Gives the bytes that have been kept since the test began."""
    gc.collect()
    before = paddle._C.packed_weight_bytes()
    return lambda: paddle._C.packed_weight_bytes() - before


def image():
    return paddle.to_tensor(np.random.default_rng(0).standard_normal((2, 32, 20, 20), "float32"))


def train(layer):
    with paddle.enable_grad():
        layer(image()).sum().backward()
    paddle.optimizer.SGD(0.01, parameters=[layer.weight]).step()


def with_shared_operand(layer):
    """The write cannot be deferred, so the convolution runs after the version has been raised."""
    shared = paddle.from_dlpack(np.ones(1, "float32"))
    x = image()
    to_static(lambda: (layer(x), layer(x + 1), layer.weight.add_(shared)))()


WRITES = {
    "in place": lambda layer: layer.weight.scale_(2),
    "view": lambda layer: layer.weight[1].fill_(3),
    "subscript": lambda layer: layer.weight.__setitem__((0, 0), 5),
    "detached": lambda layer: layer.weight.detach().zero_(),
    "data": lambda layer: setattr(layer.weight, "data", layer.weight * 2),
    "set_value": lambda layer: layer.weight.set_value(layer.weight.numpy() + 1),
    "state dict": lambda layer: layer.set_state_dict(
        {k: -v for k, v in layer.state_dict().items()}
    ),
    "initializer": lambda layer: nn.initializer.Normal()(layer.weight),
    "bits": lambda layer: layer.weight.detach().view("int32").zero_(),
    "optimizer": train,
    "static": lambda layer: to_static(lambda: (layer(image()), layer.weight.scale_(2)))(),
    "static, with shared memory": with_shared_operand,
    "address": lambda layer: ctypes.memset(layer.weight.data_ptr(), 0, 64),
    "dlpack": lambda layer: paddle.from_dlpack(layer.weight.detach()).scale_(2),
    "numpy": lambda layer: np.from_dlpack(layer.weight.detach()).fill(0.5),
}


@pytest.mark.parametrize("mode", ["eager", "default", "full_graph"])
@pytest.mark.parametrize("write", WRITES)
@pytest.mark.parametrize("kind", LAYERS)
@paddle.no_grad()
def test_a_write_is_seen(kind, write, mode, kept):
    layer, twin, x = LAYERS[kind](), LAYERS[kind](), image()
    run = layer if mode == "eager" else to_static(lambda x: layer(x), full_graph=mode != "default")
    first, *later = (run(x).numpy() for _ in range(4))
    assert kept() > 0
    assert all(np.array_equal(first, y) for y in later)
    WRITES[write](layer)
    twin.set_state_dict({name: value.numpy() for name, value in layer.state_dict().items()})
    expected = twin(x).numpy()
    assert not np.array_equal(first, expected)
    for _ in range(3):
        np.testing.assert_array_equal(run(x).numpy(), expected)


@pytest.mark.parametrize("owner", ["numpy", "oarlock"])
def test_shared_memory_is_read_anew_on_every_call(owner, kept):
    array, x = np.ones((32, 32, 1, 1), "float32"), image()
    weight = paddle.from_dlpack(array) if owner == "numpy" else paddle.to_tensor(array)
    array = array if owner == "numpy" else np.from_dlpack(weight)
    once = F.conv2d(x, weight).numpy()
    for doublings in range(1, 5):
        array *= 2
        np.testing.assert_array_equal(F.conv2d(x, weight).numpy(), once * 2**doublings)
    assert kept() == 0


def test_an_address_that_was_handed_out_may_be_written_at_any_time():
    weight, x = paddle.ones([32, 32, 1, 1]), image()
    address = weight.data_ptr()
    weight.scale_(2)
    for _ in range(3):
        assert F.conv2d(x, weight).abs().sum() > 0
    ctypes.memset(address, 0, 32 * 32 * 4)
    assert F.conv2d(x, weight).abs().sum() == 0


def test_a_replayed_write_is_seen():
    weight, x = paddle.ones([32, 32, 1, 1]), image()
    double = to_static(lambda: weight.scale_(2).sum(), full_graph=True)
    once = F.conv2d(x, weight).numpy()
    for doublings in range(1, 7):
        double()
        for _ in range(3):
            np.testing.assert_array_equal(F.conv2d(x, weight).numpy(), once * 2**doublings)
    assert paddle.jit.explain(double).skips > 0


def test_views_of_one_storage_are_kept_apart():
    weights, x = paddle.randn([2, 32, 32, 1, 1]), image()
    for weight in [weights[0], weights[1], weights[0].transpose([1, 0, 2, 3]), weights[0, :9]] * 3:
        assert F.conv2d(x, weight).equal_all(F.conv2d(x, weight.clone()))


@pytest.mark.parametrize("wrap", [lambda step: step, to_static])
def test_training_keeps_nothing(wrap, kept):
    layer, x = LAYERS["winograd"](), image()
    x.stop_gradient = False
    sgd = paddle.optimizer.SGD(1e-4, parameters=layer.parameters())

    @wrap
    def step():
        layer(x).mean().backward()
        assert kept() == 0
        sgd.step()

    for _ in range(4):
        step()
    assert kept() == 0


def test_a_packing_goes_with_its_weight(kept):
    weight = paddle.randn([32, 32, 1, 1])
    for _ in range(2):
        F.conv2d(image(), weight)
    assert kept() == 32 * 32 * 4
    del weight
    assert kept() == 0


def test_the_bound_holds(kept, set_flags):
    set_flags(packed_weights_mb=0)
    layer = LAYERS["winograd"]()
    assert layer(image()).equal_all(layer(image()))
    assert kept() == 0


@pytest.mark.parametrize("threads", [1, 2, 7])
@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize(("m", "k", "n"), [(17, 300, 1000), (32, 2101, 130), (200, 130, 2055)])
def test_a_matrix_is_kept_without_changing_a_bit(m, k, n, transposed, threads, set_threads, kept):
    set_threads(threads)
    x, bias = paddle.randn([m, k]), paddle.randn([n])
    weight = paddle.randn([n, k]).T if transposed else paddle.randn([k, n])
    first = F.linear(x, weight, bias)
    assert kept() == 0
    for _ in range(2):
        assert F.linear(x, weight, bias).equal_all(first)
    assert kept() >= 4 * k * n
    weight.zero_()
    assert kept() == 0
    assert F.linear(x, weight, bias).equal_all(bias.expand([m, n]))
