import itertools

import numpy as np

from op_table import ALL, INTEGER, LARGE, REAL, Caveat, Row, data, given, index

SHAPES = [(0, 3, 4), (2, 3, 0), LARGE]
RANKED = (lambda dtype: dtype, "int64")
# Far enough apart for finite differences, with no ties but among bools.
DISTINCT = given([[3, 0, 7, 5, 1], [2, 9, 4, 8, 6]], grad=True)
REPEATS = given([[2, 1, 2], [2, 1, 2], [0, 5, 0], [2, 0, 2]])


def order(x, axis=-1, descending=False):
    return np.argsort(-x.astype("float64") if descending else x, axis, kind="stable")


def ranked(x, positions, axis=-1, descending=False):
    chosen = order(x, axis, descending).take(positions, axis)
    return np.take_along_axis(x, chosen, axis), chosen


def distinct(x, axis=None):
    values, first, inverse, counts = np.unique(x, True, True, True, axis)
    return values, first, inverse.ravel(), counts


def runs(slices):
    groups = [list(group) for _, group in itertools.groupby(slices.tolist())]
    counts = [len(group) for group in groups]
    return np.array([g[0] for g in groups]), np.repeat(range(len(counts)), counts), np.array(counts)


def searched(rows, values, side):
    return np.array([np.searchsorted(*pair, side) for pair in zip(rows, values, strict=True)])


COUNTED = {"return_inverse": True, "return_counts": True}
ROWS = [
    Row("argsort", order, [data(3, 5, grad=False)], REAL, result="int64", also=SHAPES),
    Row(
        "argsort/descending",
        lambda x: order(x, 0, True),
        [data(5, 3, grad=False)],
        REAL,
        kwargs={"axis": 0, "descending": True, "stable": True},
        result="int64",
        also=SHAPES,
    ),
    Row("sort", np.sort, [data(3, 5)], REAL, also=SHAPES),
    Row("sort/0-d", lambda x: x, [data()], REAL),
    Row(
        "sort/descending",
        lambda x: np.sort(x, 0)[::-1],
        [DISTINCT],
        REAL,
        kwargs={"axis": 0, "descending": True},
    ),
    Row(
        "topk",
        lambda x: ranked(x, range(3), descending=True),
        [DISTINCT],
        REAL,
        kwargs={"k": 3},
        result=RANKED,
    ),
    Row(
        "topk/smallest",
        lambda x: ranked(x, [0], 0),
        [DISTINCT],
        REAL,
        kwargs={"k": 1, "axis": 0, "largest": False},
        result=RANKED,
    ),
    Row(
        "kthvalue",
        lambda x: [y[:, 0] for y in ranked(x, [1])],
        [DISTINCT],
        REAL,
        kwargs={"k": 2},
        result=RANKED,
    ),
    Row(
        "searchsorted",
        np.searchsorted,
        [given([0, 1, 1, 2]), data(3, 5, grad=False)],
        REAL,
        result="int64",
    ),
    Row(
        "searchsorted/rows",
        lambda rows, values: searched(rows, values, "right"),
        [given([[0, 1, 1], [0, 0, 4]]), given([[1, 0], [5, 2]])],
        REAL,
        kwargs={"right": True, "out_int32": True},
        result="int32",
    ),
    Row(
        "unique",
        distinct,
        [REPEATS],
        REAL,
        kwargs={"return_index": True, **COUNTED},
        result=(*RANKED, "int64", "int64"),
    ),
    Row(
        "unique/axis",
        lambda x: distinct(x, 1),
        [REPEATS],
        REAL,
        kwargs={"return_index": True, "axis": 1, "dtype": "int32", **COUNTED},
        result=(RANKED[0], "int32", "int32", "int32"),
    ),
    Row(
        "unique_consecutive",
        lambda x: runs(x.ravel()),
        [REPEATS],
        ALL,
        kwargs=COUNTED,
        result=(*RANKED, "int64"),
    ),
    Row("unique_consecutive/axis", lambda x: runs(x)[0], [REPEATS], ALL, kwargs={"axis": 0}),
    Row(
        "bincount",
        lambda x: np.bincount(x, minlength=7),
        [given([1, 4, 1, 0])],
        INTEGER,
        kwargs={"minlength": 7},
        result="int64",
    ),
    Row(
        "bincount/weights",
        lambda x, weights: (x == np.arange(x.max() + 1)[:, None]) @ (weights * 1.0),
        [index(9, high=5), data(9)],
        ALL,
        result=lambda dtype: dtype if "float" in dtype or "complex" in dtype else "float64",
    ),
]

CAVEATS = {
    Caveat.READS_VALUES: [
        "unique",
        "unique/axis",
        "unique_consecutive",
        "unique_consecutive/axis",
        "bincount",
        "bincount/weights",
    ],
    Caveat.OWN_SIZES: ["searchsorted/*", "unique_consecutive/*"],
    Caveat.ORDINARY_VALUES: ["argsort/*", "topk/*", "searchsorted/*", "unique/*"],
    Caveat.FIXED_INPUT: [
        # As in Paddle, these give no gradient.
        *("unique/*", "unique_consecutive/*"),
    ],
}
