"""Well-conditioned matrices from uniform samples, for the rows of dense linear algebra.

Each function works on arrays and on tensors, so that a row's call and its reference share it.
"""

import numpy as np

from . import COMPLEX, Row

DTYPES = frozenset({"float32", "float64"}) | COMPLEX


def swapped(x):
    axes = list(range(x.ndim))
    return x.transpose([*axes[:-2], axes[-1], axes[-2]])


def adjoint(x):
    return swapped(x).conj()


def constant(P, array, like):
    return array if P is np else P.to_tensor(array).astype(like.dtype)


def dominant(P, x):
    """Its eigenvalues and singular values are near 1, 1.5, 2 and so on."""
    rows, columns = x.shape[-2:]
    diagonal = np.eye(rows, columns) * (1 + np.arange(columns) / 2)
    return x * (0.06 / max(rows, columns, 1) ** 0.5) + constant(P, diagonal, x)


def definite(P, x):
    a = dominant(P, x)
    return (a + adjoint(a)) * 0.5


def unsorted(P, x):
    """Elimination must exchange its rows."""
    rows = x.shape[-2]
    return constant(P, np.roll(np.eye(rows), 1, axis=0), x) @ dominant(P, x)


def unchanged(P, x):
    return x


def matrix_row(name, reference, inputs, call=None, *, prepare=dominant, kwargs=None, **options):
    """A row whose first input passes through `prepare`. `call` gets the function, then tensors."""

    def run(P, x, *others):
        function = row.callable(P)
        arguments = (prepare(P, x), *others)
        return call(function, *arguments) if call else function(*arguments, **kwargs or {})

    def expected(x, *others):
        return reference(prepare(np, x), *others)

    row = Row(name, expected, inputs, options.pop("dtypes", DTYPES), run, host_only=True, **options)
    return row
