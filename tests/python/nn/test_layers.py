"""The initializers and the ready-made layers."""

import numpy as np
import pytest

import oarlock as paddle
import oarlock.nn.functional as F
from oarlock import nn
from oarlock.nn import initializer as init

MATRIX, KERNEL = [100, 300], [100, 30, 3, 3]


def drawn(initializer, shape, dtype="float32"):
    paddle.seed(0)
    return paddle.create_parameter(shape, dtype, default_initializer=initializer)


@pytest.mark.parametrize(
    ("initializer", "shape", "limit"),
    [
        (None, MATRIX, np.sqrt(6 / 400)),
        (init.XavierUniform(), [30000], np.sqrt(3 / 30000)),
        (init.XavierUniform(gain=2), KERNEL, 2 * np.sqrt(6 / 1170)),
        (init.XavierUniform(10, 20), MATRIX, np.sqrt(6 / 30)),
        (init.KaimingUniform(), MATRIX, np.sqrt(6 / 100)),
        (init.KaimingUniform(), KERNEL, np.sqrt(6 / 270)),
        (init.KaimingUniform(mode="fan_out"), KERNEL, np.sqrt(6 / 900)),
        (init.KaimingUniform(None, 1, "leaky_relu"), MATRIX, np.sqrt(3 / 100)),
        (init.KaimingUniform(3, nonlinearity="tanh"), MATRIX, 5 / 3),
        (init.Uniform(-4, 4), MATRIX, 4),
    ],
)
def test_uniform_initializers_fill_their_range(initializer, shape, limit):
    values = drawn(initializer, shape).numpy()
    np.testing.assert_allclose([values.min(), values.max()], [-limit, limit], rtol=1e-3)


@pytest.mark.parametrize(
    ("initializer", "mean", "std"),
    [(init.Normal(3, 2), 3, 2), (init.KaimingNormal(), 0, np.sqrt(2 / 100))],
)
def test_normal_initializers_have_their_moments(initializer, mean, std):
    values = drawn(initializer, MATRIX).numpy()
    np.testing.assert_allclose([values.mean(), values.std()], [mean, std], atol=0.03 * std)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float64"])
@pytest.mark.parametrize("shape", [[], [0, 2], [2]])
def test_initializers_keep_the_dtype_and_shape(dtype, shape):
    for kind in init.Constant, init.Normal, init.Uniform, init.XavierUniform, init.KaimingNormal:
        parameter = drawn(kind(), shape, dtype)
        assert (parameter.dtype, parameter.shape) == (getattr(paddle, dtype), shape)


def test_assign_copies_its_value_at_full_precision():
    assert drawn(init.Assign([0.1, 0.2]), [1], "float64").tolist() == [0.1, 0.2]
    source = paddle.ones([2])
    init.Constant(5)(drawn(init.Assign(source), [2]))
    assert source.tolist() == [1, 1]


def test_an_initializer_overwrites_an_existing_parameter():
    layer = nn.Linear(1, 2)
    init.Assign(np.array([[1, 2]]))(layer.weight)
    assert layer.weight.tolist() == [[1, 2]]
    assert not layer.weight.stop_gradient


@pytest.mark.parametrize("method", ["__call__", "forward"])
def test_a_subclass_of_an_initializer_decides_the_values(method):
    def doubled(self, param, block=None):
        getattr(init.Constant, method)(self, param, block)
        param.set_value(param * 2)

    subclass = type("Doubled", (init.Constant,), {method: doubled})
    assert nn.Linear(1, 2, weight_attr=subclass(3)).weight.tolist() == [[6, 6]]


def test_linear():
    layer = nn.Linear(3, 2, bias_attr=init.Constant(1))
    x = paddle.randn([4, 5, 3])
    np.testing.assert_allclose(layer(x), x.numpy() @ layer.weight.numpy() + 1, atol=1e-5)
    assert list(nn.Linear(3, 2, bias_attr=False).state_dict()) == ["weight"]


def test_embedding_pads_with_zeros():
    layer = nn.Embedding(3, 2, padding_idx=-1, weight_attr=init.Constant(1))
    assert layer.weight.tolist() == [[1, 1], [1, 1], [0, 0]]
    rows = layer(input=paddle.to_tensor([[0, 2, 0]]))
    rows.sum().backward()
    assert rows.tolist() == [[[1, 1], [0, 0], [1, 1]]]
    assert layer.weight.grad.tolist() == [[2, 2], [0, 0], [0, 0]]


def test_embedding_takes_a_table():
    table = paddle.randn([3, 2])
    layer = nn.Embedding(3, 2, _weight=table, _freeze=True)
    assert layer(paddle.to_tensor([1])).tolist() == [table[1].tolist()]
    assert layer.weight.stop_gradient


def test_layer_norm():
    x = np.random.default_rng(0).normal(size=(4, 2, 3))
    layer = nn.LayerNorm((2, 3), eps=0.5, dtype="float64")
    centered = x - x.mean((1, 2), keepdims=True)
    expected = centered / np.sqrt(x.var((1, 2), keepdims=True) + 0.5)
    np.testing.assert_allclose(layer(paddle.to_tensor(x)), expected)
    assert layer.weight.shape == layer.bias.shape == [6]
    assert list(nn.LayerNorm(3, bias=False).state_dict()) == ["weight"]
    assert nn.LayerNorm(3, elementwise_affine=False).parameters() == []


def test_dropout_follows_the_mode():
    x = paddle.ones([200, 2])
    layer = nn.Dropout(0.5, axis=0)
    assert {tuple(row) for row in layer(x).tolist()} == {(0, 0), (2, 2)}
    np.testing.assert_array_equal(layer.eval()(x), x)
    np.testing.assert_array_equal(nn.Dropout(0.25, mode="downscale_in_infer").eval()(x), x * 0.75)


@pytest.mark.parametrize(
    ("layer", "function"),
    [
        (nn.Identity(1, unused=2), lambda x: x),
        (nn.Flatten(), lambda x: x.reshape([2, 12])),
        (nn.Flatten(0, 1), lambda x: x.reshape([6, 4])),
        (nn.ReLU(), F.relu),
        (nn.Sigmoid(), F.sigmoid),
        (nn.Tanh(), paddle.tanh),
        (nn.GELU("none"), F.gelu),
        (nn.GELU("tanh"), lambda x: F.gelu(x, True)),
        (nn.GELU(False), lambda x: F.gelu(input=x, approximate="none")),
        (nn.GELU(True), lambda x: F.gelu(x, "tanh")),
        (nn.Softmax(1), lambda x: F.softmax(x, 1)),
    ],
)
def test_stateless_layers_match_their_functions(layer, function):
    x = paddle.randn([2, 3, 4])
    assert layer(x).tolist() == function(x).tolist()


def test_losses_pass_their_options_on():
    x, label = paddle.randn([3, 4]), paddle.to_tensor([0, 1, 2, 1])
    options = {"weight": paddle.rand([3]), "ignore_index": 2, "reduction": "sum", "axis": 0}
    expected = F.cross_entropy(x, target=label, **options)
    assert nn.CrossEntropyLoss(**options)(x, target=label).item() == expected.item()
    np.testing.assert_allclose(nn.MSELoss("none")(x, 2 * x), x * x, rtol=1e-6)


@pytest.mark.parametrize(
    "make",
    [
        lambda: nn.Embedding(3, 2, padding_idx=3),
        lambda: nn.Embedding(0, 2),
        lambda: nn.Linear(-1, 2),
        lambda: nn.Linear(-3, 2),
        lambda: nn.LayerNorm([-2, -2]),
        lambda: nn.GELU("erf"),
        lambda: F.gelu(paddle.ones([1]), "erf"),
        lambda: nn.MSELoss("median"),
        lambda: nn.LayerNorm(2, epsilon=1, eps=1),
        lambda: nn.LSTM(1, 2, direction="backward"),
        lambda: nn.LSTM(1, 2, proj_size=2),
        lambda: nn.LSTM(1, 0),
        lambda: init.KaimingNormal(nonlinearity="gelu"),
        lambda: init.KaimingNormal(3, mode="fan_out"),
    ],
)
def test_bad_settings_are_value_errors(make):
    with pytest.raises(ValueError):
        make()


@pytest.mark.parametrize("use", [lambda table, ids: F.embedding(ids, table), F.cross_entropy])
def test_integers_that_ask_for_a_gradient_do_not_break_a_frozen_branch(use):
    ids = paddle.to_tensor([0, 1])
    ids.stop_gradient = False
    gain = drawn(init.Constant(1), [])
    frozen = use(paddle.eye(2), ids).sum()
    (frozen * gain).backward()
    assert gain.grad.item() == frozen.item()
    assert ids.grad is None


@pytest.mark.parametrize("make", [nn.Linear, nn.Embedding, nn.LayerNorm, nn.BatchNorm1D])
def test_a_fractional_size_is_not_rounded(make):
    with pytest.raises(TypeError, match=r"integer sizes, got \[2\.5"):
        make(2.5, 1)


def test_sizes_may_be_arrays_and_tensors():
    assert nn.LayerNorm(np.array([2, 3])).weight.shape == [6]
    assert nn.Linear(np.int32(2), paddle.to_tensor(3)).weight.shape == [2, 3]
