"""Distances between rows, and bounds on their norms."""

import numpy as np

from op_table import FLOAT, Row, data


def cdist(x, y, p):
    return np.linalg.norm(x[..., None, :] - y[..., None, :, :], p, -1)


def between(label, p, also=(), **kwargs):
    inputs = [data(2, 3, 4), data(5, 4)]
    kwargs["p"] = p
    return Row(
        f"cdist{label}",
        lambda x, y: cdist(x, y, p),
        inputs,
        FLOAT,
        kwargs=kwargs,
        also=also,
        host_only=True,
    )


def renorm(x):
    return x * np.minimum(1, 4 / np.linalg.norm(x, axis=(0, 2), keepdims=True))


ROWS = [
    between("", 2.0, [[(0, 3), (2, 3)], [(2, 3), (0, 3)], [(2, 0), (3, 0)]]),
    between("/0", 0.0),
    between("/1", 1.0, [[(150, 37), (141, 37)]]),
    between("/1.5", 1.5),
    between("/inf", np.inf),
    between("/product", 2.0, compute_mode="use_mm_for_euclid_dist"),
    Row(
        "pdist",
        lambda x: cdist(x, x, 2)[np.triu_indices(len(x), 1)],
        [data(5, 3)],
        FLOAT,
        also=[(0, 3), (1, 3), (141, 37)],
        host_only=True,
    ),
    Row(
        "renorm",
        renorm,
        [data(2, 5, 3)],
        FLOAT,
        kwargs={"p": 2.0, "axis": 1, "max_norm": 4.0},
        also=[(0, 2, 3)],
    ),
]
