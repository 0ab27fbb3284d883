"""Products of vectors, and those that are made of a matrix product."""

import numpy as np

from op_table import ALL, BOOL, COMPLEX, FLOAT, Row, data

INEXACT = FLOAT | COMPLEX
PRODUCTS = INEXACT | {"int32", "int64"}


ROWS = [
    Row("dot", lambda x, y: (x * y).sum(-1), [data(5), data(5)], ALL, also=[(3, 5), (0,)]),
    Row("mv", np.matmul, [data(3, 5), data(5)], PRODUCTS),
    Row(
        "addmm",
        lambda z, x, y: z / 2 + 2 * x @ y,
        [data(3, 2), data(3, 5), data(5, 2)],
        INEXACT,
        kwargs={"beta": 0.5, "alpha": 2.0},
        also=[[(1, 2), (3, 5), (5, 2)]],
    ),
    Row(
        "baddbmm",
        lambda z, x, y: z / 2 + 2 * x @ y,
        [data(2, 3, 2), data(2, 3, 5), data(2, 5, 2)],
        INEXACT,
        kwargs={"beta": 0.5, "alpha": 2.0},
        also=[[(2, 1, 2), (2, 3, 5), (2, 5, 2)]],
    ),
    Row(
        "vecdot",
        lambda x, y: (x.conj() * y).sum(-1),
        [data(3, 5), data(5)],
        ALL,
        result=lambda dtype: dtype if dtype in INEXACT else "int64",
        also=[(2, 0)],
    ),
    Row("tensordot", np.tensordot, [data(2, 3, 4), data(3, 4, 2)], PRODUCTS, also=[(3, 0)]),
    Row(
        "tensordot/lists",
        lambda x, y: np.tensordot(x, y, [[2, 0], [0, 1]]),
        [data(2, 3, 4), data(4, 2, 5)],
        PRODUCTS,
        kwargs={"axes": [[2, 0], [0, 1]]},
    ),
    Row("vander", lambda x: np.vander(x, 3), [data(4)], ALL, kwargs={"n": 3}, also=[(0,)]),
    Row("inner", np.inner, [data(2, 3, 5), data(4, 5)], PRODUCTS, also=[(5,), [(), (3,)]]),
    Row("outer", np.outer, [data(2, 3), data(4)], ALL),
    Row("kron", np.kron, [data(2, 3), data(4, 2)], ALL, also=[[(3,), (2, 2)], ()]),
    Row("cross", lambda x, y: np.cross(x, y, axis=1), [data(2, 3, 3)] * 2, ALL - BOOL),
    Row("cross/axis", np.cross, [data(3, 3)] * 2, ALL - BOOL, kwargs={"axis": -1}),
]
