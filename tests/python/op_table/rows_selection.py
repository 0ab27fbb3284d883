"""Picking, repeating and reinterpreting elements."""

import numpy as np

from . import ALL, COMPLEX, LARGE, Row, data, given, index, mask, real_part
from .rows_manipulation import moved

POINTS = given([[[1, 0], [0, 2]], [[1, 0], [1, 1]]], "int64")


def added_at(x, points, updates):
    np.add.at(x, tuple(np.moveaxis(points, -1, 0)), updates)
    return x


def listed(name, reference, *shapes, also=()):
    """A row for a function of a list of tensors."""
    inputs = [data(*shape) for shape in shapes]
    call = lambda P, *tensors: getattr(P, name)(list(tensors))  # noqa: E731
    return Row(name, lambda *arrays: reference(arrays), inputs, ALL, call, also=also)


ROWS = [
    Row("gather_nd", lambda x, at: x[at[..., 0], at[..., 1]], [data(2, 3, 4), POINTS], ALL),
    Row("gather_nd/no_axes", lambda x, _: np.stack([x, x]), [data(3), index(2, 0, high=1)], ALL),
    Row("scatter_nd_add", added_at, [data(2, 3, 4), POINTS, data(2, 2, 4)], ALL),
    Row(
        "index_sample",
        lambda x, at: np.take_along_axis(x, at, 1),
        [data(3, 5), index(3, 4, high=5)],
        ALL,
    ),
    Row(
        "masked_select",
        lambda x, chosen: x[np.broadcast_to(chosen, x.shape)],
        [data(3, 5), mask(3, 5)],
        ALL,
        also=[(), (0, 3), [(3, 5), (5,)], LARGE],
    ),
    moved("slice", lambda x: x[:1, :, -3:], axes=[0, 2], starts=[0, -3], ends=[1, 999]),
    moved(
        "strided_slice",
        lambda x: x[:, 2:0:-1, 0:4:2],
        axes=[1, 2],
        starts=[2, 0],
        ends=[0, 4],
        strides=[-1, 2],
    ),
    moved("diag", np.diag, (3,), [(0,), (200,)]),
    moved(
        "diag/padded",
        lambda x: np.where(np.eye(5, k=-2), np.diag(x, -2), 1),
        (3,),
        [],
        offset=-2,
        padding_value=1,
    ),
    moved("diag/matrix", lambda x: np.diag(x, 1), (3, 5), [(5, 3), (3, 1)], offset=1),
    moved("diagflat", lambda x: np.diagflat(x, 1), (2, 2), [], offset=1),
    moved("diagonal", lambda x: np.diagonal(x, -1, 2, 0), offset=-1, axis1=2, axis2=0),
    moved("trace", lambda x: np.trace(x, 1), offset=1),
    moved("repeat_interleave", lambda x: np.repeat(x, 2), repeats=2),
    moved("repeat_interleave/axis", lambda x: np.repeat(x, 3, 1), repeats=3, axis=1),
    Row(
        "repeat_interleave/each",
        lambda x, repeats: np.repeat(x, repeats, 1),
        [data(2, 4), given([2, 0, 1, 3], "int64")],
        ALL,
        kwargs={"axis": 1},
    ),
    moved("roll", lambda x: np.roll(x, 5), shifts=5),
    moved("roll/axes", lambda x: np.roll(x, (-1, 6), (1, -1)), shifts=[-1, 6], axis=[1, -1]),
    Row("meshgrid", lambda *xs: np.meshgrid(*xs, indexing="ij"), [data(2), data(3), data(4)], ALL),
    Row("meshgrid/xy", np.meshgrid, [data(2), data(3), data(4)], ALL, kwargs={"indexing": "xy"}),
    Row("expand_as", lambda x, y: np.broadcast_to(x, y.shape), [data(3, 1), mask(2, 3, 4)], ALL),
    moved("broadcast_to", lambda x: np.broadcast_to(x, (2, 3, 4)), (3, 1), [], shape=[2, -1, 4]),
    listed("broadcast_tensors", lambda xs: np.broadcast_arrays(*xs), (3, 1), (1, 4)),
    listed("hstack", np.hstack, (2, 1), (2, 3), also=[(), (3,)]),
    listed("vstack", np.vstack, (3,), (2, 3), also=[()]),
    moved("unstack", lambda x: list(x.swapaxes(0, 1)), also=[], axis=1, num=3),
    moved("rot90", np.rot90),
    moved("rot90/back", lambda x: np.rot90(x, -1, (2, 1)), k=-1, axes=[2, 1]),
    moved("rot90/half", lambda x: np.rot90(x, 6), k=6),
    Row("rank", np.ndim, [data(2, 3, grad=False)], ALL, result="int32", also=[()]),
    Row("is_empty", lambda x: x.size == 0, [data(2, grad=False)], ALL, result="bool", also=[(0,)]),
    moved("t", np.transpose, (3, 3), [(), (4,), (2, 5)]),
    moved("view", lambda x: x.reshape(2, 1, 3), (2, 3), [], shape_or_dtype=[2, 1, -1]),
    Row("shape", lambda x: np.array(x.shape), [data(2, 3, grad=False)], ALL, result="int64"),
    Row(
        "as_complex",
        lambda x: x[..., 0] + 1j * x[..., 1],
        [data(3, 2)],
        frozenset({"float32", "float64"}),
        result={"float32": "complex64", "float64": "complex128"}.get,
        also=[(2,), (0, 2)],
    ),
    Row(
        "as_real",
        lambda x: np.stack([x.real, x.imag], -1),
        [data(2, 3)],
        COMPLEX,
        result=real_part,
        also=[(), (0, 2)],
    ),
]
