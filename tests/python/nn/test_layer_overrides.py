"""The methods that subclasses of layers override, and the attributes that programs set."""

import math

import numpy as np
import pytest

import oarlock as paddle
import oarlock.nn.functional as F
from oarlock import nn
from oarlock.nn import initializer
from oarlock.vision.models import resnet


def close(first, second):
    for a, b in zip(leaves(first), leaves(second), strict=True):
        np.testing.assert_allclose(a.numpy(), b.numpy(), rtol=1e-5, atol=1e-6)


def leaves(nest):
    return [x for part in nest for x in leaves(part)] if isinstance(nest, tuple) else [nest]


def test_build_once_runs_between_the_hooks_and_forward():
    log = []

    class Lazy(nn.Layer):
        def _build_once(self, x, key):
            log.append((x, key))

        def _dygraph_call_func(self, *inputs, **kwargs):
            log.append("call")
            return super()._dygraph_call_func(*inputs, **kwargs)

        def forward(self, x, key):
            log.append("forward")

    layer = Lazy()
    handle = layer.register_forward_pre_hook(lambda _, inputs: inputs[0] + 1)
    layer(1, key=3)
    handle.remove()
    layer(1, key=3)
    layer._built = False
    layer(5, key=6)
    assert log == ["call", (2, 3), "forward", "forward", "call", (5, 6), "forward"]


def test_casts_go_through_apply_and_transform():
    class Table(nn.Linear):
        def _apply(self, func, *target):
            self.rows = [func(row, *target[:3]) for row in self.rows]
            super()._apply(func, *target)

    class WideBias(nn.Sequential):
        def _transform(self, t, *target):
            return t if t is self[0].bias else super()._transform(t, *target)

    net = WideBias(table := Table(1, 1))
    table.rows = [paddle.ones([1])]
    net.to(dtype="float16")
    dtypes = [x.dtype for x in (table.rows[0], table.weight, table.bias)]
    assert dtypes == [paddle.float16, paddle.float16, paddle.float32]


def test_a_sublayer_chooses_its_state():
    class NoBias(nn.Linear):
        def _state_dict_impl(self, destination, include_sublayers, prefix, *options):
            state = super()._state_dict_impl(destination, include_sublayers, prefix, *options)
            del state[prefix + "bias"]
            return state

    net = nn.Sequential(NoBias(1, 1))
    assert list(net.state_dict()) == ["0.weight"]
    assert net.set_state_dict(net.state_dict()) == ([], [])


@pytest.mark.parametrize(
    ("base", "sizes"), [(nn.Linear, (2, 2)), (nn.Conv2D, (2, 2, 1)), (nn.BatchNorm2D, (2,))]
)
def test_create_parameter_is_called_with_keywords(base, sizes):
    class Sevens(base):
        def create_parameter(self, **options):
            options["default_initializer"] = initializer.Constant(7)
            return super().create_parameter(**options)

    layer = Sevens(*sizes)
    assert layer.weight.mean().item() == layer.bias.mean().item() == 7


def test_a_slice_keeps_the_forward_of_its_class():
    class Residual(nn.Sequential):
        def forward(self, x):
            return x + super().forward(x)

    class Fixed(nn.Sequential):
        def __init__(self):
            super().__init__(nn.Identity(), nn.Identity())

    assert Residual(nn.Identity(), nn.Identity())[1:](1) == 2
    assert Fixed()[1:](1) == 1


def test_a_method_that_is_never_called_is_refused():
    with pytest.raises(NotImplementedError, match="_get_abs_idx"):
        type("Ring", (nn.LayerList,), {"_get_abs_idx": lambda self, index: index % len(self)})


@pytest.mark.parametrize("base", [nn.BatchNorm2D, nn.InstanceNorm2D])
def test_a_norm_may_take_other_ranks(base):
    class AnyRank(base):
        def _check_input_dim(self, input):
            pass

    assert AnyRank(2)(paddle.randn([3, 2, 4])).shape == [3, 2, 4]
    with pytest.raises(ValueError, match="takes 4 axes"):
        base(2)(paddle.randn([3, 2, 4]))


def test_attention_prepares_its_operands_by_a_method():
    class NoValues(nn.MultiHeadAttention):
        def _prepare_qkv(self, query, key, value, cache=None):
            q, k, v, *rest = super()._prepare_qkv(query, key, value, cache)
            return q, k, v * 0, *rest

    layer, x = NoValues(4, 2), paddle.randn([1, 3, 4])
    assert not layer(x).any()
    assert not layer(x, cache=layer.gen_cache(x))[0].any()


def test_attention_with_pruned_heads():
    layer = nn.MultiHeadAttention(4, 2)
    layer.q_proj, layer.k_proj, layer.v_proj = (nn.Linear(4, 2) for _ in range(3))
    layer.out_proj, layer.num_heads = nn.Linear(2, 4), 1
    assert layer(paddle.randn([1, 3, 4])).shape == [1, 3, 4]


@pytest.mark.parametrize(
    ("make", "name", "before", "after", "axes"),
    [
        (nn.GLU, "dim", -1, 1, 3),
        (nn.GELU, "_approximate", True, "none", 2),
        (nn.Hardshrink, "lambd", 0.5, 1.0, 2),
        (nn.Softshrink, "lambd", 0.5, 1.0, 2),
        (nn.AvgPool1D, "kernel_size", 2, 4, 3),
        (nn.MaxPool1D, "kernel_size", 2, 4, 3),
        (nn.AdaptiveAvgPool1D, "output_size", 2, 1, 3),
        (nn.AdaptiveAvgPool2D, "output_size", 2, 1, 4),
        (nn.AdaptiveAvgPool3D, "output_size", 2, 1, 5),
        (nn.AdaptiveMaxPool1D, "output_size", 2, 1, 3),
        (lambda mask: nn.AdaptiveMaxPool1D(2, mask), "return_mask", False, True, 3),
        (lambda mask: nn.AdaptiveMaxPool2D(2, mask), "return_indices", False, True, 4),
        (nn.ZeroPad1D, "padding", 1, [2, 3], 3),
        (lambda value: nn.Pad2D(1, value=value), "value", 0, 2.0, 4),
        (lambda size: nn.Fold(size, 2), "output_size", [3, 3], [2, 5], 3),
    ],
)
def test_a_setting_acts_as_its_argument(make, name, before, after, axes):
    layer, x = make(before), paddle.randn([4] * axes)
    setattr(layer, name, after)
    close(layer(x), make(after)(x))


def test_padding_of_a_convolution():
    conv, x = nn.Conv2D(1, 1, 3), paddle.randn([1, 1, 5, 5])
    conv._updated_padding = [1, 2]
    close(conv(x), F.conv2d(x, conv.weight, padding=[1, 2]))
    conv._padding_algorithm = "SAME"
    close(conv(x), F.conv2d(x, conv.weight, padding=1))
    causal = nn.Conv1D(1, 1, 3, padding=1, padding_mode="replicate")
    causal._reversed_padding_repeated_twice = [2, 0]
    close(causal(x[..., 0]), F.conv1d(F.pad(x[..., 0], [2, 0], "replicate"), causal.weight))


def test_options_of_an_embedding():
    table = nn.Embedding(3, 2)
    table.padding_idx = 1
    assert not table(paddle.to_tensor([1])).any()
    table._max_norm = 1e-3
    assert float(table(paddle.to_tensor([0])).norm()) == pytest.approx(1e-3, rel=1e-3)


STACKS = {
    "simple": lambda **options: nn.SimpleRNN(2, 3, 2, activation="relu", **options),
    "gru": lambda **options: nn.GRU(2, 3, 2, **options),
    "lstm": lambda **options: nn.LSTM(2, 3, 2, **options),
    "projected": lambda **options: nn.LSTM(2, 3, 2, proj_size=2, **options),
}


@pytest.mark.parametrize("make", STACKS.values(), ids=STACKS)
@pytest.mark.parametrize("options", [{}, {"direction": "bidirect", "time_major": True}])
def test_changed_activations_run_step_by_step(make, options):
    stack, x, lengths = make(**options), paddle.randn([4, 4, 2]), paddle.to_tensor([4, 2, 1, 3])
    start = stack(x)[1]
    fused, calls = (stack(x), stack(x, start, lengths)), []
    cell = stack.sublayers()[-1]
    name = "_activation_fn" if isinstance(cell, nn.SimpleRNNCell) else "_activation"
    usual = getattr(cell, name)
    setattr(cell, name, lambda x: calls.append(x) or usual(x))
    close((stack(x), stack(x, start, lengths.unsqueeze(1))), fused)
    assert calls


def test_a_stack_follows_its_cells_and_weights():
    stack, other, x = nn.GRU(2, 3), nn.GRU(2, 3), paddle.randn([2, 4, 2])
    own = stack(x)
    kept, stack[0].cell = stack[0].cell, other[0].cell
    close(stack(x), other(x))
    stack[0].cell = kept
    close(stack(x), own)
    stack._parameters.update(other._parameters)
    close(stack(x), other(x))


def test_a_stack_calls_a_cell_of_another_class():
    class StartsAtOne(nn.GRUCell):
        def get_initial_states(self, batch_ref, shape=None, **options):
            return super().get_initial_states(batch_ref, init_value=1.0, **options)

    stack, x = nn.GRU(2, 3), paddle.randn([2, 1, 2])
    stack[0].cell = cell = StartsAtOne(2, 3)
    wanted = cell(x[:, 0], paddle.ones([2, 3]))[0]
    close((stack(x)[0][:, 0], cell(x[:, 0])[0]), (wanted, wanted))


def test_a_changed_stack_is_exported(tmp_path):
    stack, x = nn.GRU(2, 3, 2), paddle.randn([5, 4, 2])
    stack[0].cell._activation = paddle.sin
    paddle.jit.save(stack, tmp_path / "net", [paddle.static.InputSpec([None, 4, 2])])
    close(paddle.jit.load(tmp_path / "net")(x)[0], stack(x)[0])


def test_hooks_of_cells_run_without_cudnn():
    stack, calls = nn.GRU(2, 3), []
    stack[0].cell.register_forward_pre_hook(lambda *_: calls.append(1))
    stack.could_use_cudnn = False
    stack(paddle.randn([2, 4, 2]))
    assert len(calls) == 4


def test_an_initializer_gets_the_parameter_and_a_block():
    class ByName(initializer.Initializer):
        def __call__(self, param, block):
            initializer.Constant(len(param.name))(param, block)

    assert nn.Linear(1, 1, paddle.ParamAttr("four", ByName())).weight.item() == 4


def test_settings_of_initializers():
    class FixedFans(initializer.KaimingNormal):
        def _compute_fans(self, var):
            return 8, 1

    normal, kaiming = initializer.Normal(), initializer.KaimingUniform()
    normal._std_dev, kaiming._nonlinearity = 0.25, "linear"
    for start, std in ((FixedFans(), 0.5), (normal, 0.25), (kaiming, 0.1)):
        assert nn.Linear(100, 100, start).weight.numpy().std() == pytest.approx(std, rel=0.05)


def test_a_resnet_makes_stages_by_its_settings():
    net = resnet.resnet18(num_classes=0)
    net._norm_layer = nn.InstanceNorm2D
    first, _ = net._make_layer(resnet.BottleneckBlock, 4, 2, stride=2, dilate=True)
    assert type(first.bn1) is type(first.downsample[1]) is nn.InstanceNorm2D
    assert (first.stride, net.dilation) == (1, 2)


@pytest.mark.parametrize("axes", [1, 2, 3])
@pytest.mark.parametrize("groups", [1, 4])
def test_a_transposed_convolution_starts_xavier_uniform(axes, groups):
    weight = getattr(nn, f"Conv{axes}DTranspose")(64, 32, 3, groups=groups).weight.numpy()
    limit = math.sqrt(6 / ((64 + 32 // groups) * 3**axes))
    assert limit * 0.95 < abs(weight).max() <= limit * 1.000001


def test_a_zero_rate_freezes_only_group_norm():
    attr = paddle.ParamAttr(learning_rate=0.0)
    group, layer = nn.GroupNorm(1, 2, bias_attr=attr), nn.LayerNorm(2, bias_attr=attr)
    assert [x.trainable for x in (group.weight, group.bias, layer.bias)] == [True, False, True]
    assert (group._weight_attr, group._bias_attr) == (None, attr)


def test_batch_norm_of_one_sample_gives_gradients_of_zero():
    layer, x = nn.BatchNorm1D(2), paddle.to_tensor([[3.0, math.inf]], stop_gradient=False)
    (y := layer(x)).sum().backward()
    assert y.tolist() == x.tolist()
    assert [v.grad.tolist() for v in (x, layer.weight, layer.bias)] == [[[1, 1]], [0, 0], [0, 0]]


@pytest.mark.parametrize("kind", [nn.SimpleRNNCell, nn.GRUCell, nn.LSTMCell])
def test_a_cell_broadcasts_its_state(kind):
    cell, x, h = kind(2, 3), paddle.randn([4, 2]), paddle.randn([1, 3])

    def step(x, h):
        return cell(x, (h, h) if kind is nn.LSTMCell else h)[0]

    wanted = step(x, h.tile([4, 1]))
    close(step(x, h), wanted)
    close(step(x[0], h[0]), wanted[0])
    close(step(x.reshape([2, 2, 2]), h), wanted.reshape([2, 2, 3]))


def test_none_stands_for_an_option_that_is_off():
    x = paddle.randn([1, 2, 4])
    close(F.gelu(x, None), F.gelu(x))
    close(F.max_pool1d(x, 2, return_mask=None), F.max_pool1d(x, 2))
    assert nn.MultiHeadAttention(4, 2, dropout=None)(x).shape == x.shape
    assert nn.Embedding(3, 2, sparse=None)(paddle.to_tensor([1])).shape == [1, 2]
