"""Copies with some elements replaced or combined."""

import numpy as np

from op_table import ALL, BOOL, COMPLEX, INTEGER, Caveat, Row, data, index, mask

NUMBERS = ALL - BOOL
COMBINE = {"add": np.add, "mul": np.multiply, "amax": np.maximum, "amin": np.minimum}
THREADED = [(40, 4, 60), (40, 19, 60), (40, 19, 60)]
ALONG = [[(0, 4, 2), (0, 5, 2), (0, 5, 2)], [(3, 4, 2), (3, 0, 2), (3, 0, 2)], THREADED]


def put(x, at, values, axis=1, reduce="assign", include_self=True):
    """`at` covers a corner of x and of the values."""
    x = x.copy()
    places = list(np.indices(at.shape))
    values = np.broadcast_to(values, at.shape) if np.ndim(values) == 0 else values[tuple(places)]
    places[axis] = at
    places = tuple(place.ravel() for place in places)
    if reduce == "mean":
        count = put(np.ones(x.shape, int), at, 1, axis, "add", include_self)
        is_whole = x.dtype.kind in "iu"
        total = put(x.astype(int) if is_whole else x, at, values, axis, "add", include_self)
        return total // count if is_whole else total / count
    if reduce == "assign" or not include_self:
        x[places] = {"add": 0, "mul": 1}.get(reduce, values.ravel())
    if reduce != "assign":
        COMBINE[reduce].at(x, places, values.ravel())
    return x


def along(label, dtypes, also=(), high=3, **options):
    return Row(
        f"put_along_axis/{label}",
        lambda x, at, values: put(x, at, values, **options),
        [data(3, 4, 2), index(3, 5, 2, high=4), data(3, 5, 2, low=-high, high=high)],
        dtypes,
        kwargs={"axis": 1, **options},
        also=also,
        host_only=options.get("reduce") in ("mul", "amax", "amin"),
    )


def by_dim(name, dtypes, reference_options, values=(5, 2), **kwargs):
    """PyTorch's form, with indices that cover only a corner."""
    function = name.partition("/")[0]
    return Row(
        name,
        lambda x, at, values: put(x, at, values, 0, **reference_options),
        [data(4, 3), index(5, 2, high=4), data(*values)],
        dtypes,
        lambda P, x, at, values: getattr(P, function)(x, 0, at, values, **kwargs),
        host_only=function == "scatter_reduce",
    )


def assigned(x, key, values):
    x = x.copy()
    x[key] = values
    return x


def added(x, key, values):
    x = x.copy()
    np.add.at(x, key, values)
    return x


def masked(x, chosen, values):
    chosen = np.broadcast_to(chosen, x.shape)
    return assigned(x, chosen, values.ravel()[: chosen.sum()])


def embedded(x):
    out = np.zeros((x.shape[1] + 1, len(x), x.shape[1] + 1), x.dtype)
    at = np.arange(x.shape[1])
    return assigned(out, (at + 1, slice(None), at), x.T)


def on_diagonal(x, y):
    at = np.arange(y.shape[-1])
    return assigned(x, (at, at + 1), y)


def filled_diagonal(label, shape, places, **options):
    return Row(
        f"Tensor.fill_diagonal_/{label}",
        lambda x: assigned(x, places, 1),
        [data(*shape)],
        ALL,
        lambda P, x: x.clone().fill_diagonal_(1, **options),
    )


ROWS = [
    along("assign", ALL, ALONG),
    along("add", NUMBERS, ALONG, reduce="add"),
    along("add others", NUMBERS, reduce="add", include_self=False),
    along("mul", NUMBERS, high=2, reduce="mul"),
    along("mul others", NUMBERS, high=2, reduce="mul", include_self=False),
    along("mean", NUMBERS, reduce="mean"),
    along("mean others", NUMBERS, reduce="mean", include_self=False),
    along("amax", NUMBERS - COMPLEX, ALONG, reduce="amax"),
    along("amin others", NUMBERS - COMPLEX, reduce="amin", include_self=False),
    Row(
        "put_along_axis/number",
        lambda x, at: put(x, np.broadcast_to(at, (3, 2)), 1),
        [data(3, 4), index(1, 2, high=4)],
        ALL,
        kwargs={"values": 1, "axis": 1},
    ),
    by_dim("scatter/dim", ALL, {}, values=(6, 3)),
    by_dim("scatter_add", NUMBERS, {"reduce": "add"}),
    by_dim("scatter_reduce", NUMBERS - COMPLEX, {"reduce": "amin"}, reduce="amin"),
    Row(
        "index_put",
        lambda x, i, j, values: assigned(x, (i, j), values),
        [data(3, 4, 2), index(5, high=3), index(5, low=-4, high=4), data(5, 2)],
        ALL,
        lambda P, x, i, j, values: P.index_put(x, (i, j), values),
    ),
    Row(
        "index_put/accumulate",
        added,
        [data(3, 4), index(7, high=3), data(4)],
        ALL,
        lambda P, x, i, values: P.index_put(x, [i], values, accumulate=True),
    ),
    Row(
        "index_fill",
        lambda x, at: assigned(x, (slice(None), at), 1),
        [data(3, 4, 2), index(3, high=4)],
        ALL,
        kwargs={"axis": 1, "value": 1},
        also=[[(0, 4, 2), (3,)], [(3, 4, 2), (0,)]],
    ),
    Row(
        "masked_scatter",
        masked,
        [data(3, 5), mask(3, 5), data(4, 4)],
        ALL,
        also=[[(3, 5), (5,), (15,)], [(0, 5), (5,), (0,)], [(), (), (1,)]],
    ),
    Row(
        "scatter_nd",
        lambda at, values: added(np.zeros((3, 4), values.dtype), at[:, 0], values),
        [index(5, 1, high=3), data(5, 4)],
        ALL,
        kwargs={"shape": [3, 4]},
    ),
    Row(
        "select_scatter",
        lambda x, values: assigned(x, (slice(None), -2), values),
        [data(2, 3, 4), data(2, 4)],
        ALL,
        kwargs={"axis": 1, "index": -2},
    ),
    Row(
        "slice_scatter",
        lambda x, values: assigned(x, (slice(None), slice(1, 5, 2)), values),
        [data(3, 5), data(3, 2)],
        ALL,
        kwargs={"axes": [1], "starts": [1], "ends": [5], "strides": [2]},
    ),
    Row("diagonal_scatter", on_diagonal, [data(3, 5), data(3)], ALL, kwargs={"offset": 1}),
    Row(
        "Tensor.fill_diagonal_tensor", on_diagonal, [data(3, 5), data(3)], ALL, kwargs={"offset": 1}
    ),
    Row(
        "Tensor.fill_diagonal_tensor_",
        on_diagonal,
        [data(3, 5), data(3)],
        ALL,
        lambda P, x, y: x.clone().fill_diagonal_tensor_(y, 1),
    ),
    Row(
        "diag_embed",
        embedded,
        [data(2, 3)],
        ALL,
        kwargs={"offset": 1, "dim1": 2, "dim2": 0},
        also=[(0, 3), (2, 0)],
    ),
    filled_diagonal("wide", (2, 4), ([0, 1], [1, 2]), offset=1),
    filled_diagonal("tall", (4, 3), ([1, 2], [0, 1]), offset=-1),
    filled_diagonal("wrap", (7, 2), ([0, 1, 3, 4, 6], [0, 1, 0, 1, 0]), wrap=True),
    filled_diagonal("cube", (2, 2, 2), ([0, 1],) * 3),
    Row(
        "where_",
        lambda x, chosen, y: np.where(chosen, x, y),
        [data(3, 5), mask(3, 5), data(3, 5)],
        ALL,
        lambda P, x, chosen, y: P.where_(chosen, x.clone(), y),
    ),
    Row(
        "shard_index",
        lambda ids: np.where((ids >= 4) & (ids < 8), ids - 4, 9),
        [data(9, 1, low=0, high=10, grad=False)],
        INTEGER,
        kwargs={"index_num": 11, "nshards": 3, "shard_id": 1, "ignore_value": 9},
    ),
]

CAVEATS = {
    Caveat.OWN_SIZES: [
        *("put_along_axis/number", "scatter_nd", "select_scatter", "slice_scatter"),
        *("Tensor.fill_diagonal_/*", "diagonal_scatter", "Tensor.fill_diagonal_tensor"),
        *("Tensor.fill_diagonal_tensor_", "masked_scatter"),
    ],
}
