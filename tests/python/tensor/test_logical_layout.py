"""Results are row-major to programs, whatever strides their kernels chose."""

import gc
import random

import numpy as np
import pytest

import oarlock as paddle
from oarlock import nn
from oarlock.jit import explain, to_static
from oarlock.nn import functional as F
from op_table import all_rows, checks, layouts
from op_table.samples import draw, place, row_major
from support.layer_calls import UNCALLED, all_calls
from support.static_cases import both_modes

SHAPE = (2, 3, 2, 4)


def ramp(*shape):
    return np.arange(1, np.prod(shape) + 1, dtype="float64").reshape(shape)


def channels_last(x):
    """A result with the values of x."""
    y = F.conv2d(x, paddle.eye(x.shape[1], dtype=x.dtype)[..., None, None])
    assert paddle._C.strides_in_memory(y)[1] == 1
    return y


def result():
    return channels_last(paddle.to_tensor(ramp(*SHAPE)))


def observed(inputs, call):
    return dict(layouts.describe(paddle, inputs, call(*inputs)))


def assert_layout_is_hidden(operands, call):
    """`operands(layout)` makes the inputs."""
    plain = observed(operands(row_major), call)
    assert observed(operands(layouts.computed), call) == plain
    for at, (is_contiguous, steps) in enumerate(plain["strides"]):
        is_view = any(reached[at] for reached in plain["sharing"])
        assert is_view or is_contiguous
        assert is_view or not steps or plain["flat write"][at][at]


@pytest.mark.parametrize("row", [row for row in all_rows() if row.inputs], ids=lambda row: row.name)
def test_no_op_shows_a_kernels_strides(row):
    for shapes in (None, *(shape for shape in row.also if shape == (2, 3, 4, 5))):
        samples = draw(row, checks.usual_dtype(row), shapes)
        assert_layout_is_hidden(
            lambda layout, samples=samples: [place(paddle, s, layout) for s in samples],
            lambda *inputs: row(paddle, *inputs),
        )


@pytest.mark.parametrize(("label", "make", "arrays"), all_calls(), ids=[c[0] for c in all_calls()])
def test_no_layer_shows_a_kernels_strides(label, make, arrays):
    for mode in ("train", "eval"):
        layer = getattr(make(nn), mode)()
        assert_layout_is_hidden(
            lambda layout: [layout(paddle, array, array.dtype.name) for array in arrays], layer
        )


def test_every_layer_is_called():
    classes = {c for c in vars(nn).values() if isinstance(c, type) and issubclass(c, nn.Layer)}
    called = {getattr(nn, label.partition("/")[0]) for label, _, _ in all_calls()}
    assert classes - {getattr(nn, name) for name in UNCALLED} == called


def random_view(rng, x):
    """A function that gives a view of x, or a reshaped copy."""
    axis = rng.randrange(x.ndim)
    order = rng.sample(range(x.ndim), x.ndim)
    cut = (slice(None),) * axis + (rng.choice([slice(1, None), slice(None, None, -2), slice(1)]),)
    return rng.choice(
        [
            lambda x: x.transpose(order),
            lambda x: x[cut] if x.shape[axis] > 1 else x[...],
            lambda x: x.flatten(axis),
            lambda x: x.flatten(0, axis),
            lambda x: x.reshape([2, -1]) if x.size % 2 == 0 else x.unsqueeze(0),
            lambda x: x.unbind(axis)[-1] if x.ndim > 1 else x.flatten(),
        ]
    )


def random_writes(seed, y, weight):
    """Makes, drops and writes to aliases of y, and returns those that are left."""
    rng, aliases = random.Random(seed), [y]
    del y
    for _ in range(10):
        at, chance = rng.randrange(len(aliases)), rng.random()
        if chance < 0.7:
            aliases.append(random_view(rng, aliases[at])(aliases[at]))
        elif chance < 0.8 and at > 0:
            del aliases[at]
        elif chance < 0.9:
            aliases[at].multiply_(weight)
        else:
            aliases[at][paddle.to_tensor([0])] = weight * 3
    return aliases


def outcome_of(program, lay_out):
    x = paddle.to_tensor(ramp(*SHAPE), stop_gradient=False)
    weight = paddle.to_tensor(np.float64(1.5), stop_gradient=False)
    aliases = program(lay_out, x, weight)
    strides = [layouts.steps(alias) for alias in aliases]
    aliases[-1].multiply_(weight)
    sum((alias * alias).sum() for alias in aliases).backward()
    return strides, [alias.tolist() for alias in aliases], x.grad.tolist(), weight.grad.item()


def test_views_and_writes_act_as_on_a_row_major_result():
    for seed in range(300):

        def program(lay_out, x, weight, seed=seed):
            return random_writes(seed, lay_out(x), weight)

        assert outcome_of(program, channels_last) == outcome_of(program, paddle.clone), seed


@both_modes
def test_static_functions_keep_aliases_together(full_graph):
    for seed in range(40):
        rng = random.Random(seed)
        views = [random_view(rng, result()) for _ in range(2)]

        def program(lay_out, x, weight, views=views, writes=seed % 2):
            y = lay_out(x)
            aliases = [y, *(view(y) for view in views)]
            if writes:
                aliases[1].multiply_(weight)
            return aliases

        static = to_static(lambda *xs, run=program: run(channels_last, *xs), full_graph=full_graph)
        for _ in range(4):
            got = outcome_of(lambda _, *xs, static=static: static(*xs), None)
            assert got == outcome_of(program, paddle.clone), seed
        assert explain(static).skips > 0 or not full_graph, explain(static)


def test_static_function_flattens_and_writes_to_an_argument():
    flatten = to_static(lambda y: y.flatten(1), full_graph=True)
    clear = to_static(lambda y: y.zero_(), full_graph=True)
    for call in range(8):
        y = result()
        flat = flatten(y)
        if call < 6:
            del flat
        clear(y)
        assert call < 6 or not flat.any()
    assert explain(flatten).skips > 0


def test_view_strides_and_contiguous():
    y = result()
    assert y.strides == [24, 8, 4, 1] and y.is_contiguous() and y.contiguous() is y
    assert y.view([2, -1]).tolist() == ramp(2, 24).tolist()
    assert paddle._C.strides_in_memory(y) == [24, 1, 12, 3]  # Later layers still find it so.
    moved = y.transpose([0, 2, 3, 1])
    assert not moved.is_contiguous()
    with pytest.raises(ValueError, match=r"strides \[24, 4, 1, 8\] has no view"):
        moved.view([-1])
    moved.flatten().zero_()
    assert moved.contiguous() is moved and moved.is_contiguous()
    moved.zero_()
    assert y.tolist() == ramp(*SHAPE).tolist()


def test_copies_share_a_write_after_the_result_has_gone():
    y = result()
    whole, first, rows = y.flatten(), y[0].flatten(), y.detach().flatten(1)
    del y
    first[0] = -1
    assert whole[0] == -1 and rows[0, 0] == -1
    assert whole[1:].tolist() == ramp(48)[1:].tolist()


def test_flattened_copy_does_not_keep_the_result():
    gc.collect()
    before = paddle.device.memory_stats()["allocated_bytes"]
    flat = channels_last(paddle.ones([1, 4, 128, 128])).flatten()
    assert paddle.device.memory_stats()["allocated_bytes"] - before < 1.5 * 4 * flat.size


def test_other_libraries_get_row_major_memory():
    y = result()
    flat = y.flatten()
    array = np.from_dlpack(y)
    assert array.flags.c_contiguous and result().numpy().flags.c_contiguous
    flat[1] = -1
    assert array[0, 0, 0, 1] == -1


def test_data_shares_with_a_result():
    x, y = paddle.zeros(SHAPE, "float64"), result()
    x.data = y
    x.view([-1])[1] = -1
    assert y[0, 0, 0, 1] == -1


@pytest.mark.parametrize(
    "row", [row for row in all_rows() if any(s.grad for s in row.inputs)], ids=lambda row: row.name
)
def test_no_rule_shows_its_strides(row):
    inputs = [
        place(paddle, s, grad=True) * 1 if s.grad else place(paddle, s)
        for s in draw(row, checks.usual_dtype(row))
    ]
    wanted, seen = [x for x in inputs if not x.stop_gradient], []
    for x in wanted:
        x.register_hook(lambda gradient: seen.append(gradient.is_contiguous()))
    outputs = [y for y in layouts.tensors_in(row(paddle, *inputs)) if not y.stop_gradient]
    gradients = paddle.grad(outputs, wanted, allow_unused=True) if outputs else []
    assert all(seen) and all(g is None or g.is_contiguous() for g in gradients)


def test_gradients_can_be_viewed():
    seen = []

    class Keep(paddle.autograd.PyLayer):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x * 1

        @staticmethod
        def backward(ctx, gradient):
            seen.extend([gradient.view([-1]), ctx.saved_tensor()[0].view([-1])])
            return gradient

    x = paddle.to_tensor(ramp(*SHAPE), stop_gradient=False)
    y = channels_last(x)
    y.register_hook(lambda gradient: seen.append(gradient.view([-1])))
    z = channels_last(Keep.apply(y))
    seen.append(paddle.grad((z * z).sum() / 2, x)[0].view([-1]))
    assert [flat.tolist() for flat in seen] == [ramp(48).tolist()] * 4
