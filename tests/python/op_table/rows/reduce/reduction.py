import numpy as np

from op_table import (
    ALL,
    BOOL,
    COMPLEX,
    FLOAT,
    INTEGER,
    LARGE,
    REAL,
    Caveat,
    Row,
    data,
    floating,
    given,
    real_part,
    same,
)

SHAPE = (3, 4, 19)
# Each takes its own path through the kernels.
AXES = {"": None, "/first": 0, "/middle": 1, "/last": -1, "/outer": (0, 2)}


def widened(dtype):
    return "int64" if dtype in BOOL | INTEGER else dtype


def reductions(name, reference, dtypes, result=same, x=None, identity=True, axes=AXES, **kwargs):
    """A row for each choice of axes. With an `identity`, reduced axes may be empty."""
    rows = []
    for label, axis in axes.items():
        keepdim = label in ("/middle", "/outer")
        also = [(2, 3, 4, 5), LARGE, *([()] if axis is None else [])]
        also += [(0, 2, 3), (2, 3, 0)] if identity else [(2, 0, 3)] * (axis in (0, -1))
        rows.append(
            Row(
                name + label,
                lambda x, axis=axis, keepdim=keepdim: reference(x, axis=axis, keepdims=keepdim),
                [x or data(*SHAPE)],
                dtypes,
                kwargs={"axis": axis, "keepdim": keepdim, **kwargs},
                result=result,
                also=also,
            )
        )
    return rows


def logsumexp(x, **axes):
    return np.log(np.exp(x + 0.0).sum(**axes))


def variance(x, axis, keepdims, ddof=0):
    if x.dtype.kind != "i":
        return np.var(x, axis, ddof=ddof, keepdims=keepdims)
    total = np.square(x - np.trunc(x.mean(axis, keepdims=True))).sum(axis, keepdims=keepdims)
    count = np.ones_like(x).sum(axis, keepdims=keepdims)
    return np.floor(total / (count - ddof))


def norms(p):
    def reference(x, **axes):
        if abs(p) == np.inf:
            return (np.max if p > 0 else np.min)(np.abs(x), **axes)
        return (np.abs(x) ** p).sum(**axes) ** (1 / p) if p else (x != 0).sum(**axes)

    axes = {"": None, "/middle": 1}
    return reductions(f"norm/{p}", reference, FLOAT | COMPLEX, real_part, None, False, axes, p=p)


def cumsum(label, axis, *also):
    return Row(
        "cumsum" + label,
        lambda x: np.cumsum(x, axis),
        [data(*SHAPE)],
        ALL,
        kwargs={"axis": axis},
        result=widened,
        also=[(0, 2, 3), (2, 3, 0), (2, 3, 4, 5), LARGE, *also],
    )


def cumprod(label, dim, shape, *also):
    return Row(
        "cumprod" + label,
        lambda x: np.cumprod(x, dim),
        [data(*shape, low=-1.5, high=1.5)],
        ALL,
        kwargs={"dim": dim},
        also=[(0, 2, 3), (2, 3, 0), (1, 1, 1), *also],
    )


# Lines with no zero, with one and with several.
ZEROS = given([[2, 1, 3, 1], [0, 2, 1, 3], [3, 2, 0, 1], [2, 0, 3, 0], [0, 0, 0, 2]], grad=True)
ONE_AXIS = {label: axis for label, axis in AXES.items() if label != "/outer"}
GIVEN_AXIS = {label: axis for label, axis in ONE_AXIS.items() if label}

HAVE_VARIANCE = FLOAT | COMPLEX | {"int32", "int64"}

ROWS = [
    *reductions("sum", np.sum, ALL, widened),
    *reductions("mean", np.mean, ALL - BOOL, identity=False),
    # Rounding errors of a product grow with its length, so the large shape has one axis reduced.
    *reductions("prod", np.prod, ALL - BOOL, x=data(3, 2, 3, low=0.8, high=1.2), axes=GIVEN_AXIS),
    Row("prod", np.prod, [data(2, 1, 2)], ALL - BOOL, also=[(), (0, 3)]),
    *reductions("max", np.max, REAL, identity=False),
    *reductions("min", np.min, REAL, identity=False),
    *reductions("all", np.all, ALL, "bool", data(3, 2, 2, low=0, grad=False)),
    *reductions("any", np.any, ALL, "bool", data(3, 2, 2, low=0, high=1, grad=False)),
    *reductions("logsumexp", logsumexp, REAL, floating),
    *reductions("var", variance, HAVE_VARIANCE, real_part, identity=False, unbiased=False),
    *reductions(
        "std",
        lambda x, **axes: np.sqrt(variance(x, ddof=1, **axes)),
        HAVE_VARIANCE,
        lambda dtype: real_part(floating(dtype)),
        identity=False,
        axes={"/middle": 1},
    ),
    *(row for p in (0, 1, 2, 3, 0.5, np.inf, -np.inf) for row in norms(p)),
    *reductions("argmax", np.argmax, REAL, "int64", identity=False, axes=ONE_AXIS),
    *reductions("argmin", np.argmin, REAL, "int64", identity=False, axes=ONE_AXIS),
    cumsum("", None, ()),
    cumsum("/first", 0),
    cumsum("/middle", 1),
    cumsum("/last", -1),
    cumprod("", None, (2, 3), ()),
    cumprod("/first", 0, (5, 2), LARGE),
    cumprod("/middle", 1, (2, 4, 3), (2, 3, 4, 5), (3, 2, 70)),
    cumprod("/last", -1, (2, 6), (9000, 3)),
    Row("cumprod/zeros", lambda x: x.cumprod(1), [ZEROS], ALL, kwargs={"dim": 1}),
    Row("prod/zeros", lambda x: x.prod(1), [ZEROS], ALL - BOOL, kwargs={"axis": 1}),
]

CAVEATS = {
    Caveat.OWN_SIZES: ["prod/*"],
    Caveat.ORDINARY_VALUES: ["norm/*"],
    Caveat.NO_MASKED_INPUT: ["norm/*"],
}
