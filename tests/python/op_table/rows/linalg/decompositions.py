"""Matrix decompositions. Vectors are compared through what does not depend on their phases."""

import numpy as np

from op_table import COMPLEX, Caveat, data, given, real_part, same
from op_table.matrices import adjoint, constant, definite, dominant, matrix_row, unsorted

SQUARES = [(0, 0), (0, 2, 2), (5, 3, 3), (19, 19)]
RECTANGLES = [(2, 4), (2, 3, 3), (0, 2), (0, 3, 2)]


def complex_of(dtype):
    return dtype if dtype in COMPLEX else {"float32": "complex64", "float64": "complex128"}[dtype]


def eliminated(x):
    a = x.copy()
    pivots = np.zeros((*a.shape[:-2], min(a.shape[-2:])), int)
    for index in np.ndindex(a.shape[:-2]):
        one = a[index]
        for j in range(pivots.shape[-1]):
            best = j + (abs(one[j:, j].real) + abs(one[j:, j].imag)).argmax()
            pivots[index][j], one[[j, best]] = best + 1, one[[best, j]]
            one[j + 1 :, j] /= one[j, j]
            one[j + 1 :, j + 1 :] -= np.outer(one[j + 1 :, j], one[j, j + 1 :])
    return a, pivots


def products(left, right):
    """Each column of one matrix times the adjoint of that column of the other."""
    return left[..., :, None, :] * right.conj()[..., None, :, :]


def eigenpairs(decompose, x):
    values, vectors = decompose(x)
    return values, products(vectors, vectors)


def triplets(decompose, x):
    u, s, vh = decompose(x)
    return s, products(u, adjoint(vh))


def completed(basis, count):
    """The products of the first columns, and the projection on the others."""
    first, rest = basis[..., :count], basis[..., count:]
    return products(first, first), rest @ adjoint(rest)


def complete_svd(decompose, x):
    u, _, vh = decompose(x, full_matrices=True)
    return completed(u if x.shape[-2] > x.shape[-1] else adjoint(vh), min(x.shape[-2:]))


def complete_qr(decompose, x):
    q, r = decompose(x, mode="complete")
    return r, *completed(q, x.shape[-1])


def rotating(P, x):
    """Real, it has a conjugate pair of eigenvalues beside a real one."""
    return dominant(P, x) + constant(P, np.array([[0, 1.0, 0], [-1, 0, 0], [0, 0, 1]]), x)


def reflections(x, tau):
    """The square product."""
    q = np.eye(x.shape[-2])
    for i in range(tau.shape[-1]):
        v = (np.tril(x, -1) + np.eye(*x.shape[-2:]))[..., i : i + 1]
        q = q - tau[..., i, None, None] * (q @ v @ adjoint(v))
    return q


def ormqr(left, transpose):
    def reference(x, tau, y):
        q = adjoint(reflections(x, tau)) if transpose else reflections(x, tau)
        return q @ y if left else y @ q

    return matrix_row(
        "linalg.ormqr/" + ("left" if left else "right") + " transposed" * transpose,
        reference,
        [data(3, 3), data(3, low=0, high=2), data(3, 2) if left else data(2, 3)],
        kwargs={"left": left, "transpose": transpose},
    )


def low_rank(name, center):
    """At full rank nothing is drawn. test_decompositions.py has the lower ranks."""

    def reference(x):
        centred = x - x.mean(-2, keepdims=True) if center else x
        return triplets(lambda a: np.linalg.svd(a, full_matrices=False), centred)

    def call(decompose, x):
        u, s, v = decompose(x, q=x.shape[-1])
        return s, products(u, v)

    return matrix_row(name, reference, [data(4, 2)], call, result=(real_part, same))


ROWS = [
    matrix_row("cholesky", np.linalg.cholesky, [data(3, 3)], prepare=definite, also=SQUARES),
    matrix_row(
        "cholesky/upper",
        lambda x: adjoint(np.linalg.cholesky(x)),
        [data(3, 3)],
        prepare=definite,
        kwargs={"upper": True},
        also=SQUARES[2:],
    ),
    matrix_row(
        "linalg.lu",
        eliminated,
        [data(3, 3)],
        prepare=unsorted,
        result=(same, "int32"),
        also=[*SQUARES, (2, 4), (2, 4, 3)],
    ),
    matrix_row(
        "linalg.lu_unpack",
        lambda x, pivots: (
            np.eye(3)[[2, 0, 1]],
            np.tril(x, -1) + np.eye(3, 2),
            np.triu(x[:2]),
        ),
        [data(3, 2), given([2, 3], "int32")],
    ),
    matrix_row("linalg.qr", lambda x: list(np.linalg.qr(x)), [data(4, 2)], also=RECTANGLES),
    matrix_row("linalg.qr/r", lambda x: np.linalg.qr(x, "r"), [data(4, 2)], kwargs={"mode": "r"}),
    matrix_row(
        "linalg.qr/complete", lambda x: complete_qr(np.linalg.qr, x), [data(4, 2)], complete_qr
    ),
    matrix_row(
        "linalg.householder_product",
        lambda x, tau: reflections(x, tau)[..., : x.shape[-1]],
        [data(4, 3), data(3, low=0, high=2)],
        also=[[(2, 4, 3), (2, 2)], [(3, 2), (0,)]],
    ),
    *(ormqr(left, transpose) for left in (True, False) for transpose in (False, True)),
    matrix_row(
        "linalg.eigh",
        lambda x: eigenpairs(np.linalg.eigh, x),
        [data(3, 3)],
        eigenpairs,
        prepare=definite,
        result=(real_part, same),
        also=SQUARES[:3],
    ),
    matrix_row(
        "eigvalsh",
        np.linalg.eigvalsh,
        [data(3, 3)],
        prepare=definite,
        kwargs={"UPLO": "U"},
        result=real_part,
        also=SQUARES,
    ),
    matrix_row(
        "linalg.eig",
        lambda x: eigenpairs(np.linalg.eig, x),
        [data(3, 3)],
        eigenpairs,
        prepare=rotating,
        result=complex_of,
        also=[(2, 3, 3)],
    ),
    matrix_row(
        "linalg.eigvals", np.linalg.eigvals, [data(3, 3)], result=complex_of, also=SQUARES[:2]
    ),
    matrix_row(
        "linalg.svd",
        lambda x: triplets(lambda a: np.linalg.svd(a, full_matrices=False), x),
        [data(4, 2)],
        triplets,
        result=(real_part, same),
        also=RECTANGLES,
    ),
    matrix_row(
        "linalg.svd/full",
        lambda x: complete_svd(np.linalg.svd, x),
        [data(4, 2)],
        complete_svd,
        also=[(2, 4)],
    ),
    matrix_row(
        "linalg.svdvals",
        lambda x: np.linalg.svd(x, compute_uv=False),
        [data(4, 2)],
        result=real_part,
        also=RECTANGLES,
    ),
    low_rank("linalg.svd_lowrank", center=False),
    low_rank("linalg.pca_lowrank", center=True),
]

NAMES = [row.name for row in ROWS]
CAVEATS = {
    Caveat.OWN_SIZES: NAMES,
    Caveat.ORDINARY_VALUES: NAMES,
    Caveat.NO_MASKED_INPUT: NAMES,
}
