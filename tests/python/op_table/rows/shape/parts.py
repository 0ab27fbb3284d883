"""More ways to cut, join and view."""

import numpy as np

from op_table import ALL, COMPLEX, Caveat, Row, data, real_part
from op_table.rows.shape.reshape import moved


def listed(name, reference, *shapes):
    def call(P, *tensors):
        return getattr(P, name)(list(tensors))

    return Row(name, lambda *xs: reference(xs), [data(*shape) for shape in shapes], ALL, call)


def diagonal_blocks(blocks):
    a, b = map(np.atleast_2d, blocks)
    corners = (np.zeros((len(x), y.shape[1]), a.dtype) for x, y in [(a, b), (b, a)])
    return np.block([[a, next(corners)], [next(corners), b]])


def strided(label, positions, shape, strides, first):
    """The input is copied first, since the result depends on the memory around it."""

    def call(P, x):
        memory = P.concat([x, x])
        return P.as_strided(memory, shape, strides, first * memory.itemsize).contiguous()

    return Row(f"as_strided/{label}", lambda x: x[np.array(positions)], [data(7)], ALL, call)


ROWS = [
    moved("tensor_split", lambda x: np.array_split(x, 3, -1), num_or_indices=3, axis=-1),
    moved(
        "tensor_split/cuts",
        lambda x: np.array_split(x, [3, 1, -1], 2),
        num_or_indices=[3, 1, -1],
        axis=2,
    ),
    moved("hsplit", lambda x: np.array_split(x, 2, 1), num_or_indices=2),
    moved("vsplit", lambda x: np.vsplit(x, [1]), num_or_indices=[1]),
    moved("dsplit", lambda x: np.dsplit(x, [1, 3]), num_or_indices=[1, 3]),
    moved(
        "Tensor.split_with_sizes", lambda x: np.split(x, [1], 1), also=[], split_sizes=[1, 2], dim=1
    ),
    moved("crop", lambda x: x[:, 1:2, 1:], also=[(4, 9, 7)], shape=[-1, 1, -1], offsets=[0, 1, 1]),
    listed("column_stack", np.column_stack, (3,), (3, 2)),
    listed("dstack", np.dstack, (2, 3), (2, 3, 2)),
    listed("block_diag", diagonal_blocks, (2, 3), (2,)),
    moved("atleast_1d", np.atleast_1d, (3,), [(), (2, 3)]),
    moved("atleast_2d", np.atleast_2d, (3,), [(), (2, 3)]),
    moved("atleast_3d", np.atleast_3d, (3,), [(), (2, 3), (2, 3, 4)]),
    moved("unflatten", lambda x: x.reshape(len(x), 2, 3), (2, 6), [(0, 6)], axis=1, shape=[2, -1]),
    Row(
        "view_as_complex",
        lambda x: x[..., 0] + 1j * x[..., 1],
        [data(3, 2)],
        frozenset({"float32", "float64"}),
        result={"float32": "complex64", "float64": "complex128"}.get,
    ),
    Row(
        "view_as_real",
        lambda x: np.stack([x.real, x.imag], -1),
        [data(3)],
        COMPLEX,
        result=real_part,
    ),
    moved("ravel", np.ravel, also=[(), (0, 3)]),
    Row(
        "view_as",
        lambda x, other: x.reshape(other.shape),
        [data(6), data(2, 3, grad=False)],
        ALL,
    ),
    moved("permute", lambda x: x.transpose(2, 0, 1), dims=[2, 0, 1]),
    moved("matrix_transpose", lambda x: x.swapaxes(-1, -2)),
    moved("Tensor.repeat", lambda x: np.tile(x, [2, 1, 3]), (2, 3), [(0, 3)], repeats=[2, 1, 3]),
    strided("overlapping", [[1, 2, 3], [3, 4, 5]], [2, 3], [2, 1], 1),
    strided("backwards", [[4, 4], [2, 2]], [2, 2], [-2, 0], 4),
    moved(
        "unfold",
        lambda x: np.lib.stride_tricks.sliding_window_view(x, 3, 1)[:, ::2],
        (2, 7, 3),
        [(0, 3, 2), (2, 3)],
        axis=1,
        size=3,
        step=2,
    ),
]

CAVEATS = {
    Caveat.OWN_SIZES: [
        *(
            "Tensor.split_with_sizes",
            "crop",
            "view_as_complex",
            "unflatten",
            "view_as",
            "as_strided/*",
            "unfold",
        ),
    ],
    Caveat.FIXED_INPUT: ["view_as"],
}
