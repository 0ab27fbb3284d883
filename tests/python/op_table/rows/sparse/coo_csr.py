"""Each row builds its sparse operands from dense inputs, and gives dense results."""

import operator

import numpy as np

from op_table import ALL, BOOL, COMPLEX, FLOAT, Caveat, Row, data, floating, real_part

SHAPE = (3, 4)
# In row-major order and without repeats, which Paddle counts on. The first leaves out a row.
FIRST, SECOND = [[0, 0, 2, 2, 2], [1, 3, 0, 1, 2]], [[0, 1, 2, 2], [1, 2, 0, 3]]
REPEATED = [[2, 0, 2, 1, 0], [1, 3, 1, 0, 3]]
EVERY = np.indices(SHAPE).reshape(2, -1).tolist()
NUMBERS = ALL - BOOL
INEXACT = FLOAT | COMPLEX


def dense(values, indices=FIRST, shape=SHAPE):
    result = np.zeros(shape, values.dtype)
    np.add.at(result, tuple(indices), values)
    return result


def is_exact(x):
    return not (x.is_floating_point() or x.is_complex())


# The copies take the mark of stop_gradient=False, which would otherwise change an input.
def coo(P, values, indices=FIRST, shape=SHAPE):
    return P.sparse.sparse_coo_tensor(
        indices, values.clone(), shape, stop_gradient=is_exact(values)
    )


def csr(P, values):
    crows = [0, 2, 2, 5]
    return P.sparse.sparse_csr_tensor(
        crows, FIRST[1], values.clone(), SHAPE, stop_gradient=is_exact(values)
    )


def row(name, reference, inputs, dtypes, call, **options):
    return Row(name, reference, inputs, dtypes, call, host_only=True, **options)


def of_one(name, reference, *arguments, dtypes=ALL, values=None, make=coo, **options):
    def call(P, v):
        return getattr(P.sparse, name.partition("/")[0])(make(P, v), *arguments).to_dense()

    inputs = [values or data(5)]
    return row(f"sparse.{name}", lambda v: reference(dense(v)), inputs, dtypes, call, **options)


def unary(name, reference, low=-3, high=3):
    values = data(5, low=low, high=high)
    return of_one(name, lambda x: reference(x * 1.0), values=values, result=floating)


def binary(name, reference, dtypes, second=SECOND, **options):
    def call(P, x, y):
        return getattr(P.sparse, name)(coo(P, x), coo(P, y, second)).to_dense()

    inputs = [data(5), data(len(second[0]), low=1)]
    return row(
        f"sparse.{name}",
        lambda x, y: reference(dense(x), dense(y, second)),
        inputs,
        dtypes,
        call,
        **options,
    )


def summed(dtype):
    return dtype if dtype in INEXACT else "int64"


def pattern(P, dtype=None):
    return P.sparse.sparse_coo_tensor(FIRST, [1.0] * 5, SHAPE, dtype)


STORED = dense(np.ones(5, bool))


def with_holes(P, x):
    """Small changes of x leave the zeros where they are."""
    return P.where(P.to_tensor(STORED), x, P.zeros_like(x))


ROWS = [
    row("sparse.sparse_coo_tensor", dense, [data(5)], ALL, lambda P, v: coo(P, v).to_dense()),
    row("sparse.sparse_csr_tensor", dense, [data(5)], ALL, lambda P, v: csr(P, v).to_dense()),
    row(
        "Tensor.to_sparse_coo",
        lambda x: (x * STORED)[[0, 2]],
        [data(*SHAPE, low=1)],
        ALL,
        lambda P, x: with_holes(P, x).to_sparse_coo(1).values(),
    ),
    row(
        "Tensor.to_sparse_csr",
        lambda x: x[STORED & (x != 0)],
        [data(*SHAPE, low=1)],
        ALL,
        lambda P, x: with_holes(P, x).to_sparse_csr().values(),
    ),
    row(
        "sparse.coalesce",
        lambda v: dense(v, REPEATED)[[0, 1, 2], [3, 0, 1]],
        [data(5)],
        ALL,
        lambda P, v: P.sparse.coalesce(coo(P, v, REPEATED)).values(),
    ),
    *(unary(name, getattr(np, name)) for name in ("sin", "sinh", "tanh", "expm1")),
    unary("tan", np.tan, -1, 1),
    unary("asin", np.arcsin, -0.9, 0.9),
    unary("atan", np.arctan, -0.9, 0.9),
    unary("asinh", np.arcsinh, -0.9, 0.9),
    unary("atanh", np.arctanh, -0.9, 0.9),
    unary("sqrt", np.sqrt, 0.1),
    unary("log1p", np.log1p, 0.1),
    unary("deg2rad", lambda x: x * (np.pi / 180)),
    unary("rad2deg", lambda x: x * (180 / np.pi)),
    of_one("square", np.square, dtypes=NUMBERS),
    of_one("neg", np.negative, dtypes=NUMBERS),
    of_one("abs", np.abs, dtypes=NUMBERS, result=real_part),
    of_one("isnan", np.isnan, result="bool"),
    of_one("pow", lambda x: x**3, 3, result=lambda dtype: dtype.replace("bool", "int64")),
    of_one("cast", lambda x: x, "int32", "complex128", result="complex128"),
    of_one("sum", lambda x: x.sum(0), 0, result=summed),
    of_one("sum/all", lambda x: x.sum().reshape(1, 1), make=csr, result=summed),
    of_one("transpose", np.transpose, [1, 0]),
    of_one("transpose/csr", np.transpose, [1, 0], make=csr),
    of_one("reshape", lambda x: x.reshape(2, 6), [2, -1]),
    of_one("slice", lambda x: x[:, 1:3], [1], [1], [-1]),
    binary("add", operator.add, ALL),
    binary("subtract", operator.sub, NUMBERS),
    binary("multiply", operator.mul, ALL),
    binary("divide", operator.truediv, ALL, EVERY, result=floating),
    row(
        "sparse.mask_as",
        lambda x: x[STORED],
        [data(*SHAPE)],
        ALL,
        lambda P, x: P.sparse.mask_as(x, pattern(P, x.dtype)).values(),
    ),
    row(
        "sparse.mv",
        lambda v, y: dense(v) @ y,
        [data(5), data(4)],
        NUMBERS,
        lambda P, v, y: P.sparse.mv(csr(P, v), y),
    ),
    row(
        "sparse.matmul",
        lambda v, y: dense(v, REPEATED) @ y,
        [data(5), data(4, 2)],
        NUMBERS,
        lambda P, v, y: P.sparse.matmul(coo(P, v, REPEATED), y),
    ),
    row(
        "sparse.matmul/dense first",
        lambda x, v: x @ dense(v),
        [data(2, 3), data(5)],
        NUMBERS,
        lambda P, x, v: P.sparse.matmul(x, csr(P, v)),
    ),
    row(
        "sparse.matmul/both sparse",
        lambda u, v: dense(u) @ dense(v, SECOND).T,
        [data(5), data(4)],
        NUMBERS,
        lambda P, u, v: P.sparse.matmul(coo(P, u), coo(P, v, SECOND[::-1], (4, 3))).to_dense(),
    ),
    row(
        "sparse.masked_matmul",
        lambda x, y: (x @ y)[STORED],
        [data(3, 2), data(2, 4)],
        NUMBERS,
        lambda P, x, y: P.sparse.masked_matmul(x, y, pattern(P).to_sparse_csr()).values(),
    ),
    row(
        "sparse.addmm",
        lambda z, v, y: 2 * z + 0.5 * (dense(v) @ y),
        [data(3, 2), data(5), data(4, 2)],
        NUMBERS,
        lambda P, z, v, y: P.sparse.addmm(z, coo(P, v), y, 2.0, 0.5),
        result=floating,
    ),
]

CAVEATS = {
    Caveat.OWN_SIZES: [row.name for row in ROWS],
    Caveat.READS_VALUES: ["Tensor.to_sparse_coo", "Tensor.to_sparse_csr"],
}
