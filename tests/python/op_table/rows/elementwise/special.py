"""Special functions."""

import functools
import math
import statistics

import numpy as np

from op_table import (
    ANY_SHAPE,
    FLOAT,
    REAL,
    Caveat,
    Row,
    data,
    floating,
    given,
)

POSITIVE = data(3, 5, low=0.5, high=30)


def polygamma(x, n):
    """The defining series, with the midpoint integral and its first correction for the rest."""
    terms = 2000
    points, end = x[..., None] + np.arange(terms), x + terms - 0.5
    if n == 0:
        return np.log(end) + end**-2 / 24 - (1 / points).sum(-1)
    rest = end**-n / n - (n + 1) * end ** (-n - 2) / 24
    return (-1) ** (n + 1) * math.factorial(n) * ((points ** (-n - 1)).sum(-1) + rest)


@functools.partial(np.vectorize, otypes=["longdouble"])
def erfinv(x):
    """From the quantiles of the normal distribution, and two steps of Newton's method."""
    size = abs(float(x))
    if not size < 1:
        return x * math.inf if size == 1 else math.nan
    factor = np.sqrt(np.arctan(np.longdouble(1)))
    if size < 1e-10:
        return x * factor
    y = -statistics.NormalDist().inv_cdf((1 - size) / 2) / math.sqrt(2)
    for _ in range(2):
        y = float(y)
        excess = math.erf(y) - size if size < 0.5 else 1 - size - math.erfc(y)
        y -= excess * math.exp(y * y) * factor
    return np.copysign(y, x)


lgamma = np.vectorize(math.lgamma, otypes=["float64"])


def bessel(x, order, scaled=False):
    """The integral over half a period, on which the midpoint rule converges at once."""
    angles = (np.arange(32) + 0.5) * np.pi / 32
    x = np.asarray(x * 1.0)[..., None]
    return (np.exp(x * np.cos(angles) - scaled * abs(x)) * np.cos(order * angles)).mean(-1)


def gammainc(a, x):
    """The defining series."""
    a, x = np.broadcast_arrays(a * 1.0, x * 1.0)
    terms = np.cumprod(x[..., None] / (a[..., None] + np.arange(1, 60)), -1)
    return x**a * np.exp(-x - lgamma(a + 1)) * (1 + terms.sum(-1))


GAMMA_OPERANDS = [data(3, 5, low=1, high=6, grad=False), data(3, 5, low=0.5, high=8)]

ROWS = [
    Row("sinc", lambda x: np.sinc(x * 1.0), [data(3, 23)], REAL, result=floating, also=ANY_SHAPE),
    Row(
        "sinc/small",
        lambda x: np.sinc(x * 1.0),
        [given([0, 0.004, -0.02], grad=True)],
        REAL,
        result=floating,
    ),
    *(
        Row(
            name,
            functools.partial(bessel, order=int(name[1]), scaled="e" in name),
            [data(3, 5)],
            REAL,
            result=floating,
            also=[(), (0, 3)],
        )
        for name in ("i0", "i1", "i0e", "i1e")
    ),
    Row("gammainc", gammainc, GAMMA_OPERANDS, REAL, result=floating, also=[(), (0, 3)]),
    Row("gammaincc", lambda a, x: 1 - gammainc(a, x), GAMMA_OPERANDS, REAL, result=floating),
    Row(
        "multigammaln",
        lambda x: lgamma(x) + lgamma(x - 0.5) + lgamma(x - 1) + 1.5 * np.log(np.pi),
        [data(3, 5, low=1.5, high=9)],
        FLOAT,
        kwargs={"p": 3},
        also=[(), (0, 3)],
    ),
    Row(
        "erfinv",
        lambda x: erfinv(x).astype("float64"),
        [data(3, 23, low=-0.9, high=0.9)],
        REAL,
        result=floating,
        also=ANY_SHAPE,
    ),
    Row(
        "logaddexp",
        lambda x, y: np.logaddexp(x + 0.0, y + 0.0),
        [data(3, 23), data(23)],
        REAL,
        result=floating,
        also=ANY_SHAPE,
    ),
    Row(
        "logaddexp/ties",
        lambda x, y: np.logaddexp(x + 0.0, y + 0.0),
        [given([0, 1, 2], grad=True)] * 2,
        REAL,
        result=floating,
    ),
    Row("lgamma", lgamma, [POSITIVE], REAL, result=floating, also=ANY_SHAPE),
    Row("digamma", lambda x: polygamma(x * 1.0, 0), [POSITIVE], REAL, result=floating),
    Row(
        "polygamma",
        lambda x: polygamma(x * 1.0, 2),
        [POSITIVE],
        REAL,
        kwargs={"n": 2},
        result=floating,
        host_only=True,
    ),
]

CAVEATS = {
    Caveat.ORDINARY_VALUES: ["polygamma", "i0", "i1", "i0e", "i1e", "gammainc", "gammaincc"],
    Caveat.FIXED_INPUT: ["gammainc", "gammaincc"],
}
