"""Picking elements."""

import numpy as np

from op_table import ALL, LARGE, Caveat, Row, data, given, index, mask
from op_table.rows.shape.reshape import moved

POINTS = given([[[1, 0], [0, 2]], [[1, 0], [1, 1]]], "int64")


def added_at(x, points, updates):
    np.add.at(x, tuple(np.moveaxis(points, -1, 0)), updates)
    return x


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
]

CAVEATS = {
    Caveat.READS_VALUES: ["masked_select"],
    Caveat.OWN_SIZES: ["gather_nd/*"],
}
