"""The gamma functions."""

import math

import numpy as np

from op_table import (
    ANY_SHAPE,
    REAL,
    Caveat,
    Row,
    data,
    floating,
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


lgamma = np.vectorize(math.lgamma, otypes=["float64"])


ROWS = [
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
