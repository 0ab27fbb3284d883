"""Choosing among elements, tensors and combinations."""

import itertools

import numpy as np

from op_table import ALL, Caveat, Row, data, given, index


def taken(mode, low, high):
    return Row(
        f"take/{mode}",
        # NumPy wraps by repeated subtraction.
        lambda x, at: np.take(x, at % x.size if mode == "wrap" else at, mode=mode),
        [data(3, 4), index(2, 5, low=low, high=high)],
        ALL,
        kwargs={"mode": mode},
    )


def combined(label, choose, r, **options):
    return Row(
        f"combinations/{label}",
        lambda x: x[np.array(list(choose(range(len(x)), r)), int).reshape(-1, r)],
        [data(4)],
        ALL,
        kwargs={"r": r, **options},
        also=[(0,), (1,), (9,)],
    )


ROWS = [
    taken("raise", -12, 12),
    taken("wrap", -30, 30),
    taken("clip", -30, 30),
    Row("argwhere", np.argwhere, [given([[1, 0, 2], [0, 0, 1]])], ALL, result="int64"),
    Row(
        "multiplex",
        lambda a, b, at: np.where(at == 0, a, b),
        [data(5, 3), data(5, 3), index(5, 1, high=2, dtype="int32")],
        ALL,
        lambda P, a, b, at: P.multiplex([a, b], at),
    ),
    Row(
        "cartesian_prod",
        lambda a, b: np.stack([np.repeat(a, len(b)), np.tile(b, len(a))], 1),
        [data(3), data(2)],
        ALL,
        lambda P, a, b: P.cartesian_prod([a, b]),
        also=[[(0,), (2,)]],
    ),
    combined("distinct", itertools.combinations, 3),
    combined("repeats", itertools.combinations_with_replacement, 2, with_replacement=True),
]

CAVEATS = {Caveat.READS_VALUES: ["argwhere"], Caveat.OWN_SIZES: ["combinations/*"]}
