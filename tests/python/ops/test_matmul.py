"""Matrix products at sizes that reach every kernel and edge, and einsum's equations."""

import itertools

import numpy as np
import pytest

import oarlock
from oarlock.nn import functional as F

SIZES = (1, 2, 3, 7, 8, 16, 17, 33, 48, 71)


def integers(*shape, dtype="float32"):
    """Values whose products and sums are exact, so that results must be equal."""
    return np.random.default_rng(shape).integers(-4, 5, shape).astype(dtype)


def in_each_layout(matrix):
    yield oarlock.to_tensor(matrix)
    yield oarlock.to_tensor(matrix.T.copy()).transpose([1, 0])
    yield oarlock.to_tensor(np.repeat(matrix, 2, axis=1))[:, ::2]


def check_product(m, n, k, dtype):
    x, y, bias = integers(m, k, dtype=dtype), integers(k, n, dtype=dtype), integers(n, dtype=dtype)
    want = x @ y
    for a, b in itertools.product(in_each_layout(x), in_each_layout(y)):
        what = f"{m} x {n} x {k}, strides {a.strides} and {b.strides}"
        assert np.array_equal((a @ b).numpy(), want), what
        assert np.array_equal(F.linear(a, b, oarlock.to_tensor(bias)).numpy(), want + bias), what


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_small_products(dtype):
    for m, n, k in itertools.product(SIZES, SIZES, (1, 2, 19, 64)):
        check_product(m, n, k, dtype)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("m", "n", "k"),
    [
        (1, 1, 9001),
        (5, 7, 4500),
        (1, 700, 300),
        (4, 600, 70),
        (700, 1, 300),
        (300, 2, 300),
        (40, 600, 1),
        (1100, 21, 270),
        (50, 401, 530),
        (130, 128, 257),
    ],
)
def test_skinny_and_blocked_products(m, n, k, dtype):
    check_product(m, n, k, dtype)


@pytest.mark.parametrize("threads", [1, 2, 3, 4])
@pytest.mark.parametrize(("m", "n", "k"), [(17, 33, 9001), (64, 100, 777), (1, 530, 2001)])
def test_long_sums_are_shared_among_threads(m, n, k, threads, set_threads):
    set_threads(threads)
    check_product(m, n, k, "float32")


def test_the_gradient_of_a_transposed_matrix_is_made_in_its_order():
    x, w = (oarlock.to_tensor(integers(*shape), stop_gradient=False) for shape in [(4, 3), (5, 4)])
    g = integers(3, 5)
    gradients = oarlock.grad(x.T @ w.T, [x, w], oarlock.to_tensor(g))
    assert all(gradient.is_contiguous() for gradient in gradients)
    np.testing.assert_array_equal(gradients[0].numpy(), (g @ w.numpy()).T)
    np.testing.assert_array_equal(gradients[1].numpy(), (x.numpy() @ g).T)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("transposed", [False, True])
def test_products_large_enough_for_a_library(dtype, transposed):
    x, y, bias = (integers(*shape, dtype=dtype) for shape in [(1025, 1026), (1026, 1027), (1027,)])
    a, b = (list(in_each_layout(matrix))[transposed] for matrix in (x, y))
    assert np.array_equal(F.linear(a, b, oarlock.to_tensor(bias)).numpy(), x @ y + bias)


@pytest.mark.parametrize(("m", "n", "k"), [(19, 21, 35), (3, 5, 67), (1, 1, 35)])
def test_infinity_and_nan_reach_only_their_row_and_column(m, n, k):
    x, y = np.ones((m, k), "float32"), np.ones((k, n), "float32")
    x[-1, -4] = np.inf
    y[-5, 0] = np.nan if n > 1 else 2
    for a, b in itertools.product(in_each_layout(x), in_each_layout(y)):
        np.testing.assert_array_equal((a @ b).numpy(), (x[:, :, None] * y).sum(1))


def test_long_sums_stay_accurate():
    tenths = oarlock.full([1_000_000, 2], 0.1)
    want = 1_000_000 * float(np.float32(0.1)) ** 2
    np.testing.assert_allclose(oarlock.matmul(tenths, tenths, True).numpy(), want, rtol=1e-4)


def test_integers_are_exact_and_wrap():
    x = np.array([[2**62 + 1, 3]])
    y = np.array([[5], [2**53 + 1]])
    assert (oarlock.to_tensor(x) @ oarlock.to_tensor(y)).item() == (x @ y).item()


def test_a_real_operand_joins_a_complex_one():
    x = oarlock.to_tensor([[1.0, 2.0]], stop_gradient=False)
    product = x @ oarlock.to_tensor([[1 + 2j], [3j]])
    assert product.item() == 1 + 8j
    oarlock.imag(product).backward()
    assert x.grad.tolist() == [[2, 3]]


@pytest.mark.parametrize(
    ("function", "shapes", "message"),
    [
        (oarlock.matmul, [[2, 3], [4, 5]], r"matmul.*\[2, 3\].*\[4, 5\]"),
        (oarlock.matmul, [[0, 3], [4, 0]], "3 columns against 4 rows"),
        (oarlock.matmul, [[2, 1, 3], [4, 3, 1]], "do not broadcast"),
        (oarlock.matmul, [[], [3]], "at least one axis"),
        (oarlock.bmm, [[1, 2, 3], [2, 3, 2]], "bmm.*same batch size"),
        (F.linear, [[2, 3], [4, 5], [5]], r"linear.*\[2, 3\].*\[4, 5\]"),
        (F.linear, [[2, 3], [3, 5], [4]], r"\[4\]"),
    ],
)
def test_bad_shapes(function, shapes, message):
    with pytest.raises(ValueError, match=message):
        function(*map(oarlock.ones, shapes))


def test_the_function_refuses_two_float_widths():
    with pytest.raises(ValueError, match="float32 and float64"):
        oarlock.matmul(oarlock.ones([2]), oarlock.ones([2], "float64"))


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("ji", [(2, 3)]),
        ("ij->", [(2, 3)]),
        ("ii", [(3, 3)]),
        ("ii->i", [(0, 0)]),
        ("ijii->ji", [(3, 2, 3, 3)]),
        ("i...i", [(3, 2, 4, 3)]),
        ("i->...i", [(3,)]),
        (",i", [(), (3,)]),
        ("i,i", [(3,), (3,)]),
        ("i, j -> j i", [(3,), (4,)]),
        ("ij,ij->ij", [(3, 1), (1, 4)]),
        ("ij,kl->il", [(2, 3), (4, 5)]),
        ("a...b,b...->...a", [(2, 3, 1, 4), (4, 5)]),
        ("abcd,dbe->eca", [(2, 3, 4, 5), (5, 3, 6)]),
        ("bi,oij,bj->bo", [(5, 2), (4, 2, 3), (5, 3)]),
        ("i,i,i->", [(3,), (1,), (3,)]),
        ("IJ,JK->KI", [(2, 3), (3, 4)]),
    ],
)
def test_einsum_agrees_with_numpy(equation, shapes):
    operands = [integers(*shape) for shape in shapes]
    got = oarlock.einsum(equation, *map(oarlock.to_tensor, operands))
    np.testing.assert_array_equal(got.numpy(), np.einsum(equation, *operands), strict=True)


def test_einsum_ignores_case_and_makes_diagonals_as_paddle_does():
    x = oarlock.to_tensor([[1.0, 2.0], [3.0, np.inf]])
    assert oarlock.einsum("aA->a", x).tolist() == [1, np.inf]
    assert oarlock.einsum("ij->ii", x).tolist() == [[3, 0], [0, np.inf]]


def test_einsum_never_aliases_an_operand():
    x = oarlock.ones([2, 3])
    oarlock.einsum("ij->ji", x).add_(oarlock.ones([3, 2]))
    assert x.sum().item() == 6


@pytest.mark.parametrize(
    ("equation", "shapes", "message"),
    [
        ("ij,jk", [[2, 3]], "names 2 operands, but 1"),
        ("", [], "names 1 operands, but 0"),
        ("ijk", [[2, 3]], r"'ijk'.*\[2, 3\]"),
        ("ijk...", [[2, 3]], "does not fit"),
        ("i1", [[2, 3]], "only letters"),
        ("i..", [[2, 3]], "only letters"),
        ("ij->i->j", [[2, 3]], "only letters"),
        ("...i...", [[2, 3]], "two ellipses"),
        ("ij->k", [[2, 3]], "'k', which no operand has"),
        ("...j->j", [[2, 3]], "needs a '...'"),
        ("ii", [[1, 3]], "lengths 1 and 3"),
        ("ij,jk", [[2, 3], [4, 5]], "'j' stands for axes of lengths 3 and 4"),
        ("...,...", [[2], [3]], "lengths 2 and 3"),
        ("i->" + "i" * 17, [[1]], "more than 16 axes"),
    ],
)
def test_bad_equations(equation, shapes, message):
    with pytest.raises(ValueError, match=f"einsum.*{message}"):
        oarlock.einsum(equation, *map(oarlock.ones, shapes))
