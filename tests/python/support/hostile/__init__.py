"""Calls as data, which `seeds.py` finds, `mutations.py` spoils and `judging.py` runs."""

import functools
import math
from dataclasses import dataclass, replace

import numpy as np

import oarlock
from op_table import COMPLEX, FLOAT, Row, samples

# A larger tensor repeats one element by strides of 0.
MOST_STORED = 1 << 16


@dataclass(frozen=True)
class T:
    """A tensor that holds `values` over and over. `layout` names a function of `samples`."""

    shape: tuple
    dtype: str = "float32"
    values: tuple = (0.5, -1.25, 2, 0.75, 1)
    layout: str = "row_major"

    @property
    def count(self):
        return math.prod(self.shape)

    def array(self):
        values = np.array(self.values or [0])
        values = samples.rounded(values if self.dtype in COMPLEX else values.real, self.dtype)
        if self.count > MOST_STORED:
            return np.broadcast_to(values[0], self.shape)
        return np.resize(values, self.count).reshape(self.shape)

    def tensor(self):
        if self.layout == "row_sparse":
            return row_sparse(replace(self, layout="row_major").tensor())
        if self.layout in ("coo", "csr"):
            return compressed(replace(self, layout="row_major").tensor(), self.layout)
        if 0 < self.count <= MOST_STORED:
            sample = samples.Sample(self.array(), self.dtype)
            x = samples.place(oarlock, sample, getattr(samples, self.layout))
        elif self.count:
            one = T((), self.dtype, self.values).tensor()
            x = oarlock._C.broadcast_view(one, self.shape).detach()
        else:
            x = oarlock.empty(self.shape, self.dtype)
        x.stop_gradient = self.dtype not in FLOAT | COMPLEX
        return x


def row_sparse(x):
    """The same values as a row-sparse gradient, if there can be one."""
    if x.ndim != 2 or x.stop_gradient or not 0 < x.size <= MOST_STORED or x.is_complex():
        return x
    oarlock.nn.functional.embedding(oarlock.arange(len(x)), x, sparse=True).backward(x.detach())
    return x.grad


def compressed(x, form):
    """The same values as a COO or CSR leaf, if there can be one."""
    if (
        x.ndim not in ((2, 3) if form == "csr" else range(1, 9))
        or max(x.size, *x.shape) > MOST_STORED
    ):
        return x
    dense = x.detach()
    result = dense.to_sparse_csr() if form == "csr" else dense.to_sparse_coo(x.ndim)
    result.stop_gradient = x.stop_gradient
    return result


def map_tensors(function, value, kind=T):
    if isinstance(value, dict):
        return {key: map_tensors(function, item, kind) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [map_tensors(function, item, kind) for item in value]
        return items if isinstance(value, list) else tuple(items)
    return function(value) if isinstance(value, kind) else value


def tensors_in(value, kind=T):
    found = []
    map_tensors(found.append, value, kind)
    return found


def function_named(name):
    return functools.reduce(getattr, name.split("."), oarlock)


@dataclass(frozen=True)
class Call:
    """`name` is a path from the top of the package. `row` says what the answer is, if it can."""

    name: str
    args: tuple
    kwargs: dict
    row: Row | None = None

    def __str__(self):
        keywords = (f"{key}={value!r}" for key, value in self.kwargs.items())
        return f"call({', '.join([*map(repr, (self.name, *self.args)), *keywords])})"

    @property
    def op(self):
        return self.name.rpartition(".")[2]

    @property
    def caveats(self):
        return self.row.caveats if self.row else ()

    @property
    def tensors(self):
        return tensors_in((self.args, self.kwargs))


def call(name, /, *args, **kwargs):
    return Call(name, args, kwargs)
