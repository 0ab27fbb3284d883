import numpy as np

from op_table import ALL, INTEGER, Caveat, Row, data, given, index, mask


def taken(name, axis, ids, also=()):
    return Row(
        name,
        lambda x, ids: x.take(ids, axis),
        [data(4, 4, 4), ids],
        ALL,
        kwargs={"axis": axis},
        also=also,
    )


def index_add(x, ids, values):
    np.add.at(x, (slice(None), ids), values)
    return x


def scatter(x, ids, updates):
    x[ids] = updates
    return x


def scatter_sum(x, ids, updates):
    x[ids] = 0
    np.add.at(x, ids, updates)
    return x


def subscript(label, read, *keys, also=()):
    """Rows that read and write `x[read(*keys)]`, for an `x` of shape [4, 5]."""

    def assign(x, value, *keys):
        x[read(*keys)] = value
        return x

    return [
        Row(
            f"Tensor.__getitem__/{label}",
            lambda x, *keys: x[read(*keys)],
            [data(4, 5), *keys],
            ALL,
            lambda P, x, *keys: x[read(*keys)],
            also=also,
        ),
        Row(
            f"Tensor.__setitem__/{label}",
            assign,
            [data(4, 5), data(), *keys],
            ALL,
            lambda P, x, *others: assign(x.clone(), *others),
        ),
    ]


def embedding(label, reference, **kwargs):
    return Row(
        "F.embedding" + label,
        reference,
        [index(3, 4, high=5), data(5, 19)],
        ALL,
        kwargs=kwargs,
        also=[[(), (5, 3)], [(0,), (5, 3)], [(3,), (5, 0)], [(4000,), (5, 19)]],
    )


SELECTIONS = [[(4, 4, 4), (0,)], [(4, 0, 4), (3,)], [(4, 2, 3, 4), (3,)], [(40, 4, 40), (500,)]]
ROW_WRITES = [[(5, 3), (0,), (0, 3)], [(5,), (7,), (7,)], [(5, 300), (250,), (250, 300)]]

ROWS = [
    *subscript("slices", lambda: np.s_[::-2, None, 1:4], also=[(0, 2)]),
    *subscript("element", lambda: np.s_[2, -1]),
    *subscript("rows", lambda i: i, index(2, 3, low=-4, high=4), also=[[(4, 20), (4000,)]]),
    *subscript("points", lambda i, j: (i, j), index(6, high=4), index(2, 1, high=5)),
    *subscript("mask", lambda chosen: chosen, mask(4, 5), also=[(0, 3), (300, 227)]),
    taken("index_select", 0, index(6, low=-4, high=4), SELECTIONS),
    taken("index_select/last", -1, index(6, high=4, dtype="int32"), SELECTIONS),
    taken("gather", 0, index(6, high=4), [*SELECTIONS, [(4, 3), ()]]),
    taken("gather/last", -1, index(6, high=4, dtype="int32"), SELECTIONS),
    Row("gather/column", lambda x, ids: x[ids[:, 0]], [data(4, 3), index(5, 1, high=4)], ALL),
    Row(
        "index_add",
        index_add,
        [data(3, 4, 2), index(6, high=4), data(3, 6, 2)],
        ALL,
        lambda P, x, ids, values: P.index_add(x, ids, 1, values),
        also=[[(3, 4), (0,), (3, 0)], [(90, 4, 90), (9,), (90, 9, 90)]],
    ),
    Row(
        "take_along_axis",
        lambda x, ids: np.take_along_axis(x, ids, 1),
        [data(3, 4, 2), index(3, 5, 2, low=-4, high=4)],
        ALL,
        kwargs={"axis": 1},
        also=[[(3, 4), (1, 2)], [(3, 4), (3, 0)], [(300, 4), (300, 227)]],
    ),
    Row(
        "take_along_axis/corner",
        lambda x, ids: np.take_along_axis(x[:2], ids, 1),
        [data(3, 4), index(2, 5, high=4)],
        ALL,
        kwargs={"axis": 1, "broadcast": False},
    ),
    # Of repeated rows, the last wins.
    Row("scatter", scatter, [data(5, 3), index(7, high=4), data(7, 3)], ALL, also=ROW_WRITES),
    Row(
        "scatter/sum",
        scatter_sum,
        [data(5, 3), index(7, high=4), data(7, 3)],
        ALL,
        kwargs={"overwrite": False},
        also=ROW_WRITES,
    ),
    Row("nonzero", np.argwhere, [given([[0, 2, 0], [1, 0, 3]])], ALL, result="int64"),
    Row(
        "nonzero/shapes",
        np.argwhere,
        [data(3, 4, 5, low=0, high=1, grad=False)],
        ALL,
        result="int64",
        also=[(0, 3), (7,), (300, 227)],
    ),
    embedding("", lambda ids, weight: weight[ids]),
    embedding("/padding", lambda ids, weight: weight[ids] * (ids != 4)[..., None], padding_idx=-1),
    Row(
        "F.one_hot",
        lambda labels: np.eye(5)[labels],
        [data(2, 3, low=0, high=3, grad=False)],
        INTEGER,
        kwargs={"num_classes": 5},
        result="float32",
        also=[(), (0,), (20_000,)],
    ),
]

CAVEATS = {
    Caveat.READS_VALUES: [
        "Tensor.__getitem__/mask",
        "Tensor.__setitem__/mask",
        "nonzero",
        "nonzero/shapes",
    ],
    Caveat.OWN_SIZES: ["take_along_axis/*", "F.embedding/*"],
}
