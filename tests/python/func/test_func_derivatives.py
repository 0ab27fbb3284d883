"""The derivatives of oarlock.func: their arguments, how they nest, and what they refuse."""

import itertools

import numpy as np
import pytest

import oarlock as paddle
from oarlock import func


def tensor(values, grad=False):
    return paddle.to_tensor(values, "float64", stop_gradient=not grad)


def assert_close(got, want):
    want = want.numpy() if isinstance(want, paddle.Tensor) else np.asarray(want)
    assert tuple(got.shape) == want.shape
    np.testing.assert_allclose(got.numpy(), want, rtol=1e-11, atol=1e-12)


def forward(f):
    return lambda x: func.jvp(f, (x,), (paddle.ones_like(x),))[1]


def network():
    paddle.seed(0)
    layers = [paddle.nn.Linear(3, 8), paddle.nn.Tanh(), paddle.nn.Linear(8, 8), paddle.nn.GELU()]
    return paddle.nn.Sequential(*layers, paddle.nn.Linear(8, 1)).to(dtype="float64")


X = np.array([0.3, -0.7, 1.1])
DERIVATIVES = {"grad": func.grad, "jvp": forward, "jacrev": func.jacrev, "jacfwd": func.jacfwd}


@pytest.mark.parametrize("names", [*itertools.product(DERIVATIVES, repeat=3)], ids="-".join)
@pytest.mark.parametrize("recording", [True, False])
def test_three_derivatives_nest_in_any_order(names, recording):
    def f(x):
        return paddle.sin(x) * paddle.exp(2 * x)

    for name in names:
        f = DERIVATIVES[name](f)
    with paddle.set_grad_enabled(recording):
        third = f(tensor(0.4))
    assert_close(third, np.exp(0.8) * (2 * np.sin(0.4) + 11 * np.cos(0.4)))
    assert third.stop_gradient


@pytest.mark.parametrize(("outer", "inner"), [*itertools.product(DERIVATIVES, repeat=2)])
def test_levels_keep_their_variables_apart(outer, inner):
    def f(x):
        return x * DERIVATIVES[inner](lambda y: x + y)(x)

    assert_close(DERIVATIVES[outer](f)(tensor(3.0)), 1.0)


@pytest.mark.parametrize("name", [*DERIVATIVES, "laplacian"])
def test_backward_reaches_a_captured_weight(name):
    weight = tensor(1.5, grad=True)
    derivative = DERIVATIVES.get(name, func.laplacian)(lambda x: weight**2 * x**3)(tensor(2.0))
    derivative.backward()
    assert_close(weight.grad, 36.0)


def test_nests_argnums_and_aux():
    def f(pair, scale, named, power):
        y = (pair[0] * pair[1] ** power).sum() * scale * named["w"]
        return y, {"twice": 2 * y, "text": "kept"}

    args = [tensor([1.0, 2.0]), tensor([3.0, 4.0])], 10, {"w": tensor(0.5)}
    (by_named, by_pair), (value, aux) = func.grad_and_value(f, (2, 0), True)(*args, power=2)
    assert_close(value, 205.0)
    assert_close(by_named["w"], 410.0)
    assert_close(paddle.stack(by_pair), [[45, 80], [30, 80]])
    assert aux["text"] == "kept" and aux["twice"].item() == 410 and aux["twice"].stop_gradient


@pytest.mark.parametrize("jacobian", [func.jacrev, func.jacfwd])
def test_a_jacobian_has_the_inputs_inside_the_outputs(jacobian):
    matrix, vector = np.arange(6.0).reshape(2, 3), X

    def f(a, v):
        return {"product": a @ v, "constant": tensor([1.0])}, v * 2

    blocks, aux = jacobian(f, (0, 1), has_aux=True)(tensor(matrix), tensor(vector))
    assert_close(blocks["product"][0], np.einsum("ij,k->ijk", np.eye(2), vector))
    assert_close(blocks["product"][1], matrix)
    assert_close(blocks["constant"][1], np.zeros((1, 3)))
    assert_close(aux, 2 * vector)


def test_jacrev_in_chunks():
    assert_close(func.jacrev(paddle.sin, chunk_size=2)(tensor(X)), np.diag(np.cos(X)))


def test_a_pullback_serves_many_cotangents():
    output, pull = func.vjp(lambda x, y: (x * y, x.sum()), tensor(X), tensor(2.0))
    assert_close(output[0], 2 * X)
    for scale in (1.0, 3.0):
        by_x, by_y = pull((tensor([scale, 0, 0]), tensor(1.0)))
        assert_close(by_x, [2 * scale + 1, 1, 1])
        assert_close(by_y, scale * X[0])


def test_results_are_independent_tensors():
    x, v = tensor(X), tensor([1.0, 1, 1])
    _, (first, second) = func.jvp(lambda x: (x + 1, x + 2), (x,), (v,))
    first += 1
    assert second.tolist() == v.tolist() == [1, 1, 1]


def written(x):
    out = paddle.zeros([2, 3], "float64")
    row = out[1]
    out[0] = x.sin()
    row += out[0].clone() * x.clone().exp_()
    out[:, 1] = 5
    out[0, paddle.to_tensor([2, 0])] *= x[:2]
    return (out.t() * row[:, None]).sum(1)


def detached(x):
    frozen = x * 2
    frozen.stop_gradient = True
    return x * x.detach() + frozen * x + (x.round() - x).detach() + x


@pytest.mark.parametrize("f", [detached, lambda x: written(x.clone())])
def test_forward_mode_follows_writes_and_cuts_as_backward_does(f):
    x = tensor(X, grad=True)
    want = paddle.stack([paddle.grad(y, x)[0] for y in f(x)])
    assert_close(func.jacfwd(f)(x), want)
    assert_close(func.jacrev(f)(x), want)
    assert_close(func.laplacian(f)(x), func.jacrev(func.jacrev(f))(x).diagonal(0, 1, 2).sum(-1))


def overwritten(x):
    first, second = paddle.zeros_like(x), x * 2
    first.set_value(x)
    second.data = x * 3
    return x * first + second.detach() * x


@pytest.mark.parametrize("f", [detached, overwritten])
def test_cuts_hold_through_vmap(f):
    x = tensor([X, 2 * X])
    want = func.jacrev(f)(x)
    assert_close(func.jacfwd(f)(x), want)
    assert_close(func.jacfwd(func.vmap(f))(x), want)


def test_a_tangent_passes_through_no_grad():
    assert_close(forward(paddle.no_grad()(paddle.square))(tensor(X)), 2 * X)


class Doubled(paddle.autograd.PyLayer):
    @staticmethod
    def forward(ctx, x):
        return x * 2

    @staticmethod
    def backward(ctx, g):
        return g * 7


@pytest.mark.parametrize(
    ("f", "message"),
    [
        (lambda x: paddle.to_tensor(x.numpy()), "would drop its tangent"),
        (lambda x: x * x[0].item(), "would drop its tangent"),
        (lambda x: paddle.from_dlpack(x), "would drop its tangent"),
        (paddle.to_dlpack, "would drop its tangent"),
        (Doubled.apply, "custom gradient rule"),
        (func.vmap(Doubled.apply), "custom gradient rule"),
        (lambda x: x.detach().add_(x), "clone it first"),
    ],
)
def test_a_tangent_is_not_dropped_in_silence(f, message):
    with pytest.raises(RuntimeError, match=message):
        forward(f)(tensor(X))
    assert_close(forward(paddle.square)(tensor(X)), 2 * X)


def test_a_tensor_with_a_tangent_prints():
    texts = []
    forward(lambda x: texts.append(repr(x)) or x)(tensor([1.5]))
    assert "1.5" in texts[0]


@pytest.mark.parametrize("outer", [lambda f: f, forward, func.vmap])
def test_forward_mode_keeps_no_old_values(outer):
    during = []

    def chain(x):
        for _ in range(200):
            x = x.sin()
        during.append(paddle._C.memory_stats()["allocated_bytes"])
        return x

    x = paddle.ones([2, 25_000])
    before = paddle._C.memory_stats()["allocated_bytes"]
    outer(forward(chain))(x)
    assert during[0] - before < 40 * x.size * 4


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: func.grad(paddle.sin)(x), ValueError, "real number"),
        (lambda x: func.grad(lambda x: 1.0)(x), TypeError, "only tensors"),
        (lambda x: func.grad(paddle.sum)(x.astype("int64")), TypeError, "int64"),
        (lambda x: func.grad(paddle.sum, 1)(x), ValueError, "argnums has 1"),
        (lambda x: func.grad(paddle.sum, (0, -1))(x), ValueError, "twice"),
        (lambda x: func.grad(paddle.sum, has_aux=True)(x), ValueError, r"\(output, aux\)"),
        (lambda x: func.jvp(paddle.sin, x, x), TypeError, "tuple of arguments"),
        (lambda x: func.jvp(paddle.sin, (x,), (x[:2],)), ValueError, "does not match"),
        (lambda x: func.jvp(paddle.add, (x, x), (x,)), ValueError, "structure"),
        (lambda x: func.jvp(paddle.ones_like, (x,), (x,), strict=True), ValueError, "not depend"),
        (lambda x: func.vjp(paddle.sin, x)[1](x[:2]), ValueError, "does not match"),
        (lambda x: func.jacrev(lambda x: x * 1j)(x), TypeError, "complex"),
        (lambda x: func.laplacian(sum)([x, x]), ValueError, "one tensor"),
    ],
)
def test_bad_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call(tensor(X))


def test_a_batched_laplacian_trains_as_nested_grad_does():
    net, points = network(), tensor(np.linspace(-1, 1, 15).reshape(5, 3), grad=True)
    (slopes,) = paddle.grad(net(points), points, create_graph=True)
    want = sum(paddle.grad(slopes[:, i], points, create_graph=True)[0][:, i] for i in range(3))
    weights = net.parameters()[:-1]
    expected = [want, *paddle.grad(want.square().sum(), weights)]

    def step(points):
        got = func.vmap(func.laplacian(lambda x: net(x).sum()))(points)
        return [got, *paddle.grad(got.square().sum(), weights)]

    compiled = paddle.jit.to_static(step, full_graph=True)
    for function in (step, *[compiled] * 4):
        for pair in zip(function(points.detach()), expected, strict=True):
            assert_close(*pair)
    assert paddle.jit.explain(compiled).skips > 0


def test_per_sample_gradients_compile_and_see_new_weights():
    net = network()
    gradients = func.vmap(
        func.grad(lambda weights, x: func.functional_call(net, weights, x).square().sum()),
        in_dims=(None, 0),
    )
    compiled = paddle.jit.to_static(gradients, full_graph=True)
    for _ in range(5):
        points = paddle.randn([4, 3], "float64")
        found = compiled({path: x.detach() for path, x in net.named_parameters()}, points)
        for i, x in enumerate(points):
            for path, weight in net.named_parameters():
                assert_close(found[path][i], paddle.grad(net(x).square().sum(), weight)[0])
        net[0].weight.set_value(net[0].weight * 1.1)
    assert paddle.jit.explain(compiled).skips > 0


def test_functional_call_restores_the_layer_and_ties_weights():
    first, second = paddle.nn.Linear(1, 1), paddle.nn.Linear(1, 1)
    second.weight = own = first.weight
    net = paddle.jit.to_static(paddle.nn.Sequential(first, second), full_graph=True)
    x, three = paddle.ones([1]), paddle.full([1, 1], 3.0)
    with paddle.no_grad():
        plain = [net(x).item() for _ in range(4)]
        assert func.functional_call(net, {"0.weight": three}, x).item() == 9
        untied = func.functional_call(net, {"0.weight": three}, x, tie_weights=False)
    assert untied.item() == pytest.approx(3 * own.item())
    for given, options, message in [
        ({"0.wieght": three}, {}, "no parameter or buffer"),
        ({"0.weight": three}, {"strict": True}, "0.bias"),
        ({"0.weight": three, "1.weight": three + 1}, {}, "tied"),
        ({"0.weight": paddle.ones([2, 2])}, {}, "multiply"),
    ]:
        with pytest.raises(ValueError, match=message):
            func.functional_call(net, given, x, **options)
    assert first.weight is second.weight is own and net(x).item() == plain[0]


def test_a_lazy_jacobian_takes_its_rows_in_one_pass_unless_a_hook_could_tell():
    x = tensor(np.linspace(0, 1, 9), grad=True)
    y = x.sin()
    calls = paddle._C.op_calls(lambda: paddle.autograd.jacobian(y, x)[:])
    assert [call[0] for call in calls].count("cos") == 1
    seen = []
    y.register_hook(lambda g: seen.append(g.tolist()))
    assert_close(paddle.autograd.jacobian(y, x)[:], np.diag(np.cos(x.numpy())))
    assert seen == np.eye(9).tolist()
