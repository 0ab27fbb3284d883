"""Short formulas over other ops."""

import numpy as np

from op_table import (
    ALL,
    ANY_SHAPE,
    BOOL,
    COMPLEX,
    FLOAT,
    REAL,
    Row,
    data,
    floating,
    given,
    real_part,
)

INEXACT = FLOAT | COMPLEX
NEAR = [given([[1, 2, 100], [0, 5, 100]]), given([[1, 3, 101], [0, 5, 120]])]


ROWS = [
    Row(
        "add_n",
        lambda x, y, z: x + y + z,
        [data(3, 5)] * 3,
        ALL,
        lambda P, *terms: P.add_n(list(terms)),
        also=ANY_SHAPE,
    ),
    Row(
        "isclose",
        lambda x, y: np.isclose(x, y, 0.05, 0.1),
        NEAR,
        ALL,
        kwargs={"rtol": 0.05, "atol": 0.1},
        result="bool",
    ),
    Row("allclose", np.allclose, NEAR, ALL, result="bool"),
    Row(
        "allclose/wide",
        lambda *xs: np.allclose(*xs, 0.4),
        NEAR,
        ALL,
        kwargs={"rtol": 0.4},
        result="bool",
    ),
    Row("equal_all", np.array_equal, NEAR, ALL, result="bool"),
    Row("equal_all/equal", np.array_equal, NEAR[:1] * 2, ALL, result="bool"),
    Row("heaviside", np.heaviside, [data(3, 5), data(5)], REAL - BOOL, also=ANY_SHAPE),
    Row(
        "heaviside/zeros",
        lambda y: np.heaviside([0, 1, 0], y),
        [data(3)],
        REAL - BOOL,
        lambda P, y: P.heaviside(P.to_tensor([0, 1, 0]).astype(y.dtype), y),
    ),
    Row("fmax", np.fmax, [data(3, 5), data(5)], REAL),
    Row("fmin", np.fmin, [data(3, 5), data(5)], REAL),
    Row("lerp", lambda x, y, w: (1 - w) * x + w * y, [data(3, 5), data(5), data(3, 1)], INEXACT),
    Row(
        "logit",
        lambda x: 2 * np.arctanh(2.0 * x - 1),
        [data(3, 5, low=0.1, high=0.9)],
        REAL,
        result=floating,
    ),
    Row(
        "logit/eps",
        lambda x: 2 * np.arctanh(2 * (x * 1.0).clip(0.25, 0.75) - 1),
        [data(3, 5, low=0, high=1)],
        REAL,
        kwargs={"eps": 0.25},
        result=floating,
    ),
    Row("stanh", lambda x: 1.7159 * np.tanh(0.67 * x), [data(3, 5)], ALL, result=floating),
    Row("rad2deg", lambda x: x * 180.0 / np.pi, [data(3, 5)], ALL, result=floating),
    Row("deg2rad", lambda x: x / 180.0 * np.pi, [data(3, 5)], ALL, result=floating),
    Row("amax", lambda x: x.max(1), [data(3, 5)], REAL, kwargs={"axis": 1}),
    Row("amin", lambda x: x.min(keepdims=True), [data(3, 5)], REAL, kwargs={"keepdim": True}),
    Row(
        "nansum",
        lambda x: np.nansum(x, 0),
        [data(3, 5)],
        ALL,
        kwargs={"axis": 0},
        result=lambda dtype: dtype if dtype in INEXACT else "int64",
    ),
    Row(
        "dist", lambda x, y: np.linalg.norm(x - y), [data(3, 5), data(5)], INEXACT, result=real_part
    ),
    Row("diff", lambda x: np.diff(x, 2), [data(3, 5)], ALL, kwargs={"n": 2}),
    Row(
        "diff/joined",
        lambda x, a, b: np.diff(x, 1, 0, a, b),
        [data(3, 2), data(1, 2), data(2, 2)],
        ALL,
        lambda P, x, a, b: P.diff(x, axis=0, prepend=a, append=b),
    ),
    Row(
        "increment",
        lambda x: x + 2,
        [data(1)],
        ALL - BOOL,
        lambda P, x: P.increment(x.clone(), 2),
    ),
]
