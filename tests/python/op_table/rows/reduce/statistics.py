"""Order statistics, running extrema, histograms and integrals."""

import numpy as np

from op_table import (
    ALL,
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
    same,
)

INEXACT = FLOAT | COMPLEX
RANKED = (same, "int64")
# Far enough apart for finite differences, with no ties but among bools.
DISTINCT = given([[3, 0, 7, 5, 1, 11], [2, 9, 4, 8, 6, 10]], grad=True)
COUNTED = given([[0, 1, 1, 2, 5], [7, 3, 3, 3, 8]])
POINTS = given([[0, 0], [1, 3], [3, 1], [4, 4], [1, 3], [6, 1]])


def wide(dtype):
    return "float64" if dtype == "float64" else "float32"


def ranked(x, rank, axis):
    positions = np.argsort(x, axis, kind="stable").take([rank], axis)
    return np.take_along_axis(x, positions, axis).squeeze(axis), positions.squeeze(axis)


def lower_median(x):
    return ranked(x, (x.shape[-1] - 1) // 2, -1)


def mode(x):
    counts = (x[..., None] == x[..., None, :]).sum(-1)
    values = np.where(counts == counts.max(-1, keepdims=True), x, x.max()).min(-1)
    return values, x.shape[-1] - 1 - (x == values[..., None])[..., ::-1].argmax(-1)


def running(extreme, x, axis):
    values = extreme.accumulate(x, axis)
    steps = np.indices(x.shape)[axis]
    return values, np.maximum.accumulate(np.where(x == values, steps, 0), axis)


def areas(y, widths):
    return (y[..., 1:] + y[..., :-1]) * widths / 2


def at_least_float32(dtype):
    return "float64" if dtype == "float64" else "float32"


def histogramdd(x, **options):
    counts, edges = np.histogramdd(x * 1.0, **options)
    return counts, *edges


def flat(results):
    return results[0], *results[1]


def quantile(how):
    return Row(
        f"quantile/{how}",
        lambda x: np.quantile(x, [0.15, 0.75], 1, keepdims=True, method=how),
        [DISTINCT],
        FLOAT | INTEGER,
        result=floating if how in ("linear", "midpoint") else same,
        kwargs={"q": [0.15, 0.75], "axis": 1, "keepdim": True, "interpolation": how},
    )


ROWS = [
    Row("median", lambda x: np.median(x * 1.0), [data(3, 4)], REAL, result=wide, also=[(), LARGE]),
    Row(
        "median/axis",
        lambda x: np.median(x * 1.0, 1, keepdims=True),
        [data(3, 5, 2)],
        REAL,
        kwargs={"axis": 1, "keepdim": True},
        result=wide,
        also=[(0, 3, 2), LARGE],
    ),
    Row(
        "median/min",
        lower_median,
        [DISTINCT],
        REAL,
        kwargs={"axis": -1, "mode": "min"},
        result=RANKED,
    ),
    Row("median/dim", lower_median, [DISTINCT], REAL, kwargs={"dim": -1}, result=RANKED),
    Row(
        "median/input",
        lambda x: lower_median(x.ravel())[0],
        [DISTINCT],
        REAL,
        lambda P, x: P.median(input=x),
    ),
    Row(
        "nanmedian",
        lambda x: np.nanmedian(x * 1.0, (0, 2)),
        [data(3, 2, 4)],
        REAL,
        kwargs={"axis": [0, 2]},
    ),
    Row(
        "quantile",
        lambda x: np.quantile(x, 0.3),
        [data(3, 5)],
        FLOAT | INTEGER,
        result=floating,
        kwargs={"q": 0.3},
        also=[(), LARGE],
    ),
    *map(quantile, ("linear", "lower", "higher", "nearest", "midpoint")),
    Row(
        "nanquantile",
        lambda x: np.nanquantile(x, 0.6, (0, 2)),
        [data(3, 2, 4)],
        FLOAT | INTEGER,
        result=floating,
        kwargs={"q": 0.6, "axis": [0, 2]},
    ),
    Row("mode", mode, [data(3, 5)], REAL, result=RANKED, also=[(40, 90)], host_only=True),
    Row("msort", lambda x: np.sort(x, 0), [DISTINCT], REAL),
    Row(
        "count_nonzero",
        lambda x: np.count_nonzero(x, 1),
        [COUNTED],
        ALL,
        kwargs={"axis": 1},
        result="int64",
    ),
    Row(
        "nanmean",
        lambda x: np.nanmean(x, 0),
        [data(3, 5)],
        ALL,
        kwargs={"axis": 0},
        result=floating,
        also=[(3, 0)],
    ),
    Row(
        "reduce_as",
        lambda x, target: x.sum((0, 2))[:, None],
        [data(2, 3, 4), data(3, 1, grad=False)],
        ALL,
        result=lambda dtype: dtype if dtype in INEXACT else "int64",
    ),
    Row(
        "cummax",
        lambda x: running(np.maximum, x, 1),
        [data(3, 7)],
        REAL,
        kwargs={"axis": 1},
        result=RANKED,
        also=[(2, 0), LARGE],
        host_only=True,
    ),
    Row(
        "cummin",
        lambda x: running(np.minimum, x.ravel(), 0),
        [data(3, 5)],
        REAL,
        kwargs={"dtype": "int32"},
        result=(same, "int32"),
        also=[()],
        host_only=True,
    ),
    Row(
        "logcumsumexp",
        lambda x: np.logaddexp.accumulate(x * 1.0, 1),
        [data(3, 7)],
        REAL,
        kwargs={"axis": 1},
        result=floating,
        also=[(2, 0), (2, 1), LARGE],
        host_only=True,
    ),
    Row(
        "trapezoid",
        lambda y: areas(y, 0.5).sum(-1),
        [data(3, 5)],
        FLOAT,
        kwargs={"dx": 0.5},
        also=[(0, 2), (1,)],
    ),
    Row(
        "trapezoid/points",
        lambda y, x: areas(y.T, np.diff(x)).sum(-1),
        [data(5, 3), data(5)],
        FLOAT,
        kwargs={"axis": 0},
    ),
    Row(
        "cumulative_trapezoid",
        lambda y, x: areas(y, np.diff(x)).cumsum(-1),
        [data(3, 5), data(3, 5)],
        FLOAT,
    ),
    Row(
        "histogram",
        lambda x: np.histogram(x * 1.0, 4)[0],
        [COUNTED],
        REAL,
        kwargs={"bins": 4},
        result="int64",
        host_only=True,
    ),
    Row(
        "histogram/range",
        lambda x: np.histogram(x * 1.0, 4, (-2, 2))[0],
        [data(3, 23, grad=False)],
        REAL,
        kwargs={"bins": 4, "min": -2, "max": 2},
        result="int64",
        also=[(0,), LARGE],
        host_only=True,
    ),
    Row(
        "histogram/density",
        lambda x, w: np.histogram(x * 1.0, 2, (0, 4), True, w * 1.0)[0],
        [COUNTED, data(2, 5, low=1, grad=False)],
        REAL,
        lambda P, x, w: P.histogram(x, 2, 0, 4, w, True),
        result="float32",
        host_only=True,
    ),
    Row(
        "histogram_bin_edges",
        lambda x: np.histogram_bin_edges(x * 1.0, 5),
        [COUNTED],
        REAL,
        kwargs={"bins": 5},
        result="float32",
    ),
    Row(
        "histogramdd",
        lambda x: histogramdd(x, bins=[3, 2]),
        [POINTS],
        REAL,
        lambda P, x: flat(P.histogramdd(x, [3, 2])),
        result=(
            lambda dtype: at_least_float32(dtype) if dtype in FLOAT else "int64",
            floating,
            floating,
        ),
    ),
    Row(
        "histogramdd/density",
        lambda x, w: histogramdd(x, bins=2, range=[(0, 4)] * 2, density=True, weights=w * 1.0)[0],
        [POINTS, data(6, low=1)],
        REAL,
        lambda P, x, w: P.histogramdd(x, 2, [0.0, 4.0, 0.0, 4.0], True, w)[0],
        result=at_least_float32,
    ),
    Row(
        "bucketize",
        lambda x, edges: np.searchsorted(edges, x, "right"),
        [data(3, 5, grad=False), given([0, 1, 1, 2])],
        REAL,
        kwargs={"right": True},
        result="int64",
    ),
    Row("isin", np.isin, [COUNTED, given([3, 0, 6])], ALL, result="bool"),
    Row(
        "isin/many",
        lambda x, y: ~np.isin(x, y),
        [COUNTED, given([*range(73, 1, -2)])],
        ALL,
        kwargs={"invert": True},
        result="bool",
    ),
    Row(
        "compat.max",
        lambda x: (x.max(1), x.argmax(1)),
        [DISTINCT],
        REAL,
        kwargs={"dim": 1},
        result=RANKED,
    ),
    Row("compat.min", np.minimum, [data(3, 5), data(5)], REAL),
    Row("compat.median", lower_median, [DISTINCT], REAL, kwargs={"dim": 1}, result=RANKED),
    Row("compat.nanmedian", lower_median, [DISTINCT], REAL, kwargs={"dim": 1}, result=RANKED),
    Row(
        "compat.sort",
        lambda x: (np.sort(x), np.argsort(x, kind="stable")),
        [DISTINCT],
        REAL,
        result=RANKED,
    ),
    Row(
        "compat.split",
        lambda x: np.split(x, [2, 4], 1),
        [data(3, 5)],
        ALL,
        lambda P, x: P.compat.split(x, 2, 1),
    ),
]

CAVEATS = {
    Caveat.NO_MASKED_INPUT: ["histogram"],
    Caveat.FIXED_INPUT: ["reduce_as", "histogram/density", "histogram_bin_edges", "histogramdd/*"],
    Caveat.OWN_SIZES: ["reduce_as", "histogramdd/*", "compat.split"],
    Caveat.ORDINARY_VALUES: [
        "histogram/*",
        "histogram_bin_edges",
        "histogramdd/*",
        "mode",
        "compat.nanmedian",
        "cummax",
        "cummin",
    ],
}
