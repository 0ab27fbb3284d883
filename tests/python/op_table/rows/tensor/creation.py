import numpy as np

from op_table import ALL, INTEGER, LARGE, Caveat, Row, data, given


def made(name, reference, dtypes, *arguments):
    """A row for a function of no tensors, which takes the dtype by keyword."""
    function = name.partition("/")[0]

    def call(P, dtype):
        return getattr(P, function)(*arguments, dtype=dtype)

    return Row(name, reference, [], dtypes, call)


def like(name, reference, **kwargs):
    return Row(name, reference, [data(3, 5)], ALL, kwargs=kwargs, also=[(), (0, 3), (2, 3, 4, 5)])


def new(name, reference, *arguments):
    """A row for a method that takes only the dtype and place of its tensor."""

    def call(P, x):
        return getattr(x, name)([2, 3], *arguments)

    return Row(f"Tensor.{name}", lambda x: reference((2, 3), *arguments), [data(4)], ALL, call)


def triangle(name, reference, diagonal):
    return Row(
        name,
        lambda x: reference(x, diagonal),
        [data(2, 3, 5)],
        ALL,
        kwargs={"diagonal": diagonal},
        also=[(5, 2), (0, 3), (2, 0), LARGE],
    )


ROWS = [
    made("zeros", lambda: np.zeros((2, 3)), ALL, [2, 3]),
    made("zeros/empty", lambda: np.zeros((0, 3)), ALL, [0, 3]),
    made("ones", lambda: np.ones((2, 3)), ALL, [2, 3]),
    made("ones/0-d", lambda: np.ones(()), ALL, []),
    made("full", lambda: np.full(LARGE, 7), ALL, LARGE, 7),
    made("full/fraction", lambda: np.full(3, 2.7), ALL, [3], 2.7),
    made("arange", lambda: np.arange(7), ALL, 7),
    made("arange/down", lambda: np.arange(90, 3, -7), ALL, 90, 3, -7),
    made("arange/empty", lambda: np.arange(0), ALL, 4, 4),
    made("linspace", lambda: np.linspace(1, 10, 5), ALL, 1, 10, 5),
    made("linspace/one", lambda: np.linspace(2, 9, 1), ALL, 2, 9, 1),
    made("logspace", lambda: 2.0 ** np.arange(5), ALL, 0, 4, 5, 2),
    made("range", lambda: np.arange(1, 8, 2), ALL, 1, 7, 2),
    made("tril_indices", lambda: np.array(np.tril_indices(4, -1, 3)), INTEGER, 4, 3, -1),
    made("tril_indices/wide", lambda: np.array(np.tril_indices(3, 2, 4)), INTEGER, 3, 4, 2),
    made("triu_indices", lambda: np.array(np.triu_indices(4, 1, 3)), INTEGER, 4, 3, 1),
    made("triu_indices/tall", lambda: np.array(np.triu_indices(5, -2, 2)), INTEGER, 5, 2, -2),
    made("eye", lambda: np.eye(4), ALL, 4),
    made("eye/wide", lambda: np.eye(2, 5), ALL, 2, 5),
    made("eye/tall", lambda: np.eye(5, 2), ALL, 5, 2),
    # The values are arbitrary until something is written.
    Row(
        "empty",
        lambda: np.ones((2, 3)),
        [],
        ALL,
        lambda P, dtype: P.ones_like(P.empty([2, 3], dtype)),
    ),
    Row(
        "empty_like",
        np.ones_like,
        [given([[1, 0]])],
        ALL,
        lambda P, x: P.ones_like(P.empty_like(x)),
    ),
    Row(
        "Tensor.new_empty",
        lambda x: np.ones((2, 3)),
        [given([1, 0])],
        ALL,
        lambda P, x: P.ones_like(x.new_empty([2, 3])),
    ),
    new("new_zeros", np.zeros),
    new("new_ones", np.ones),
    new("new_full", np.full, 3),
    like("zeros_like", np.zeros_like),
    like("ones_like", np.ones_like),
    like("full_like", lambda x: np.full_like(x, 3), fill_value=3),
    triangle("tril", np.tril, 0),
    triangle("tril/below", np.tril, -1),
    triangle("triu", np.triu, 0),
    triangle("triu/above", np.triu, 2),
]

CAVEATS = {
    Caveat.FIXED_INPUT: [
        "Tensor.new_empty",
        "empty_like",  # Reads only the shape.
    ],
}
