"""saved_tensors_hooks and recompute."""

import collections

import numpy as np
import pytest

import oarlock as paddle
from oarlock import nn
from oarlock.autograd import recompute, saved_tensors_hooks
from op_table import all_rows, checks
from op_table.samples import draw
from support.graphs import Exp, allocated, layer, leaf


def through_numpy():
    return saved_tensors_hooks(lambda x: x.numpy(), paddle.to_tensor)


@pytest.mark.parametrize(
    "row", [row for row in all_rows() if any(s.grad for s in row.inputs)], ids=lambda row: row.name
)
def test_every_op_has_the_same_gradients_when_packed_or_recomputed(row):
    def packed(P, *tensors):
        with through_numpy():
            return row(P, *tensors)

    def recomputed(P, *tensors):
        return recompute(row, P, *tensors)

    samples = draw(row, checks.usual_dtype(row))
    expected = checks.both_passes(paddle, row, samples)
    for function in (packed, recomputed):
        results = checks.both_passes(paddle, function, samples)
        checks.assert_all_close(results, expected, function.__name__)


def test_packed_values_replace_the_tensors_and_keep_their_history():
    x, modes = leaf(np.ones(10_000)), []

    def pack(tensor):
        modes.append(paddle.is_grad_enabled())
        return tensor.numpy()

    def unpack(array):
        modes.append(paddle.is_grad_enabled())
        return paddle.to_tensor(array)

    before = allocated()
    with saved_tensors_hooks(pack, unpack):
        loss = Exp.apply(x.exp()).sum()
    assert allocated() == before
    (slope,) = paddle.grad(loss, x, create_graph=True)
    assert modes == [False] * 4
    (curve,) = paddle.grad(slope.sum(), x)
    np.testing.assert_allclose(curve.numpy(), np.exp(np.e) * (np.e + np.e**2))


def test_a_packed_tensor_may_be_changed():
    x = leaf([3])
    with through_numpy():
        y = x * x
    x.set_value(np.zeros(1))
    y.backward()
    assert x.grad.item() == 6


def test_blocks_do_not_nest_and_end_with_an_exception():
    with pytest.raises(KeyError), saved_tensors_hooks(lambda x: {}[0], print):
        with pytest.raises(ValueError, match="nest"), through_numpy():
            pass
        leaf(1).exp()
    x = leaf(0)
    x.exp().backward()
    assert x.grad.item() == 1


@pytest.mark.parametrize(
    ("unpack", "error", "message"),
    [
        (lambda x: x[:1], ValueError, r"exp: .*shape \[2\] was packed.* shape \[1\]"),
        (lambda x: x.astype("float32"), ValueError, "exp: a float64 .* a float32"),
        (lambda x: None, TypeError, "exp: .*not NoneType"),
    ],
)
def test_a_bad_unpacked_value_is_refused(unpack, error, message):
    with saved_tensors_hooks(lambda x: x, unpack):
        y = leaf([1, 2]).exp()
    with pytest.raises(error, match=message):
        y.backward()


def test_a_block_may_outlive_the_recomputed_function_that_opened_it():
    block, x = through_numpy(), leaf(0)
    recompute(block.__enter__)
    block.__exit__()
    y = x.exp()
    y.detach().zero_()
    with pytest.raises(RuntimeError, match="changed in place"):
        y.backward()


def train_step(wrap):
    paddle.seed(3)
    blocks = [
        nn.Sequential(nn.Linear(8, 8), nn.BatchNorm1D(8), nn.Dropout(0.5), nn.Tanh())
        for _ in range(3)
    ]
    y = paddle.randn([16, 8])
    for block in blocks:
        y = wrap(block, y)
    between = paddle.rand([2])
    (y * y).sum().backward()
    grads = [p.grad for block in blocks for p in block.parameters() if not p.stop_gradient]
    return [t.tolist() for t in (y, between, paddle.rand([2]), *grads)]


@pytest.mark.parametrize(
    "wrap",
    [
        paddle.distributed.fleet.utils.recompute,
        lambda block, x: recompute(block, x, use_reentrant=False),
        lambda block, x: recompute(lambda x: recompute(block, x), x),
    ],
)
def test_recompute_repeats_random_draws_and_disturbs_no_others(wrap):
    assert train_step(wrap) == train_step(lambda block, x: block(x))


def test_recompute_draws_afresh_if_asked():
    x = leaf(np.ones(64))
    y = recompute(lambda x: x * paddle.rand([64], "float64"), x, preserve_rng_state=False)
    y.backward()
    assert x.grad.tolist() != y.tolist()


def test_recompute_keeps_only_the_arguments_and_runs_twice():
    calls = []

    def block(x):
        calls.append(1)
        for _ in range(8):
            x = x.tanh()
        return x.sum()

    x = leaf(np.ones(10_000))
    before = allocated()
    loss = recompute(block, x)
    assert allocated() == before
    loss.backward(retain_graph=True)
    x.clear_gradient(False)
    assert (allocated(), len(calls)) == (before, 2)


def test_recompute_takes_and_gives_any_nest():
    Pair = collections.namedtuple("Pair", "first second")

    def block(pair, label, *, more):
        assert pair.first is pair.second
        return {label: pair.first * pair.second * more["list"][0], "count": 2}

    x, w = leaf(2), leaf(5)
    y = x * 1
    result = recompute(block, Pair(y, y), "product", more={"list": [w]})
    result["product"].backward()
    assert (x.grad.item(), w.grad.item(), result["count"]) == (20, 4, 2)


def test_recompute_has_higher_orders_and_may_differentiate_inside():
    def block(x):
        y = (x * x).sin()
        return y * paddle.grad(y, x, create_graph=True)[0]

    x = leaf(0.7)
    ours, plain = recompute(block, x * 2), block(x * 2)
    for _ in range(3):
        ours, plain = (paddle.grad(y, x, create_graph=True)[0] for y in (ours, plain))
        assert ours.item() == pytest.approx(plain.item(), rel=1e-12)


def test_a_hook_registered_in_the_function_fires_once():
    def block(x):
        x.register_hook(lambda g: g * 10)
        return x.exp()

    x = leaf(0)
    recompute(block, x).backward()
    assert x.grad.item() == 10


def test_recompute_refuses_a_function_that_changed():
    x, linear = paddle.ones([2]), nn.Sequential(nn.Linear(2, 2), nn.Tanh())
    for changed in (x, linear[0].weight, linear[0].bias):
        y = recompute(linear, x)
        changed.set_value(changed * 2)
        with pytest.raises(RuntimeError, match=r"recompute: .*changed in place"):
            y.backward()

    functions = [lambda x: x.exp(), lambda x: x.exp().exp()]
    y = recompute(lambda x: functions.pop()(x), leaf(1))
    with pytest.raises(RuntimeError, match="did not repeat its first call"):
        y.backward()
    with pytest.raises(NotImplementedError, match="offload_indices"):
        recompute(linear, x, offload_indices=[0])


def test_recompute_sees_lists_and_dicts_as_they_were():
    def block(x, terms, options):
        terms.append(x * options["scale"])
        return sum(terms).exp()

    x, terms, options = leaf(1), [], {"scale": 2}
    y = recompute(block, x, terms, options)
    options["scale"] = 5
    for _ in range(2):
        assert paddle.grad(y, x)[0].item() == pytest.approx(2 * np.exp(2))
    assert len(terms) == 1


def test_recompute_sees_a_layer_as_it_was():
    block = nn.Sequential(nn.Linear(3, 3), nn.BatchNorm1D(3), nn.Tanh(), nn.Linear(3, 3))
    x, first, last = paddle.randn([4, 3]), block[0].weight, block[3].weight
    last.stop_gradient = True
    (expected,) = paddle.grad(block(x)[0], first)
    y = recompute(block, x)
    block.eval()
    first.stop_gradient, last.stop_gradient = True, False
    y[0].backward()
    assert (first.grad.tolist(), last.grad) == (expected.tolist(), None)
    assert (block[1].training, first.stop_gradient, last.stop_gradient) == (False, True, False)


def test_a_leaf_that_a_rule_saved_is_itself_under_recompute_and_packed_under_hooks():
    def forward(ctx, x):
        inner = x.detach()
        inner.stop_gradient = False
        ctx.save_for_backward(inner)
        return x * x

    def backward(ctx, g):
        (inner,) = ctx.saved_tensor()
        with paddle.enable_grad():
            (inner * inner).backward(g)
        return inner.grad

    x, square, packed = leaf(3), layer(forward, backward), []
    recompute(lambda x: square(x).log(), x).backward()
    assert x.grad.item() == pytest.approx(2 / 3)
    with saved_tensors_hooks(packed.append, print):
        square(x)
    assert len(packed) == 1
