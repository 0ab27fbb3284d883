"""Gradient rules written in Python."""

import gc
import weakref

import pytest

import oarlock as paddle
from oarlock.autograd import PyLayer
from support.graphs import Exp, allocated, layer, leaf


class Power(PyLayer):
    @staticmethod
    def forward(ctx, x, exponent):
        ctx.save_for_backward(None, x)
        ctx.exponent = exponent
        return x**exponent

    @staticmethod
    def backward(ctx, g):
        nothing, x = ctx.saved_tensor()
        assert nothing is None
        return g * ctx.exponent * Power.apply(x, ctx.exponent - 1)


def test_rules_on_saved_inputs_and_outputs_have_higher_orders():
    x = leaf(0.5)
    ours, plain = Exp.apply(Power.apply(x * 2, exponent=4)), ((x * 2) ** 4).exp()
    for _ in range(4):
        ours, plain = (paddle.grad(y, x, create_graph=True)[0] for y in (ours, plain))
        assert ours.item() == pytest.approx(plain.item(), rel=1e-12)


def test_only_backward_under_create_graph_is_recorded():
    modes = []

    def scale(ctx, x):
        modes.append(paddle.is_grad_enabled())
        return x * 2

    x = leaf(1)
    y = layer(scale, scale)(x)
    paddle.grad(y, x)
    paddle.grad(y, x, create_graph=True)
    assert modes == [False, False, True]
    with paddle.no_grad():
        assert layer(scale, scale)(x).stop_gradient


def test_tensors_count_by_position_by_keyword_and_in_lists():
    def forward(ctx, a, label, pair, fixed, b):
        return [a + b, label, [pair[0] * 1, pair[1] * 1]]

    def backward(ctx, g, g_pair):
        return g, [g_pair[0] * 2, g_pair[1] * 3], None, g * 4

    a, b, c, d = (leaf(0) for _ in range(4))
    total, label, pair = layer(forward, backward)(a, "x", [c, d], paddle.ones([]), b=b)
    assert label == "x"
    (total + pair[0] + pair[1] * 10).backward()
    assert [x.grad.item() for x in (a, c, d, b)] == [1, 2, 30, 4]


def test_a_lone_list_argument_takes_a_list_of_gradients():
    a, b = leaf(0), leaf(0)
    layer(lambda ctx, xs: xs[0] + xs[1], lambda ctx, g: [g, g * 2])([a, b]).backward()
    assert (a.grad.item(), b.grad.item()) == (1, 2)
    with pytest.raises(ValueError, match="Mine: backward returned 0 values"):
        layer(lambda ctx, xs: xs[0] + xs[1], lambda ctx, g: [])([a, b]).backward()


@pytest.mark.parametrize("source", ["rule", "hook"])
def test_a_row_sparse_gradient_from_user_code_stays_so_only_for_a_leaf(source):
    table = paddle.nn.Embedding(3, 1, sparse=True)
    (rows,) = paddle.grad(table(paddle.to_tensor([1, 1])), table.weight)

    def replace_gradient(x):
        if source == "rule":
            return layer(lambda ctx, x: x * 1, lambda ctx, g: rows)(x)
        x.register_hook(lambda g: rows)
        return x * 1

    x = paddle.ones([3, 1], requires_grad=True)
    assert paddle.grad(replace_gradient(x * x), x)[0].tolist() == [[0], [4], [0]]
    y = replace_gradient(x)
    y.backward(create_graph=True)
    assert x.grad.tolist() == [[0], [2], [0]]
    x.clear_gradient()
    y.backward()
    assert x.grad.rows() == [1, 1]


@pytest.mark.parametrize("materialize", [True, False])
def test_absent_gradients_are_zeros_or_none(materialize):
    seen = []

    def forward(ctx, x):
        marked = x * 3
        ctx.mark_non_differentiable(marked)
        ctx.set_materialize_grads(materialize)
        return x * 1, x * 2, marked, x.argmax()

    def backward(ctx, *grads):
        seen.extend(None if g is None else g.tolist() for g in grads)
        return grads[0]

    outputs = layer(forward, backward)(leaf([1]))
    assert [y.stop_gradient for y in outputs] == [False, False, True, True]
    outputs[0].backward()
    assert seen == ([[1], [0], [0], 0] if materialize else [[1], None, None, None])


@pytest.mark.parametrize(("consistent", "dtype"), [(True, "float16"), (False, "float32")])
def test_the_cast_of_gradients_can_be_turned_off(consistent, dtype):
    def forward(ctx, x):
        ctx.set_grad_in_dtype_consistent(consistent)
        return x.astype("float16")

    seen, x = [], leaf(1)
    y = layer(forward, lambda ctx, g: (seen.append(g.dtype), g)[1])(x)
    layer(lambda ctx, y: y * 1, lambda ctx, g: g.astype("float32"))(y).backward()
    assert (seen, x.grad.dtype) == ([getattr(paddle, dtype)], paddle.float64)


def test_no_gradient_from_a_rule_still_reaches_older_rules_and_reduce_hooks():
    x, w, events = leaf(1), leaf(1), []
    w._register_backward_hook(lambda: events.append("reduced"))
    older = layer(lambda ctx, x: x * 1, lambda ctx, g: (events.append(g.item()), g)[1])(x)
    layer(lambda ctx, y: y * 1, lambda ctx, g: None)(older.exp() * w).backward()
    assert (events, x.grad.item(), w.grad) == (["reduced", 0], 0, None)


def test_returning_an_input_is_a_write_in_place():
    double = layer(lambda ctx, x: x.scale_(2), lambda ctx, g: g * 2)
    x = leaf([1, 2, 3])
    base = x * 1
    view = base[1:]
    assert double(view) is view
    (base * base).backward()
    assert x.grad.tolist() == [2, 16, 24]

    same = layer(lambda ctx, x: x, lambda ctx, g: g)
    with pytest.raises(ValueError, match=r"Mine: a leaf .* in place"):
        same(x)
    y = x.exp()
    with pytest.raises(RuntimeError, match=r"exp: .*changed in place"):
        same(y).backward()


def test_outputs_that_alias_inputs_or_each_other_become_their_own():
    def forward(ctx, x):
        ctx.mark_not_inplace(x)
        y = x * 1
        return x, x[::-1], y, y

    x = leaf([1, 2])
    outputs = layer(forward, lambda ctx, a, b, c, d: a + b[::-1] + c + d)(x)
    for i, y in enumerate(outputs):
        y.scale_(10**i)
    assert [y.tolist() for y in outputs] == [[1, 2], [20, 10], [100, 200], [1000, 2000]]
    sum(outputs).backward()
    assert (x.tolist(), x.grad.tolist(), x.is_leaf) == ([1, 2], [1111, 1111], True)


def test_a_rule_may_write_to_its_gradient():
    x, y = leaf([0]), leaf([0])
    (x * 1 + layer(lambda ctx, y: y * 1, lambda ctx, g: g.scale_(5))(y)).backward()
    assert (x.grad.item(), y.grad.item()) == (1, 5)


def test_a_saved_parameter_comes_back_as_itself():
    weight, seen = paddle.nn.Linear(1, 1).weight, []

    def forward(ctx, w):
        ctx.save_for_backward(w)
        return w * 1

    layer(forward, lambda ctx, g: seen.extend(ctx.saved_tensor()))(weight).backward()
    assert seen[0] is weight


def test_a_rule_may_recompute_with_a_pass_of_its_own():
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * w

    def backward(ctx, g):
        x = ctx.saved_tensor()[0].detach()
        x.stop_gradient = False
        with paddle.enable_grad():
            (x * w).backward(g)
        return x.grad

    x, w = leaf(2), leaf(3)
    (layer(forward, backward)(x * w) * w).backward()
    assert (x.grad.item(), w.grad.item()) == (27, 54)


@pytest.mark.parametrize(
    ("backward", "message"),
    [
        (lambda ctx, g: (g, g, None, None), "4 values for 3 tensor arguments"),
        (lambda ctx, g: g, "1 values for 3 tensor arguments"),
        (lambda ctx, g: (g, 1.0), "a float for tensor argument 1"),
        (lambda ctx, g: (g, [g]), "a list for tensor argument 1"),
        (lambda ctx, g: (g, g, g), "argument 2, which has stop_gradient=True"),
        (lambda ctx, g: (g, g.sum()), r"shape \[\] for input 1, which has the shape \[2\]"),
        (lambda ctx, g: (g.expand([3, 2]), g), r"shape \[3, 2\] for input 0"),
    ],
)
def test_bad_gradients_are_refused_by_name(backward, message):
    x = leaf([1, 2])
    y = layer(lambda ctx, a, b, fixed: a + b, backward)(x, x, paddle.ones([2]))
    with pytest.raises(ValueError, match=f"Mine: backward returned .*{message}"):
        y.backward()
    assert x.grad is None


def test_misuse_is_refused_by_name():
    with pytest.raises(ValueError, match="Mine: forward returned no tensor"):
        layer(lambda ctx, x: 3, None)(leaf(1))
    with pytest.raises(NotImplementedError, match="forward"):
        PyLayer.apply(leaf(1))
    y = Exp.apply(leaf(1))
    y.backward()
    with pytest.raises(RuntimeError, match=r"Exp: .*retain_graph"):
        y.backward()
    y = Exp.apply(leaf(1))
    y.detach().zero_()
    with pytest.raises(RuntimeError, match=r"Exp: .*changed in place"):
        y.backward()


def test_a_saved_output_closes_no_cycle():
    x = leaf([0] * 1000)
    gc.disable()
    try:
        before = allocated()
        Exp.apply(x)
        assert allocated() == before
    finally:
        gc.enable()


@pytest.mark.parametrize("ending", ["backward", "collection"])
def test_an_output_kept_as_an_attribute_is_freed(ending):
    def forward(ctx, x):
        ctx.y = x * 1
        return ctx.y

    y = layer(forward, lambda ctx, g: g)(leaf(1))
    reference = weakref.ref(y)
    if ending == "backward":
        y.backward()
    del y
    if ending == "collection":
        gc.collect()
    assert reference() is None
