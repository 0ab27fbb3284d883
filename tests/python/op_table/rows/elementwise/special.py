"""Special functions."""

import functools
import math
import statistics

import numpy as np

from op_table import (
    ANY_SHAPE,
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


ROWS = [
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
    Caveat.ORDINARY_VALUES: ["polygamma"],
}
