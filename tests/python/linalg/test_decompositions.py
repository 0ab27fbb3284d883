"""Decompositions of hard matrices, and the gradients that exist or do not."""

import os
import subprocess
import sys

import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_array_equal

import oarlock
from oarlock import func, linalg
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


def hard_matrices(m, n, dtype):
    k = min(m, n)
    yield with_singular_values(m, n, graded(k, dtype), dtype)
    yield with_singular_values(m, n, np.ones(k // 2), dtype)
    yield np.zeros((m, n), dtype)


@each_dtype
@pytest.mark.parametrize(("m", "n"), [(1, 1), (7, 3), (3, 7), (67, 67), (149, 37), (37, 149)])
def test_factors_multiply_to_the_matrix(m, n, dtype):
    k = min(m, n)
    for a in hard_matrices(m, n, dtype):
        p, lower, upper = run(linalg.lu_unpack, *run(linalg.lu, a))
        assert_near(p @ lower @ upper, a, dtype)
        assert abs(lower).max() <= 2**0.5
        q, r = run(linalg.qr, a, mode="complete")
        assert_near(q @ np.triu(r), a, dtype)
        u, s, vh = run(linalg.svd, a, full_matrices=True)
        assert_near(u[:, :k] * s @ vh[:k], a, dtype)
        for unitary in (q, u, vh):
            assert_near(adjoint(unitary) @ unitary, np.eye(len(unitary)), dtype)
        assert_near(run(linalg.svdvals, a), scipy.linalg.svdvals(a), dtype)


@each_dtype
@pytest.mark.parametrize(("m", "n"), [(59, 59), (101, 43), (43, 101)])
def test_lu_is_that_of_scipy(m, n, dtype):
    a = normal((m, n), dtype)
    factors, pivots = run(linalg.lu, a)
    want = scipy.linalg.lu_factor(a)
    assert_array_equal(pivots, want[1] + 1)
    assert_near(factors, want[0], dtype, abs(want[0]).max())


def test_lu_reports_zero_pivots():
    a = np.stack([np.diag(np.arange(4) != i) for i in range(5)]).astype("float32")
    assert run(linalg.lu, a, get_infos=True)[2].tolist() == [1, 2, 3, 4, 0]


@each_dtype
@pytest.mark.parametrize("upper", [False, True])
@pytest.mark.parametrize(("count", "n"), [(19, 7), (1, 2), (2, 37), (1, 293)])
def test_hermitian_decompositions_read_one_triangle(count, n, upper, dtype):
    values = graded(n, dtype)
    a = np.stack([with_eigenvalues(values, dtype)] * count)
    is_read = np.tri(n, dtype=bool)
    given = np.where(is_read.T if upper else is_read, a, np.nan)
    factor = run(linalg.cholesky, given, upper=upper)
    assert_near(adjoint(factor) @ factor if upper else factor @ adjoint(factor), a, dtype)
    w, v = run(linalg.eigh, given, UPLO="U" if upper else "L")
    assert_near(w[-1], values[::-1], dtype)
    assert_near(v * w[:, None] @ adjoint(v), a, dtype)


@each_dtype
@pytest.mark.parametrize("upper", [False, True])
def test_the_blocked_gradient_of_cholesky_is_the_closed_formula(upper, dtype):
    a = oarlock.to_tensor(with_eigenvalues(np.linspace(1, 3, 293), dtype), stop_gradient=False)
    seed = oarlock.to_tensor(normal((293, 293), dtype))
    blocked, closed = (
        oarlock.grad(linalg.cholesky(a, upper), a, seed, create_graph=recorded)[0].numpy()
        for recorded in (False, True)
    )
    assert_near(blocked, closed, dtype, abs(closed).max())


@each_dtype
def test_eigenvectors_of_general_matrices(dtype):
    for a in (
        normal((47, 47), dtype) / 7,
        np.eye(5, k=1, dtype=dtype),
        *hard_matrices(13, 13, dtype),
    ):
        w, v = run(linalg.eig, a)
        assert_near(a @ v, v * w, dtype)
        assert_near(np.linalg.norm(v, axis=0), np.ones(len(a)), dtype)


def test_the_singular_value_decomposition_fills_out():
    a, out = normal((4, 3)), tuple(oarlock.empty(s, "float64") for s in ([4, 3], [3], [3, 3]))
    assert linalg.svd(oarlock.to_tensor(a), out=out)[1] is out[1]
    u, s, vh = (y.numpy() for y in out)
    assert_near(u * s @ vh, a, "float64")


def test_the_complete_basis_beside_an_empty_matrix():
    assert_array_equal(run(linalg.qr, np.zeros((2, 3, 0)), mode="complete")[0], [np.eye(3)] * 2)
    assert_array_equal(run(linalg.svd, np.zeros((0, 3)), full_matrices=True)[2], np.eye(3))


@each_dtype
def test_reflections_are_those_of_lapack(dtype):
    a, y = normal((23, 7), dtype), normal((23, 3), dtype, 1)
    (packed, tau), _ = scipy.linalg.qr(a, mode="raw")
    q = scipy.linalg.qr(a)[0]
    assert_near(run(linalg.householder_product, packed, tau), q[:, :7], dtype)
    assert_near(run(linalg.ormqr, packed, tau, y), q @ y, dtype)
    assert_near(run(linalg.ormqr, packed, tau, y[:7]), q[:, :7] @ y[:7], dtype)
    assert_near(run(linalg.ormqr, packed, tau, y, transpose=True), adjoint(q[:, :7]) @ y, dtype)
    assert_near(run(linalg.ormqr, packed, tau, y.T, left=False), y.T @ q, dtype)


@each_dtype
def test_a_low_rank_is_found_by_random_projection(dtype):
    a = with_singular_values(61, 43, [5, 4, 3, 2], dtype)
    oarlock.seed(0)
    u, s, v = run(linalg.svd_lowrank, a + 1, M=oarlock.ones([1, 43], dtype))
    assert (u.shape, v.shape) == ((61, 6), (43, 6))
    assert_near(u * s @ adjoint(v), a, dtype, 5)
    s = run(linalg.pca_lowrank, a, q=4)[1]
    assert_near(s, scipy.linalg.svdvals(a - a.mean(0))[:4], dtype, 5)


def test_a_low_rank_approximation_has_the_gradient_of_what_was_drawn():
    def loss(x):
        oarlock.seed(0)
        return linalg.svd_lowrank(x, q=2)[1].sum()

    a, step = normal((7, 5)), normal((7, 5), seed=1) * 1e-6
    difference = (run(loss, a + step) - run(loss, a - step)) / 2
    assert (gradient(loss, a) * step).sum() == pytest.approx(difference, rel=1e-6)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize(
    "name", ["svd", "svdvals", "eig", "eigvals", "eigh", "eigvalsh", "pinv", "matrix_rank"]
)
def test_iterations_refuse_what_is_not_finite(name, bad):
    a = np.ones((3, 4, 4))
    a[2, 3, 1] = bad
    with pytest.raises(ValueError, match=r"the matrix at \[2\] of the batch holds NaN or infinity"):
        run(getattr(linalg, name), a)


REPEATED = [np.diag([1.0, 1, 3]), with_eigenvalues([1, 1, 3]), with_eigenvalues([0, 0, 3])]
# The values, and the vectors as columns, with the lone value last.
SPECTRA = {
    "eigh": linalg.eigh,
    "svd": lambda a: (linalg.svdvals(a).flip(0), linalg.svd(a)[0].flip(1)),
}


@pytest.mark.parametrize("a", REPEATED)
@pytest.mark.parametrize("values", [linalg.eigvalsh, linalg.svdvals, linalg.eigvals])
def test_repeated_values_alone_have_a_gradient(values, a):
    assert_near(gradient(lambda x: (values(x) * values(x)).real().sum(), a), 2 * a, "float64", 6)


@pytest.mark.parametrize("a", REPEATED)
@pytest.mark.parametrize("name", SPECTRA)
def test_a_vector_of_a_repeated_value_has_no_finite_gradient(name, a):
    def loss(x):
        return (SPECTRA[name](x)[1][:, 0] ** 4).sum()

    assert not np.isfinite(gradient(loss, a)).all()
    tangent = oarlock.to_tensor(with_eigenvalues([2, -1, 5]) + np.ones((3, 3)))
    assert not func.jvp(loss, (oarlock.to_tensor(a),), (tangent,))[1].isfinite()


def test_a_vector_of_a_repeated_value_of_a_general_matrix_has_no_finite_gradient():
    a = np.array([[1.0, 0, 2], [0, 1, 1], [0, 0, 3]])
    assert not np.isfinite(gradient(lambda x: linalg.eig(x)[1][:, 0].abs().sum(), a)).all()


def test_an_eigenvalue_of_a_jordan_block_has_no_gradient():
    a = np.array([[2.0, 1], [0, 2]])
    assert np.isnan(gradient(lambda x: linalg.eigvals(x)[0].real(), a)).all()


def test_vectors_are_in_use_where_a_function_of_their_value_is_zero():
    def loss(x):
        w, v = linalg.eigh(x)
        return ((v * w) @ v.T * oarlock.to_tensor(normal((3, 3)))).sum()

    assert not np.isfinite(gradient(loss, np.diag([0.0, 0, 3]))).all()


@pytest.mark.parametrize("a", REPEATED)
@pytest.mark.parametrize("name", SPECTRA)
def test_a_vector_beside_repeated_values_has_its_gradient(name, a):
    def loss(x):
        return (SPECTRA[name](x)[1][:, 2].sum()) ** 2

    step = (normal((3, 3)) + normal((3, 3)).T) * 1e-6
    difference = (run(loss, a + step) - run(loss, a - step)) / 2
    assert (gradient(loss, a) * step).sum() == pytest.approx(difference, rel=1e-6)


@pytest.mark.parametrize(
    ("vectors", "a"),
    [
        (lambda x: linalg.eigh(x)[1], with_eigenvalues([1, 2, 3], "complex128")),
        (lambda x: linalg.svd(x)[0], normal((3, 3), "complex128")),
        (lambda x: linalg.eig(x)[1], np.array([[0.0, 2], [-1, 1]])),
        (lambda x: linalg.svd(x, full_matrices=True)[0], normal((4, 2))),
        (lambda x: linalg.qr(x, "complete")[0], normal((4, 2))),
    ],
)
def test_a_loss_that_depends_on_a_free_choice_of_vectors_gets_nan(vectors, a):
    assert np.isnan(gradient(lambda x: vectors(x).real().sum(), a)).all()


def test_results_do_not_depend_on_the_threads():
    a = with_eigenvalues(np.linspace(1, 3, 307))
    functions = [linalg.inv, linalg.cholesky, lambda x: linalg.svd(x)[0]]
    previous, results = oarlock.get_num_threads(), []
    try:
        for threads in (1, 3):
            oarlock.set_num_threads(threads)
            results.append([run(function, a) for function in functions])
    finally:
        oarlock.set_num_threads(previous)
    assert_array_equal(*results)


def printed(code, **environment):
    start = "import oarlock as P\nmapped = lambda: open('/proc/self/maps').read()\n"
    command = [sys.executable, "-c", start + code]
    done = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    return done.stdout + done.stderr


def test_the_packaged_lapack_is_loaded_on_first_use():
    code = """for function in (P.linalg.inv, P.linalg.qr):
        function(P.eye(2)); print('scipy_openblas32' in mapped())"""
    assert printed(code).split() == ["False", "True"]


def test_the_lapack_of_the_system_serves_too():
    code = """P._C.set_lapack_library('/no/such/file')
print(P.linalg.svdvals(P.eye(2) * 3).tolist(), 'scipy_openblas32' in mapped())"""
    assert printed(code) == "[3.0, 3.0] False\n"


def test_a_library_that_is_no_lapack_is_named():
    output = printed("P.linalg.qr(P.eye(2))", OARLOCK_LAPACK="libm.so.6")
    assert "OARLOCK_LAPACK=libm.so.6 is no LAPACK" in output


@pytest.mark.parametrize("niter", [-1, 1001])
def test_a_low_rank_decomposition_limits_its_steps(niter):
    with pytest.raises(ValueError, match=f"niter={niter} is outside"):
        linalg.svd_lowrank(oarlock.ones([9, 8]), q=2, niter=niter)
