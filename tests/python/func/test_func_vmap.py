"""vmap's arguments, writes, randomness and refusals. The op table checks each op under it."""

import threading

import numpy as np
import pytest

import oarlock as paddle
from oarlock.func import grad, loop_fallbacks, vmap

F = paddle.nn.functional


def batch(*shape, grad=False):
    values = np.random.default_rng(0).normal(size=shape)
    return paddle.to_tensor(values, stop_gradient=not grad)


def assert_as_loop(f, x, **options):
    got, want = vmap(f, **options)(x), paddle.stack([f(sample) for sample in x])
    assert (got.dtype, got.stop_gradient) == (want.dtype, want.stop_gradient)
    np.testing.assert_allclose(got.numpy(), want.numpy(), rtol=1e-6 if got.itemsize < 8 else 1e-12)
    if not want.stop_gradient:
        slopes = [paddle.grad(y.sin().sum(), x)[0].numpy() for y in (got, want)]
        np.testing.assert_allclose(*slopes, rtol=1e-11, atol=1e-13)


def test_axes_nests_and_keywords():
    x, w = batch(2, 5, 3), batch(3)

    def f(given, scale, *, shift):
        return {"y": given["x"] @ given["w"] * scale + shift, "w": given["w"]}, "text"

    in_dims, out_dims = ({"x": 1, "w": None}, None), ({"y": -1, "w": 0}, None)
    found, text = vmap(f, in_dims, out_dims)({"x": x, "w": w}, 2, shift=w[0])
    assert paddle.allclose(found["y"], x @ w * 2 + w[0]) and text == "text"
    assert found["w"].tolist() == [w.tolist()] * 5


def test_it_nests():
    x, y = batch(3), batch(4)
    table = vmap(lambda a: vmap(lambda b: paddle.stack([a, b, a * b]))(y))(x)
    assert table.shape == [3, 4, 3] and paddle.equal_all(table[..., 2], paddle.outer(x, y))


def filled(x):
    out = paddle.zeros([2, 3], "float64")
    column = out[:, 1]
    out[0] = x
    out[1, 1:] += x[:2].exp()
    return out * column.sum()


def changed(x):
    y = x * 2
    alias = y.reshape([3, 1])
    y[1] = 7
    y.add_(x).scale_(3)
    return alias.t() * x


def cut(x):
    y = x * 2
    y.stop_gradient = True
    with paddle.no_grad():
        z = x.exp()
    return x * x.detach() + y * z


def derived(x):
    (slope,) = paddle.grad(x.sin().prod(), x, create_graph=True)
    return slope


@pytest.mark.parametrize("chunk_size", [None, 3])
@pytest.mark.parametrize(
    "f",
    [
        *(filled, changed, cut, derived),
        lambda x: paddle.distributed.fleet.utils.recompute(paddle.tanh, x) * x,
        lambda x: paddle.jit.to_static(paddle.tanh, full_graph=True)(x),
        lambda x: x[x.argmax()] * x,
        paddle.sort,
        lambda x: vmap(filled)(paddle.stack([x, x * x])),
        lambda x: x.sum() * paddle.ones([2], "float32"),
    ],
)
def test_values_and_gradients_are_those_of_a_loop(f, chunk_size):
    assert_as_loop(f, batch(4, 3, grad=True), chunk_size=chunk_size)


DTYPES = ["bool", "uint8", "int8", "int64", "float16", "float32", "float64", "complex64"]


@pytest.mark.parametrize("dtype", DTYPES)
def test_0d_samples_promote_as_they_do_alone(dtype):
    x = paddle.to_tensor([0, 1, 100]).astype(dtype)
    others = [paddle.full(shape, 3).astype(other) for other in DTYPES for shape in ([], [2])]
    for other in [256, -1, 1e5, *others]:
        for op in (paddle.Tensor.__mul__, paddle.Tensor.__truediv__, paddle.Tensor.__eq__):
            try:
                want = paddle.stack([op(sample, other) for sample in x])
            except (TypeError, ValueError, RuntimeError):
                continue
            got = vmap(lambda sample, op=op, other=other: op(sample, other))(x)
            assert got.dtype == want.dtype
            np.testing.assert_array_equal(got.numpy(), want.numpy(), f"{op} {other}")


def test_compiled_chunks_keep_their_common_draws():
    noisy = vmap(lambda x: x + paddle.rand([]), randomness="same", chunk_size=2)
    compiled = paddle.jit.to_static(noisy, full_graph=True)
    assert all(len(set(compiled(paddle.zeros([4])).tolist())) == 1 for _ in range(5))


def test_parts_of_complex_numbers_compile():
    compiled = paddle.jit.to_static(vmap(lambda z: (z * 1j).imag()), full_graph=True)
    for value in range(4):
        assert compiled(paddle.full([2, 1], value, "complex64")).tolist() == [[value]] * 2


def test_under_pack_hooks():
    with paddle.autograd.saved_tensors_hooks(paddle.clone, lambda x: x):
        assert_as_loop(derived, batch(4, 3, grad=True))


def test_under_the_check_for_nan():
    slope = vmap(grad(lambda x: x.sqrt().sum()))
    paddle.set_flags({"FLAGS_check_nan_inf": True})
    try:
        assert slope(paddle.ones([2, 1])).tolist() == [[0.5], [0.5]]
        with pytest.raises(RuntimeError, match=r"(?i)inf"):
            slope(paddle.zeros([2, 1]))
    finally:
        paddle.set_flags({"FLAGS_check_nan_inf": False})


def test_an_empty_batch():
    assert vmap(lambda x: F.unfold(x, 2).sum(-1))(batch(0, 1, 2, 3, 3)).shape == [0, 1, 8]


def test_a_result_is_a_tensor_of_its_own():
    x = batch(2, 3)
    before = x.tolist()
    for y in vmap(lambda x: (x, x.detach(), paddle.ones([2])))(x):
        y += 1
    assert x.tolist() == before


def test_only_ops_without_a_rule_count_as_loops():
    layers = paddle.nn.Conv2D(1, 2, 3), paddle.nn.MaxPool2D(2), paddle.nn.LayerNorm(2)
    net, x = paddle.nn.Sequential(*layers), batch(3, 1, 1, 6, 6).astype("float32")
    before = loop_fallbacks()
    vmap(grad(lambda x: net(x).square().sum()))(x)
    assert loop_fallbacks() == before
    vmap(lambda w: F.conv2d(x[0], w))(x)
    assert loop_fallbacks()["conv"] == before.get("conv", 0) + 1


DRAWS = [
    lambda x: x + paddle.rand([50], "float64"),
    lambda x: x + paddle.randn([50], "float64"),
    lambda x: paddle.randint(0, 100, [50]),
    lambda x: paddle.randperm(50),
    lambda x: F.dropout(x + paddle.ones([50], "float64")),
    lambda x: F.dropout(paddle.ones([50])),
    lambda x: paddle.poisson(x + paddle.full([50], 9, "float64")),
]


@pytest.mark.parametrize("chunk_size", [None, 2])
@pytest.mark.parametrize("draw", DRAWS)
def test_random_draws(draw, chunk_size):
    x = paddle.zeros([4], "float64")
    with pytest.raises(RuntimeError, match="randomness='same' or 'different'"):
        vmap(draw)(x)
    for randomness, distinct in (("same", 1), ("different", 4)):
        rows = vmap(draw, randomness=randomness, chunk_size=chunk_size)(x).tolist()
        assert len(set(map(tuple, rows))) == distinct


def test_each_samples_gradient_has_its_own_dropout_mask():
    both = paddle.func.grad_and_value(lambda x: F.dropout(x).sum())
    slopes, sums = vmap(both, randomness="different")(paddle.ones([4, 64]))
    assert slopes.sum(1).tolist() == sums.tolist()


class Reversed(paddle.autograd.PyLayer):
    @staticmethod
    def forward(ctx, x):
        return x * 1

    @staticmethod
    def backward(ctx, g):
        return -g


def test_a_custom_rule_serves_inside_and_is_never_skipped_outside():
    x = batch(2, 3, grad=True)
    assert vmap(grad(lambda x: Reversed.apply(x).sum()))(x).tolist() == [[-1] * 3] * 2
    with pytest.raises(NotImplementedError, match="only inside vmap"):
        vmap(Reversed.apply)(x).sum().backward()


def written_outside_graph(x):
    y = x * batch(3, grad=True)
    with paddle.no_grad():
        y[0] = 0
    return y


SHARED = paddle.zeros([3], "float64")


def written_after_saving(x):
    with paddle.autograd.saved_tensors_hooks(paddle.clone, lambda x: x):
        return batch(3, grad=True) * SHARED, SHARED.add_(x)


@pytest.mark.parametrize(
    ("f", "message"),
    [
        (lambda x: x if x.sum() > 0 else -x, "cannot read the values"),
        (lambda x: x.numpy(), "cannot read the values"),
        (lambda x: x[x > 0], "cannot read the values"),
        (lambda x: SHARED.add_(x), "all samples share"),
        (lambda x: SHARED.__setitem__(1, x[0]), "all samples share"),
        (written_after_saving, "all samples share"),
        (lambda x: setattr(SHARED, "data", x), "cannot take batched data"),
        (lambda x: x.add_(x), "batched argument"),
        (lambda x: x.clone()[x.argmax()].add_(x[0]), "a batched index gives a copy"),
        (lambda x: (x * batch(3, grad=True)).sum().backward(), "use grad"),
        (lambda x: (x * batch(3, grad=True)).register_hook(print), "cannot have a hook"),
        (written_outside_graph, "except as part of the graph"),
    ],
)
def test_refusals(f, message):
    with pytest.raises((RuntimeError, ValueError), match=message):
        vmap(f)(batch(2, 3))
    assert SHARED.tolist() == [0, 0, 0]


def test_a_batch_norms_statistics_are_not_written():
    norm = paddle.nn.BatchNorm1D(2)
    with pytest.raises(RuntimeError, match="batch norm's statistics"):
        vmap(norm)(batch(3, 4, 2).astype("float32"))
    assert norm._mean.tolist() == [0, 0]


def test_a_tensor_that_escapes_has_no_values():
    kept, errors = [], []

    def read(x):
        with pytest.raises(RuntimeError, match="no values outside") as raised:
            x + 1
        errors.append(raised.value)

    def f(x):
        kept.extend([x * 2, paddle.zeros([3], "float64").add_(x)])
        thread = threading.Thread(target=read, args=[x])
        thread.start()
        thread.join()
        assert "shape=[3]" in repr(x)
        return x

    vmap(f)(batch(2, 3))
    for x in kept:
        read(x)
    assert len(errors) == 3


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: vmap(paddle.add)(x, x.t()), "lengths 2 and 3"),
        (lambda x: vmap(paddle.sin, 2)(x), "no axis 2"),
        (lambda x: vmap(paddle.sin)(x.sum()), "no axis 0"),
        (lambda x: vmap(paddle.sin, None)(x), "no argument is mapped"),
        (lambda x: vmap(paddle.sin, (0, 0))(x), "structure of in_dims"),
        (lambda x: vmap(paddle.pow)(x, 2), "cannot map a int"),
        (lambda x: vmap(paddle.sin, out_dims=None)(x), "differs between samples"),
        (lambda x: vmap(paddle.sin, randomness="any"), "randomness is"),
        (lambda x: vmap(paddle.sin, chunk_size=0), "less than 1"),
        (lambda x: vmap(lambda x: x @ batch(2, 2))(x), r"shapes \[3\] and \[2, 2\]"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(ValueError, match=message):
        call(batch(2, 3))
