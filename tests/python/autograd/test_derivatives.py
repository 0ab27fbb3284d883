"""jacobian, hessian, vjp and jvp, and gradients at points where formulas break down."""

import gc
import math
import weakref

import numpy as np
import pytest

import oarlock as paddle
from oarlock.autograd import gradcheck, hessian, jacobian
from oarlock.incubate.autograd import jvp, vjp
from support.graphs import layer


def leaf(values):
    return paddle.to_tensor(np.array(np.multiply(values, 1.0)), stop_gradient=False)


def rand(*shape, seed=0):
    return np.random.default_rng(seed).uniform(0.5, 1.5, shape)


def same(tensor, want):
    assert tuple(tensor.shape) == np.shape(want)
    np.testing.assert_allclose(tensor.numpy(), want, rtol=1e-12, atol=1e-14)


X, W = rand(4, 3), rand(3, 5, seed=1)
# Of sin(X @ W) by X, for each sample.
SLOPES = np.cos(X @ W)[:, :, None] * W.T

KEYS = [
    *(np.s_[:], 1, -1, np.s_[1, 2], np.s_[:, 0], np.s_[::-2, 1:], np.s_[2:2], np.s_[:99]),
    *(np.s_[..., 1], None, [2, 0, 2], np.s_[[0, 1], [2, 0]], ()),
]


@pytest.mark.parametrize("key", KEYS, ids=str)
def test_a_jacobian_is_indexed_like_an_array(key):
    x, batch = leaf(X[0]), leaf(X)
    single = jacobian(paddle.sin(x @ leaf(W)), x)
    batched = jacobian(paddle.sin(batch @ leaf(W)), batch, batch_axis=0)
    assert (single.shape, batched.shape) == ([5, 3], [4, 5, 3])
    same(single[key], SLOPES[0][key])
    same(batched[key], SLOPES[key])


def test_only_the_rows_that_are_read_are_computed_and_each_once():
    x, seeds = leaf(X), []
    y = x * 2
    y.register_hook(lambda g: seeds.append(int(g[0].argmax())))
    result = jacobian(y, x, batch_axis=0)
    assert (result.shape, repr(result), seeds) == ([4, 3, 3], "Jacobian(shape=[4, 3, 3])", [])
    result[:, 2, 0], result[1, 2], result[:, 0]
    assert seeds == [2, 0]
    result[:]
    assert seeds == [2, 0, 1]


def test_one_row_of_a_huge_jacobian():
    x = leaf(np.arange(300_000))
    same(jacobian(x * x, x)[7, 6:9], [0, 14, 0])


def test_lists_give_tuples():
    a, b = leaf([1, 2]), leaf(3)
    (ya, yb), (za, zb) = jacobian([a * b, b * b], [a, b])
    same(ya[:], 3 * np.eye(2))
    same(yb[:], [1, 2])
    same(za[:], [0, 0])
    same(zb[()], 6)
    assert [type(r) for r in (jacobian([a], a), jacobian(a, (a,)))] == [tuple, tuple]


def test_any_rank_and_no_elements():
    x = leaf(X)
    same(jacobian(x.T * 2, x)[:], 2 * np.eye(12).reshape(4, 3, 4, 3).swapaxes(0, 1))
    same(jacobian(x[:0], x)[:], np.zeros((0, 3, 4, 3)))


def test_one_number_for_each_sample():
    x, t = leaf(X), leaf(X[:, 0])
    by_x, by_t = jacobian((x * x).sum(1) * t, [x, t], batch_axis=0)
    assert (by_x.shape, by_t.shape) == ([4, 3], [4])
    same(by_x[:, 1], 2 * X[:, 1] * X[:, 0])
    same(by_x[:], (2 * X * X[:, :1])[:, None])  # As in Paddle.
    same(by_x[:, 0, 1], by_x[:, 1].numpy())
    same(by_t[:], (X * X).sum(1))


def test_a_jacobian_acts_as_its_values():
    x = leaf([1, 2])
    result, want = jacobian(x * x, x), np.diag([2.0, 4.0])
    same(result + result, 2 * want)
    same(1 - result, 1 - want)
    same(x * result, want * [1, 2])
    same(result @ x, [2, 8])
    same(result.sum(), 6)
    same(paddle.stack(list(result)), want)
    assert np.array_equal(np.asarray(result), want) and result.dtype == paddle.float64
    result[:].zero_()
    same(result, want)
    with pytest.raises(AttributeError, match="zero_"):
        result.zero_()


def test_a_jacobian_is_differentiable_also_after_a_read_under_no_grad():
    x = leaf([1, 2])
    result = jacobian(x**3, x)
    with paddle.no_grad():
        assert result[:].stop_gradient
    result[:].sum().backward()
    same(x.grad, [6, 12])


def test_writes_between_the_call_and_the_read():
    x = leaf([1, 2]) * 1
    y = x * 3
    first, second = jacobian(y, x), jacobian(y, x)
    y.scale_(5.0)
    same(first[:], 3 * np.eye(2))
    x.scale_(5.0)
    with pytest.raises(RuntimeError, match="xs was changed in place"):
        second[0]


def test_a_sparse_embedding_gives_dense_derivatives():
    def lookup(table):
        return paddle.nn.functional.embedding(paddle.to_tensor([1, 1]), table, sparse=True).sum(0)

    table, want = leaf(X), np.zeros((3, 4, 3))
    want[:, 1] = 2 * np.eye(3)
    same(jacobian(lookup(table), table)[:], want)
    with paddle.no_grad():
        same(vjp(lookup, table)[1], want.sum(0))
    y = lookup(table)
    with paddle.no_grad():
        same(jacobian(y, table)[:], want)
    assert gradcheck(lambda table: lookup(table).sin(), table, order=3)


def test_hessian_blocks():
    a, b, unused = leaf([1, 2]), leaf([3]), leaf(1)
    blocks = hessian((a**3).sum() * b * b, [a, b, unused])
    same(blocks[0][0][:], np.diag([54, 108]))
    same(blocks[0][1][:], [[18], [72]])
    same(blocks[1][0][:], [[18, 72]])
    same(blocks[1][1][:], [[18]])
    same(blocks[2][0][:], [0, 0])
    same(hessian(a.sum(), a)[:], np.zeros((2, 2)))
    same(hessian((a**3).sum(), [a, a])[0][1][:], np.diag([6, 12]))


def test_a_laplacian_can_be_trained_on():
    def laplacian(weight):
        x = leaf(X)
        second = hessian(paddle.sin(x @ weight).sum(1, keepdim=True), x, batch_axis=0)
        return second[:, 0, 0] + second[:, 1, 1] + second[:, 2, 2]

    same(laplacian(leaf(W)), -np.sin(X @ W) @ (W * W).sum(0))
    assert gradcheck(laplacian, leaf(W))


@pytest.mark.parametrize(
    ("error", "message", "call"),
    [
        (ValueError, "batch_axis must be None or 0", lambda x: jacobian(x, x, 1)),
        (ValueError, "same batch axis", lambda x: jacobian(x[:2], x, 0)),
        (ValueError, "same batch axis", lambda x: hessian(x.sum(), x, 0)),
        (ValueError, "one element, but", lambda x: hessian(x, x)),
        (ValueError, "one element for each sample", lambda x: hessian(x, x, 0)),
        (ValueError, "list of xs is empty", lambda x: hessian(x.sum(), [])),
        (TypeError, "xs must be tensors, not ndarray", lambda x: jacobian(x, X)),
        (TypeError, "ys must be one Tensor", lambda x: hessian([x.sum()], x)),
        (IndexError, "out of range", lambda x: jacobian(x, x, 0)[0, 3]),
        (IndexError, "too many", lambda x: jacobian(x, x, 0)[0, 0, 0, 0]),
        (RuntimeError, r"v\[0\] has the shape \[3\]", lambda x: vjp(paddle.sin, x, x[0])),
        (RuntimeError, "v has 2 tensors for 1 input", lambda x: jvp(paddle.sin, x, [x, x])),
        (RuntimeError, "v is empty", lambda x: jvp(paddle.sin, x, [])),
        (TypeError, "outputs of func must be tensors", lambda x: vjp(lambda x: 1.0, x)),
        (ValueError, "no output", lambda x: vjp(lambda x: [], x)),
        (ValueError, "list of inputs is empty", lambda x: jvp(paddle.sin, [])),
        (ZeroDivisionError, "by zero", lambda x: jvp(lambda x: 1 / 0, x)),
    ],
)
def test_bad_arguments(error, message, call):
    with paddle.no_grad():
        with pytest.raises(error, match=message):
            call(leaf(X))
        assert not paddle.is_grad_enabled()


def test_products_with_the_jacobian():
    def function(x):
        return paddle.sin(x @ paddle.to_tensor(W))

    x, u, v = paddle.to_tensor(X), rand(4, 5, seed=2), rand(4, 3, seed=3)
    y, forward = jvp(function, x, paddle.to_tensor(v))
    same(y, np.sin(X @ W))
    same(forward, np.einsum("bmn,bn->bm", SLOPES, v))
    same(vjp(function, x, paddle.to_tensor(u))[1], np.einsum("bmn,bm->bn", SLOPES, u))
    same(jvp(function, x)[1], SLOPES.sum(2))
    assert x.stop_gradient


def test_each_argument_is_a_variable_of_its_own():
    x, ids = leaf([1, 2]), paddle.to_tensor([1, 1])
    outputs, grads = vjp(lambda a, b, unused, i: [a.scale_(3.0) * b[i]] * 2, [x, x, x, ids])
    assert isinstance(outputs, list) and isinstance(grads, tuple)
    for got, want in zip(grads, ([12, 12], [0, 18], [0, 0], [0, 0]), strict=True):
        same(got, want)
    same(x, [1, 2])
    _, slopes = jvp(lambda a, i: (a[i] * a, paddle.ones([1]), i), [x, ids])
    for got, want in zip(slopes, ([3, 4], [0], [0, 0]), strict=True):
        same(got, want)


def test_complex_products():
    z, v = np.array([1 + 2j, 3j]), np.array([2 - 1j, 1 + 1j])
    same(jvp(lambda z: z * z.conj() + z, leaf(z), leaf(v))[1], 2 * (z.conj() * v).real + v)
    same(vjp(paddle.square, leaf(z), leaf(v))[1], 2 * z.conj() * v)
    same(jvp(lambda x: x * 1j, leaf([1]))[1], [1j])


@pytest.mark.parametrize("product", [vjp, jvp])
def test_products_nest_and_obey_no_grad(product):
    x = leaf([1, 2])
    same(product(lambda a: product(lambda b: b**4, a)[1], x)[1], [12, 48])
    assert gradcheck(lambda x, v: product(paddle.tanh, x, v), [x, leaf([3, 4])], order=2)
    with paddle.no_grad():
        y, slope = product(paddle.square, x)
    same(slope, [2, 4])
    assert y.stop_gradient and slope.stop_gradient


def test_a_function_is_not_kept():
    def function(x):
        return x * x

    alive = weakref.ref(function)
    results = jvp(function, leaf([1])), gradcheck(function, leaf([1]))
    del function
    gc.collect()
    assert results and alive() is None


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x * 2j + 1j,
        lambda x: (1 + 1j) / x - x / 2j,
        lambda x: x ** (1 + 1j) + (1 + 1j) ** x,
        lambda x: paddle.where(x > 1, x, 1j),
        lambda x: abs(paddle.exp(x * 1j) + x),
    ],
)
def test_real_tensors_beside_complex_numbers(function):
    assert gradcheck(function, leaf(X[0]), order=3)


def test_attention_with_dropout_to_third_order():
    def attend(*operands):
        paddle.seed(1)
        return paddle.nn.functional.scaled_dot_product_attention(*operands, dropout_p=0.3)

    assert gradcheck(attend, [leaf(rand(1, 4, 1, 2, seed=i)) for i in range(3)], order=3)


@pytest.mark.parametrize("junk", [-math.inf, math.nan])
@pytest.mark.parametrize("options", [{}, {"label_smoothing": 0.1}, {"use_softmax": False}], ids=str)
def test_an_ignored_sample_may_hold_anything(junk, options):
    def loss(x):
        spoilt = x + paddle.to_tensor([[0], [junk]], "float64")
        return paddle.nn.functional.cross_entropy(spoilt, paddle.to_tensor([1, -100]), **options)

    assert gradcheck(loss, leaf(X[:2]), order=3)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x ** paddle.to_tensor([[0], [1], [2], [4]], "float64"),
        lambda x: (x * 1j) ** 2,
        lambda x: 0.0 ** (x + 1),
        lambda x: paddle.linalg.norm(x * (1 + 1j)) + paddle.linalg.norm(x, 4),
        lambda x: paddle.atan2(x, x.flip(0) + 1),
        lambda x: paddle.logsumexp(x + paddle.to_tensor([0, -math.inf, 0], "float64")),
        lambda x: paddle.nn.functional.silu(x - 800) + paddle.nn.functional.gelu(x + 800, True),
    ],
)
def test_three_orders_at_zeros_and_extremes(function):
    assert gradcheck(function, leaf([0, 1, 2]), order=3)


def test_cumprod_through_zeros_to_fifth_order():
    x = leaf([0, 2, 0, 0, 3])
    y = paddle.cumprod(x, 0).sum()
    # The sum is a(1 + b(1 + c(1 + d(1 + e)))).
    for i, want in enumerate([3, 1, 1, 4, 1]):
        y = paddle.grad(y, x, create_graph=True)[0][i]
        same(y, want)


@pytest.mark.parametrize("dtype", ["float16", "float32"])
def test_cumprod_after_a_zero_does_not_overflow(dtype):
    x = paddle.to_tensor([0] + [1000] * 20, dtype, stop_gradient=False)
    paddle.cumprod(x, 0).sum().backward()
    assert x.grad.tolist() == [math.inf] + [0] * 20


def test_cumprod_of_integers_is_exact():
    assert paddle.to_tensor([3] * 39).cumprod(0)[-1].item() == 3**39
    assert paddle.cumprod(paddle.to_tensor([2, 3]), dtype="float64").dtype == paddle.float64


def test_jvp_refuses_a_rule_or_hook_that_leaves_the_graph():
    def through_numpy(g):
        return paddle.to_tensor(g.numpy() * 2)

    def hooked(x):
        x.register_hook(through_numpy)
        return x * 1

    x = paddle.to_tensor([1.0, 2.0])
    for function in (layer(lambda ctx, x: x * 2, lambda ctx, g: through_numpy(g)), hooked):
        with pytest.raises(RuntimeError, match=r"jvp: .*no history"):
            jvp(lambda x, function=function: paddle.nn.functional.softmax(function(x)), x)
    flat = layer(lambda ctx, x: x.round(), lambda ctx, g: paddle.zeros_like(g))
    assert jvp(lambda x: flat(x) + x, x)[1].tolist() == [1, 1]


def test_the_jacobian_and_the_hessian_of_a_function():
    from oarlock import to_tensor
    from oarlock.incubate.autograd import Hessian, Jacobian

    x, y = to_tensor([[1.0], [2.0]]), to_tensor([3.0, 4.0], stop_gradient=False)
    joint = Jacobian(lambda x, y: (x[:, 0] * y, y.sum()), [x, y])
    assert (joint.shape, joint[:].tolist()) == ([3, 4], [[3, 0, 1, 0], [0, 4, 0, 2], [0, 0, 1, 1]])
    assert Jacobian(lambda x: x * x, x, is_batched=True)[:].tolist() == [[[2]], [[4]]]
    second = Hessian(lambda x, y: x[:, 0] * y**3, [x, y], is_batched=True)
    assert second[1].tolist() == [[0, 48], [48, 48]]
    second[:, 1, 1].sum().backward()
    assert y.grad.tolist() == [6, 12]
    with pytest.raises(RuntimeError, match="one number, not 2"):
        Hessian(lambda x: x, x)
