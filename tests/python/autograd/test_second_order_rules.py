"""A rule or hook that computes outside the graph is refused where its derivative is needed."""

import contextlib

import numpy as np
import pytest

import oarlock as paddle
import oarlock.nn.functional as F
from oarlock.autograd import hessian, recompute, saved_tensors_hooks
from op_table import COMPLEX, FLOAT, all_rows, checks
from op_table.samples import draw, place
from support.graphs import layer, leaf

POINT = [-1.0, 2.0]


def refused():
    return pytest.raises(RuntimeError, match="cannot be differentiated again")


def keeping(keep, use=lambda kept: kept, how="attribute", value=lambda x: x**3):
    """A rule whose gradient is the incoming one times `use(keep(x))`."""
    box = []

    def forward(ctx, x):
        y, kept = value(x), keep(x)
        if how == "saved":
            ctx.save_for_backward(kept)
        elif how == "attribute":
            ctx.kept = kept
        else:
            box.append(kept)
        return y

    def backward(ctx, g):
        if how == "saved":
            return g * use(*ctx.saved_tensor())
        return g * use(ctx.kept if how == "attribute" else box[-1])

    return layer(forward, backward)


def slope(x):
    return 3 * x * x


def written(x):
    result = paddle.to_tensor([0.0, 0.0], "float64")
    result[0], result[1] = slope(x[0]), slope(x[1])
    return result


def inner_pass(x):
    inner = x.detach()
    inner.stop_gradient = False
    with paddle.enable_grad():
        return paddle.grad(inner**3, inner, create_graph=True)[0]


def from_numbers(x):
    return paddle.stack([paddle.full([], slope(float(item)), "float64") for item in x])


def from_numpy(x):
    return paddle.to_tensor(slope(x.numpy()))


static_slope = paddle.jit.to_static(slope, full_graph=True)

INTERMEDIATES = {
    "slope": (slope, lambda kept: kept),
    "copy": (paddle.clone, slope),
    "view": (lambda x: x.reshape([1, 2]), lambda kept: slope(kept[0])),
    "detached": (lambda x: x.detach(), slope),
    "written": (written, lambda kept: kept),
    "joined": (slope, lambda kept: paddle.concat([kept[:1], kept[1:]])),
    "inner pass": (inner_pass, lambda kept: kept),
    "array": (lambda x: slope(x.numpy()), paddle.to_tensor),
    "bfloat16 array": (
        lambda x: slope(x).astype("bfloat16").numpy(),
        lambda a: paddle.to_tensor(a).astype("float64"),
    ),
    "list": (lambda x: slope(x).tolist(), lambda kept: paddle.to_tensor(kept, "float64")),
    "shared array": (lambda x: np.from_dlpack(x.clone()), lambda a: paddle.to_tensor(slope(a))),
    "tensor of an array": (from_numpy, lambda kept: kept),
    "numbers": (from_numbers, lambda kept: kept),
    "static": (lambda x: [static_slope(x) for _ in range(4)][-1], lambda kept: kept),
}


def assert_has_one_order_only(cube):
    x, w = leaf(POINT), leaf(1)
    (gradient,) = paddle.grad(cube(x) * w + x * x, x, create_graph=True)
    assert gradient.tolist() == [1, 16]
    with refused():
        paddle.grad(gradient, x)
    with refused():
        gradient.backward()


@pytest.mark.parametrize("how", ["saved", "attribute", "closure"])
@pytest.mark.parametrize("name", INTERMEDIATES)
def test_an_intermediate_of_forward_is_refused(name, how):
    assert_has_one_order_only(keeping(*INTERMEDIATES[name], how))


def test_a_number_that_forward_assigns_is_refused():
    kept = 0.0

    def forward(ctx, x):
        nonlocal kept
        kept = slope(x.item())
        return x**3

    x = leaf(2)
    (gradient,) = paddle.grad(layer(forward, lambda ctx, g: g * kept)(x), x, create_graph=True)
    with refused():
        paddle.grad(gradient, x)


def test_an_intermediate_is_refused_when_it_comes_back_in_other_memory():
    cube = keeping(slope, how="saved")
    assert_has_one_order_only(lambda x: recompute(cube, x))
    with saved_tensors_hooks(lambda x: x.numpy(), paddle.to_tensor):
        assert_has_one_order_only(cube)


@pytest.mark.parametrize("use", [paddle.no_grad(slope), from_numpy, from_numbers, inner_pass])
def test_a_backward_that_leaves_the_graph_is_refused(use):
    assert_has_one_order_only(keeping(lambda x: x, use, "saved"))


def test_only_the_missing_derivative_is_refused():
    x, w = leaf(POINT), leaf(POINT)
    (gradient,) = paddle.grad(keeping(slope)(x) * w, x, create_graph=True)
    (mixed,) = paddle.grad(gradient, w, create_graph=True)
    assert mixed.tolist() == [3, 12]
    with refused():
        paddle.grad(mixed, x)
    with refused():
        hessian(keeping(slope)(x).sum(), x)[:]
    assert paddle.incubate.autograd.jvp(keeping(slope), x)[1].tolist() == [3, 12]


def test_the_inputs_are_told_apart():
    def forward(ctx, x, w):
        ctx.save_for_backward(x, w, slope(x))
        return x**3 * w

    def backward(ctx, g):
        x, w, kept = ctx.saved_tensor()
        return g * kept * w, g * x**3

    x, w = leaf(2), leaf(5)
    by_x, by_w = paddle.grad(layer(forward, backward)(x, w), [x, w], create_graph=True)
    assert paddle.grad(by_x, w)[0].item() == paddle.grad(by_w, x)[0].item() == 12
    with refused():
        paddle.grad(by_x, x)


CONSTANTS = {
    "constant": (lambda x: paddle.full_like(x, 2), lambda kept: kept),
    "host constant": (lambda x: paddle.to_tensor([2.0, 3.0], "float64"), lambda kept: kept),
    "array": (lambda x: np.array([2.0, 3.0]), paddle.to_tensor),
    "bool mask": (lambda x: x > 0, lambda kept: kept.astype("float64")),
    "float mask": (lambda x: (x * 2 > 0).astype("float64") / 0.5, lambda kept: kept),
    "array mask": (lambda x: x.numpy() > 0, lambda kept: paddle.to_tensor(kept, "float64")),
    "sign": (paddle.sign, lambda kept: kept),
    "mask of an intermediate": (F.relu, lambda kept: paddle.where(kept > 0, 1.0, 0.5)),
    "dropout": (lambda x: F.dropout(paddle.ones_like(x)), lambda kept: kept),
    "positions": (paddle.argsort, lambda kept: kept.astype("float64")),
}


@pytest.mark.parametrize("how", ["saved", "attribute"])
@pytest.mark.parametrize("name", CONSTANTS)
def test_constants_and_masks_have_higher_orders(name, how):
    x = leaf(POINT)
    y = keeping(*CONSTANTS[name], how, value=paddle.clone)(x)
    (factor,) = paddle.grad(y, x)
    (gradient,) = paddle.grad(y * y, x, create_graph=True)
    assert paddle.grad(gradient, x)[0].tolist() == (2 * factor * factor).tolist()


@pytest.mark.parametrize("how", ["saved", "attribute"])
def test_a_forward_in_numpy_has_higher_orders_if_backward_reads_inputs_and_outputs(how):
    def forward(ctx, x, scale):
        y = paddle.to_tensor(np.exp(scale * x.numpy() ** 2))
        ctx.scale, ctx.two = scale, 2.0
        if how == "saved":
            ctx.save_for_backward(x, y)
        else:
            ctx.pair = x, y
        return y

    def backward(ctx, g):
        x, y = ctx.saved_tensor() or ctx.pair
        return g * y * x * ctx.two * ctx.scale

    x = leaf(0.5)
    ours, plain = layer(forward, backward)(x, 0.3), (0.3 * x * x).exp()
    for _ in range(3):
        ours, plain = (paddle.grad(y, x, create_graph=True)[0] for y in (ours, plain))
        assert ours.item() == pytest.approx(plain.item(), rel=1e-12)


def test_a_backward_may_call_a_rule_whose_forward_is_in_numpy():
    inner = keeping(lambda x: x, lambda x: 6 * x, "saved", value=from_numpy)
    x = leaf(POINT)
    (gradient,) = paddle.grad(keeping(lambda x: x, inner, "saved")(x), x, create_graph=True)
    assert paddle.grad(gradient, x)[0].tolist() == [-6, 12]


@pytest.mark.parametrize(
    ("hook", "is_valid"),
    [
        (lambda g: g * 2, True),
        (lambda g: g * 2 * (g / g).detach(), True),
        (lambda g: g.scale_(2).numpy() is None or None, True),
        (lambda g: paddle.to_tensor(g.numpy() * 2), False),
        (paddle.no_grad(lambda g: g * 2), False),
    ],
)
def test_a_hook_that_leaves_the_graph_is_refused(hook, is_valid):
    x = leaf(POINT)
    y = x * 1
    handle = y.register_hook(hook)
    (gradient,) = paddle.grad(y * y + x * x, x, create_graph=True)
    handle.remove()
    assert gradient.tolist() == [-6, 12]
    with contextlib.nullcontext() if is_valid else refused():
        assert paddle.grad(gradient, x)[0].tolist() == [6, 6]


ROWS = [
    row for row in all_rows() if any(s.grad for s in row.inputs) and row.dtypes & (FLOAT | COMPLEX)
]


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row.name)
def test_every_op_is_followed_in_forward_and_is_allowed_in_backward(row):
    def total(tensors):
        results = checks.inexact_outputs(paddle, row)(*(x.clone() for x in tensors))
        return sum(y.abs().sum().astype("float64") for y in results)

    def forward(ctx, early, z, *tensors):
        ctx.save_for_backward(*tensors)
        ctx.total = total(tensors) if early else None
        return z * 1

    def backward(ctx, g):
        tensors = ctx.saved_tensor()
        return g * (total(tensors) if ctx.total is None else ctx.total), *[None] * len(tensors)

    samples, z = draw(row, checks.usual_dtype(row)), leaf(1)
    tensors = [place(paddle, sample, grad=True) for sample in samples]
    variables = [x for x in tensors if not x.stop_gradient]

    def mixed_derivatives(early):
        y = layer(forward, backward)(early, z, *tensors)
        return paddle.grad(paddle.grad(y, z, create_graph=True), variables, allow_unused=True)

    if any(g is not None and (g != 0).any() for g in mixed_derivatives(early=False)):
        with refused():
            mixed_derivatives(early=True)
