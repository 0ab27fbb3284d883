"""Repeating, rearranging and reinterpreting elements."""

import numpy as np

from op_table import ALL, COMPLEX, Caveat, Row, data, given, mask, real_part
from op_table.rows.shape.reshape import moved


def listed(name, reference, *shapes, also=()):
    """A row for a function of a list of tensors."""
    inputs = [data(*shape) for shape in shapes]
    call = lambda P, *tensors: getattr(P, name)(list(tensors))  # noqa: E731
    return Row(name, lambda *arrays: reference(arrays), inputs, ALL, call, also=also)


ROWS = [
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

CAVEATS = {
    Caveat.READS_VALUES: ["repeat_interleave/each"],
    Caveat.OWN_SIZES: ["broadcast_to"],
    Caveat.RESULT_ON_HOST: ["rank", "is_empty", "shape"],
}
