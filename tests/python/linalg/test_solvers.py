"""Solvers and matrix functions on ill-conditioned, singular and prime-sized matrices."""

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose, assert_array_equal

import oarlock
from oarlock import linalg
from support.matrix_samples import (
    adjoint,
    assert_near,
    each_dtype,
    graded,
    gradient,
    normal,
    run,
    with_eigenvalues,
    with_singular_values,
)

SIDES = (1, 2, 7, 17, 37, 131, 293)


@each_dtype
@pytest.mark.parametrize("n", SIDES)
def test_solutions_have_residuals_of_rounding_size(n, dtype):
    a, definite = (
        with_singular_values(n, n, graded(n, dtype), dtype),
        with_eigenvalues(graded(n, dtype), dtype),
    )
    factors, pivots = run(linalg.lu, a)
    for k in (1, 5, 139):
        b = normal((n, k), dtype)
        solved = [
            (a, run(linalg.solve, a, b)),
            (a.T, run(linalg.solve, a, b.T, left=False).T),
            (adjoint(a), run(linalg.lu_solve, b, factors, pivots, trans="C")),
            (definite, run(linalg.cholesky_solve, b, run(linalg.cholesky, definite))),
        ]
        for matrix, x in solved:
            assert_near(matrix @ x, b, dtype, abs(x).max())


@each_dtype
@pytest.mark.parametrize("upper", [False, True])
@pytest.mark.parametrize("transpose", [False, True])
@pytest.mark.parametrize("unit", [False, True])
@pytest.mark.parametrize("shape", [(53, 53), (19, 5, 5)])
def test_a_triangular_solve_reads_only_its_triangle(shape, unit, transpose, upper, dtype):
    n = shape[-1]
    is_read = np.triu(np.ones((n, n), bool), int(unit))
    is_read = is_read if upper else is_read.T
    a, b = normal(shape, dtype) / n + np.eye(n, dtype=dtype), normal((*shape[:-1], 3), dtype)
    x = run(
        linalg.triangular_solve,
        np.where(is_read, a, np.nan),
        b,
        upper=upper,
        transpose=transpose,
        unitriangular=unit,
    )
    triangle = np.where(is_read, a, np.eye(n))
    assert_near((triangle.swapaxes(-2, -1) if transpose else triangle) @ x, b, dtype, abs(x).max())


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("n", [1, 2, 3, 5, 11, 16])
def test_batches_of_tiny_systems_and_their_gradients(n, dtype):
    a, b = normal((1031, n, n), dtype), normal((1031, n, 2), dtype, 1)
    x = run(linalg.solve, a, b)
    assert_near((a @ x - b) / abs(x).max((1, 2), keepdims=True), np.zeros_like(b), dtype)
    assert_array_equal(
        run(linalg.lu, a)[1][-9:], [scipy.linalg.lu_factor(m)[1] + 1 for m in a[-9:]]
    )
    a += 4 * n * np.eye(n, dtype=dtype)
    got = gradient(lambda a: linalg.solve(a, oarlock.to_tensor(b)).sum(), a)
    want = -np.linalg.solve(adjoint(a), np.ones_like(b)) @ adjoint(np.linalg.solve(a, b))
    assert_near(got, want, dtype, abs(want).max())


@pytest.mark.parametrize("shape", [(2, 3, 3, 3), (2, 3, 21, 21)], ids=["tiny", "blocked"])
@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize(
    ("function", "fault"),
    [
        (linalg.inv, "singular"),
        (lambda a: linalg.solve(a, a), "singular"),
        (lambda a: linalg.matrix_power(a, -2), "singular"),
        (linalg.cholesky_inverse, "singular"),
        (lambda a: linalg.lstsq(a, a, driver="gels"), "singular"),
        (linalg.cholesky, "not positive definite: its leading minor of order 2"),
    ],
)
def test_an_error_names_the_first_bad_matrix(function, fault, compiled, shape):
    def unused_result(a):
        function(a * 2)
        return a + 1

    call = oarlock.jit.to_static(unused_result, full_graph=True) if compiled else unused_result
    good = np.broadcast_to(np.eye(shape[-1]), shape).copy()
    for _ in range(4):
        run(call, good)
    bad = good.copy()
    bad[1, 1:, 1, 1] = 0
    with pytest.raises(ValueError, match=rf"the matrix at \[1, 1\] of the batch is {fault}"):
        run(call, bad)


def test_a_static_function_can_catch_the_error_by_reading_the_factor():
    @oarlock.jit.to_static
    def with_jitter(a):
        try:
            factor = linalg.cholesky(a)
            factor[0, 0].item()
            return factor
        except ValueError:
            return linalg.cholesky(a + oarlock.eye(2, dtype=a.dtype))

    assert_array_equal(run(with_jitter, np.zeros((2, 2))), np.eye(2))


@pytest.mark.parametrize("shape", [(5, 3, 3), (2, 21, 21)])
@pytest.mark.parametrize(
    "function",
    [linalg.inv, linalg.cholesky, linalg.det, linalg.matrix_exp, lambda a: linalg.qr(a)[1]],
)
def test_nan_stays_in_its_own_matrix(function, shape):
    a = np.broadcast_to(2 * np.eye(shape[-1]), shape).copy()
    clean = run(function, a)
    a[0, 1, 1] = np.nan
    spoilt = run(function, a)
    assert np.isnan(spoilt[0]).any()
    assert_array_equal(spoilt[1:], clean[1:])


@each_dtype
def test_determinants_beyond_the_range_of_the_dtype(dtype):
    a = normal((2, 397, 397), dtype)
    sign, logarithm = run(oarlock.compat.slogdet, a)
    want = np.linalg.slogdet(a.astype(np.result_type(dtype, "float64")))
    assert_near(sign, want[0], dtype, 397)
    assert_near(logarithm, want[1], dtype, want[1].max())
    assert run(linalg.slogdet, np.ones((3, 3), dtype)).tolist() == [0, -np.inf]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    ("matrix", "cofactors"),
    [
        ([[1, 2], [2, 4]], [[4, -2], [-2, 1]]),
        ([[0, 1, 2], [0, 3, 4], [0, 5, 7]], [[1, 0, 0], [3, 0, 0], [-2, 0, 0]]),
        ([[0, 1, 0], [0, 0, 1], [0, 0, 0]], [[0, 0, 0], [0, 0, 0], [1, 0, 0]]),
        (np.ones((3, 3)), np.zeros((3, 3))),
        ([[0]], [[1]]),
    ],
)
def test_the_determinant_of_a_singular_matrix_has_its_gradient(matrix, cofactors, dtype):
    assert_near(gradient(linalg.det, np.array(matrix, dtype)), cofactors, dtype, 4)


def test_the_next_derivative_of_a_singular_determinant_is_nan():
    a = oarlock.to_tensor([[[1.0, 2], [2, 4]], [[1, 2], [3, 4]]], "float64", stop_gradient=False)
    (first,) = oarlock.grad(linalg.det(a).sum(), a, create_graph=True)
    (second,) = oarlock.grad(first[:, 0, 0].sum(), a)
    assert second[0].isnan().all()
    assert_near(second[1].numpy(), [[0, 0], [0, 1]], "float64")


@each_dtype
@pytest.mark.parametrize(("m", "n"), [(31, 13), (13, 31), (23, 23)])
def test_rank_deficient_least_squares(m, n, dtype):
    a, b = with_singular_values(m, n, [3, 2, 1, 1, 0.5], dtype), normal((m, 3), dtype)
    assert run(linalg.matrix_rank, a) == 5
    assert_near(run(linalg.pinv, a, rcond=1e-4), np.linalg.pinv(a, 1e-4), dtype, 2)
    want = np.linalg.lstsq(a, b, rcond=1e-4)
    for driver in ("gelsy", "gelsd", "gelss"):
        x, residuals, rank, _ = run(linalg.lstsq, a, b, driver=driver)
        assert_near(x, want[0], dtype, 4)
        assert (residuals.shape, rank) == ((0,), 5)


@pytest.mark.parametrize("driver", ["gels", "gelsy"])
@pytest.mark.parametrize("needs_gradient", [False, True])
def test_ill_conditioned_least_squares_leave_no_residual(driver, needs_gradient):
    a = with_singular_values(41, 11, np.geomspace(1, 1e-12, 11))
    b = a @ normal((11, 2))
    matrix = oarlock.to_tensor(a, stop_gradient=not needs_gradient)
    x = linalg.lstsq(matrix, oarlock.to_tensor(b), driver=driver)[0]
    assert_near(a @ x.numpy(), b, "float64")


def test_the_pseudoinverse_has_a_gradient_at_repeated_singular_values():
    assert_near(gradient(lambda a: linalg.pinv(a).sum(), np.eye(3)), -np.ones((3, 3)), "float64")


def test_the_pseudoinverse_has_a_gradient_at_constant_rank():
    left, right, step = normal((5, 2)), normal((2, 4), seed=1), normal((5, 2), seed=2) * 1e-6
    got = gradient(lambda u: linalg.pinv(u @ oarlock.to_tensor(right)).sum(), left)
    above, below = (np.linalg.pinv((left + s) @ right, 1e-10).sum() for s in (step, -step))
    assert (got * step).sum() == pytest.approx((above - below) / 2, rel=1e-6)


def test_the_tolerances_of_the_rank():
    a = oarlock.diag(oarlock.to_tensor([8, 2, 0.5, 1e-9]))
    assert linalg.matrix_rank(a).item() == 3
    assert linalg.matrix_rank(a, atol=1e-12).item() == 4
    assert linalg.matrix_rank(a, atol=1, rtol=0.3).item() == 1
    assert linalg.matrix_rank(-a, oarlock.to_tensor([0.1, 1, 9]), True).tolist() == [3, 2, 0]
    assert linalg.matrix_rank(oarlock.zeros([2, 0, 3])).tolist() == [0, 0]
    with pytest.raises(ValueError, match="not both"):
        linalg.matrix_rank(a, tol=1, atol=1)


@each_dtype
@pytest.mark.parametrize("size", [1e-9, 1e-3, 0.02, 0.06, 0.15, 0.3, 3])
def test_the_exponential_at_each_degree(size, dtype):
    a = normal((13, 13), dtype) * size
    want = scipy.linalg.expm(a.astype("complex128"))
    assert_near(run(linalg.matrix_exp, a), want, dtype, abs(want).max() * max(size, 1))


def test_the_exponential_of_defective_and_huge_matrices():
    assert_allclose(run(linalg.matrix_exp, np.array([[0, 1e3], [0, 0]])), [[1, 1e3], [0, 1]])
    assert_array_equal(run(linalg.matrix_exp, -1e308 * np.eye(3)), np.zeros((3, 3)))
    a, g = normal((5, 5)), normal((5, 5), seed=1) * 1e30
    got = gradient(lambda a: (linalg.matrix_exp(a) * oarlock.to_tensor(g)).sum(), a)
    assert_allclose(got, scipy.linalg.expm_frechet(a.T, g)[1], rtol=1e-12)


def test_a_chain_is_multiplied_in_the_cheapest_order():
    column, row = oarlock.ones([50, 1]), oarlock.ones([1, 50])
    calls = oarlock._C.op_calls(lambda: linalg.multi_dot([column, row, column, row, column]))
    assert max(x.size for _, inputs, *_ in calls for x in inputs) == 50


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ({"fweights": [1, -2, 3]}, "fweights must not be negative"),
        ({"fweights": [1, 2.5, 3]}, "fweights must be whole numbers"),
        ({"aweights": [1, -2.0, 3]}, "aweights must not be negative"),
        ({"aweights": [1.0, 2]}, "each of 3 observations"),
    ],
)
def test_bad_weights_of_a_covariance(weights, message):
    with pytest.raises(ValueError, match=message):
        linalg.cov(oarlock.eye(3), **{name: oarlock.to_tensor(w) for name, w in weights.items()})


def test_pivots_are_checked():
    for pivots in ([0, 2], [1, 3]):
        with pytest.raises(ValueError, match=r"outside \[1, 2\]"):
            linalg.lu_solve(oarlock.eye(2), oarlock.eye(2), oarlock.to_tensor(pivots, "int32"))


def test_norms_by_singular_values_over_any_axes():
    x = normal((3, 2, 5))
    for p in ("nuc", 2, -2):
        want = np.linalg.norm(x, p, (2, 0), keepdims=True)
        assert_near(run(linalg.norm, x, p=p, axis=[2, 0], keepdim=True), want, "float64", 5)


def test_autocast_narrows_no_step(set_flags):
    set_flags(amp_on_cpu=True)
    a = oarlock.to_tensor(with_eigenvalues([1, 2, 3], "float32"))
    functions = [linalg.pinv, linalg.cov, linalg.cholesky_inverse, lambda a: a.matrix_power(3)]
    plain = [function(a).numpy() for function in functions]
    with oarlock.amp.auto_cast(dtype="bfloat16"):
        assert_array_equal([function(a).numpy() for function in functions], plain)
        assert linalg.cholesky(a @ a).dtype == linalg.inv(a @ a).dtype == oarlock.float32
