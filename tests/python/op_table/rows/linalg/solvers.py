"""Linear systems, determinants, and functions of whole matrices."""

from functools import partial

import numpy as np

from op_table import COMPLEX, FLOAT, Caveat, Row, data, given, real_part, same
from op_table.matrices import (
    DTYPES,
    adjoint,
    definite,
    dominant,
    matrix_row,
    swapped,
    unchanged,
    unsorted,
)

# Empty, across the batch, and long enough to be halved.
SQUARES = [(0, 0), (0, 2, 2), (5, 3, 3), (19, 19)]
SYSTEMS = [
    [(0, 0), (0, 2)],
    [(2, 2), (2, 0)],
    [(5, 3, 3), (5, 3, 1)],
    [(3, 3), (2, 3, 2)],
    [(2, 1, 3, 3), (2, 3, 2)],
    [(19, 19), (19, 2)],
]
SYSTEM = [data(3, 3), data(3, 2)]
PIVOTS = given([2, 3, 3], "int32")


def triangular(upper, transpose, unit):
    def reference(a, b):
        a = np.triu(a) if upper else np.tril(a)
        a = np.where(np.eye(a.shape[-1]), 1, a) if unit else a
        return np.linalg.solve(swapped(a) if transpose else a, b)

    label = ("upper" if upper else "lower") + " transposed" * transpose + " unit" * unit
    options = {"upper": upper, "transpose": transpose, "unitriangular": unit}
    name = f"linalg.triangular_solve/{label}"
    return matrix_row(name, reference, SYSTEM, kwargs=options, also=SYSTEMS[: 3 if unit else None])


def from_factor(factor, upper):
    lower = adjoint(np.triu(factor)) if upper else np.tril(factor)
    return lower @ adjoint(lower)


def with_cholesky_factor(label, upper):
    yield matrix_row(
        f"linalg.cholesky_solve{label}",
        lambda factor, b: np.linalg.solve(from_factor(factor, upper), b),
        SYSTEM,
        lambda solve, factor, b: solve(b, factor if upper else factor.tril(), upper),
        prepare=definite,
        also=SYSTEMS[2:4],
    )
    yield matrix_row(
        f"linalg.cholesky_inverse{label}",
        lambda factor: np.linalg.inv(from_factor(factor, upper)),
        [data(3, 3)],
        lambda invert, factor: invert(factor.triu() if upper else factor.tril(), upper),
        prepare=definite,
    )


def with_lu(trans, flip):
    def reference(factors, b, pivots):
        a = (np.tril(factors, -1) + np.eye(3)) @ np.triu(factors)
        return np.linalg.solve(flip(a[..., [2, 0, 1], :]), b)

    return matrix_row(
        f"linalg.lu_solve/{trans}",
        reference,
        [*SYSTEM, PIVOTS],
        lambda solve, factors, b, pivots: solve(b, factors, pivots, trans),
    )


def exponential(x):
    total = term = np.broadcast_to(np.eye(x.shape[-1]), x.shape)
    for order in range(1, 30):
        term = term @ x / (16 * order)
        total = total + term
    return np.linalg.matrix_power(total, 16)


def least_squares(driver, rows, columns):
    def reference(a, b):
        x, residuals, rank, values = np.linalg.lstsq(a, b, rcond=None)
        gives = [driver != "gelsy", driver != "gels", driver in ("gelsd", "gelss")]
        extras = zip(gives, (residuals, rank, values), strict=True)
        return [x, *(one if is_given else np.zeros(0) for is_given, one in extras)]

    return matrix_row(
        f"linalg.lstsq/{driver} {rows}x{columns}",
        reference,
        [data(rows, columns), data(rows, 2)],
        kwargs={"driver": driver},
        result=(same, real_part, "int64" if driver == "gels" else "int32", real_part),
    )


def matrix_norm(p):
    needs_svd = p in ("nuc", 2, -2)
    return matrix_row(
        f"linalg.matrix_norm/{p}",
        partial(np.linalg.norm, ord=p, axis=(-2, -1)),
        [data(2, 3, 4)],
        prepare=dominant if needs_svd else unchanged,
        kwargs={"p": p},
        dtypes=DTYPES if needs_svd else FLOAT | COMPLEX,
        result=real_part,
    )


def varied(P, x):
    """No row or column is constant."""
    return dominant(P, x) * 3


ROWS = [
    matrix_row("linalg.solve", np.linalg.solve, SYSTEM, prepare=unsorted, also=SYSTEMS),
    matrix_row(
        "linalg.solve/vectors",
        lambda a, b: np.linalg.solve(a, b[..., None])[..., 0],
        [data(2, 3, 3), data(2, 3)],
        prepare=unsorted,
        also=[[(2, 3, 3), (3,)]],
    ),
    matrix_row(
        "linalg.solve/right",
        lambda a, b: b @ np.linalg.inv(a),
        [data(3, 3), data(2, 3)],
        prepare=unsorted,
        kwargs={"left": False},
    ),
    matrix_row("inverse", np.linalg.inv, [data(3, 3)], prepare=unsorted, also=SQUARES),
    triangular(upper=True, transpose=False, unit=False),
    triangular(upper=False, transpose=False, unit=True),
    triangular(upper=False, transpose=True, unit=False),
    triangular(upper=True, transpose=True, unit=True),
    *with_cholesky_factor("", upper=False),
    *with_cholesky_factor("/upper", upper=True),
    with_lu("N", np.asarray),
    with_lu("T", swapped),
    with_lu("C", adjoint),
    matrix_row("linalg.det", np.linalg.det, [data(4, 4)], prepare=unsorted, also=SQUARES[:3]),
    matrix_row(
        "linalg.slogdet",
        lambda x: np.stack(np.linalg.slogdet(x)),
        [data(4, 4)],
        prepare=unsorted,
        also=SQUARES,
    ),
    matrix_row(
        "compat.slogdet",
        lambda x: list(np.linalg.slogdet(x)),
        [data(2, 4, 4)],
        prepare=unsorted,
        result=(same, real_part),
    ),
    matrix_row("linalg.pinv", np.linalg.pinv, [data(4, 2)], also=[(2, 2, 3), (0, 2)]),
    matrix_row(
        "linalg.pinv/truncated",
        lambda x: np.linalg.pinv(x, 0.6),
        [data(4, 3)],
        kwargs={"rcond": 0.6},
    ),
    matrix_row(
        "linalg.pinv/hermitian",
        np.linalg.pinv,
        [data(3, 3)],
        prepare=definite,
        kwargs={"hermitian": True},
    ),
    matrix_row(
        "linalg.matrix_rank", np.linalg.matrix_rank, [data(2, 4, 3)], result="int64", also=[(3, 5)]
    ),
    matrix_row(
        "linalg.matrix_rank/tol",
        lambda x: np.linalg.matrix_rank(x, 1.2),
        [data(3, 3)],
        prepare=definite,
        kwargs={"tol": 1.2, "hermitian": True},
        result="int64",
    ),
    least_squares("gelsy", 4, 2),
    least_squares("gelsd", 4, 2),
    least_squares("gelss", 2, 3),
    least_squares("gels", 4, 2),
    least_squares("gels", 2, 3),
    *(
        matrix_row(
            f"linalg.matrix_power/{n}",
            partial(np.linalg.matrix_power, n=n),
            [data(2, 3, 3)],
            kwargs={"n": n},
        )
        for n in (-2, 0, 1, 5)
    ),
    matrix_row("linalg.matrix_exp", exponential, [data(3, 3)], also=SQUARES[:3]),
    matrix_row("linalg.matrix_exp/squared", exponential, [data(2, 4, 4)], prepare=unchanged),
    Row(
        "linalg.multi_dot",
        lambda *factors: np.linalg.multi_dot(factors),
        [data(4, 2), data(2, 5), data(5, 3)],
        FLOAT | COMPLEX | {"int32", "int64"},
        call=lambda P, *factors: P.linalg.multi_dot(list(factors)),
        also=[[(2,), (2, 3), (3,)]],
    ),
    *map(matrix_norm, ("fro", "nuc", 1, -1, 2, -2, np.inf, -np.inf)),
    Row(
        "linalg.vector_norm",
        lambda x: (abs(x) ** 3).sum((0, 2)) ** (1 / 3),
        [data(2, 3, 4)],
        FLOAT | COMPLEX,
        kwargs={"p": 3, "axis": [0, 2]},
        result=real_part,
    ),
    *(
        matrix_row(
            f"linalg.cond/{p}",
            partial(np.linalg.cond, p=p),
            [data(2, 3, 3)],
            kwargs={"p": p},
            result=real_part,
        )
        for p in (None, -2, "fro")
    ),
    matrix_row("linalg.cov", np.cov, [data(3, 5)], prepare=varied),
    matrix_row(
        "linalg.cov/weighted",
        lambda x, f, a: np.cov(x, rowvar=False, fweights=f, aweights=a.real**2 + 0.5),
        [data(4, 2), given([1, 3, 0, 2], "int64"), data(4)],
        lambda cov, x, f, a: cov(x, rowvar=False, fweights=f, aweights=a.real() ** 2 + 0.5),
        prepare=varied,
    ),
    matrix_row("linalg.corrcoef", np.corrcoef, [data(3, 5)], prepare=varied),
]

NAMES = [row.name for row in ROWS if row.name != "linalg.multi_dot"]
CAVEATS = {
    Caveat.READS_VALUES: ["linalg.lstsq/gelsd 4x2"],
    Caveat.OWN_SIZES: NAMES,
    Caveat.ORDINARY_VALUES: NAMES,
    Caveat.NO_MASKED_INPUT: NAMES,
}
