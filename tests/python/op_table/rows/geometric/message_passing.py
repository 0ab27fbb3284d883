import operator

import numpy as np

from op_table import FLOAT, INTEGER, Caveat, Row, data, given, index

REDUCTIONS = ("sum", "mean", "max", "min")
MESSAGES = {"add": operator.add, "sub": operator.sub, "mul": operator.mul, "div": operator.truediv}
# No edge is repeated, since its two messages would tie. Node 2 receives nothing.
SOURCES, DESTINATIONS = given([0, 1, 2, 0, 3, 2], "int64"), given([1, 3, 1, 0, 1, 3], "int64")


def reduced(messages, ids, rows, how):
    result = np.zeros((rows, *messages.shape[1:]), messages.dtype)
    for row in np.unique(ids):
        result[row] = getattr(messages[ids == row], how)(0)
    return result


def combined(x, y, message):
    rank = max(x.ndim, y.ndim, 2)
    x, y = (a.reshape(len(a), *[1] * (rank - a.ndim), *a.shape[1:]) for a in (x, y))
    return MESSAGES[message](x, y)


def second_operand(shape, message):
    return data(*shape, low=1) if message == "div" else data(*shape)


def segment(how):
    return Row(
        f"geometric.segment_{how}",
        lambda x, ids: reduced(x, ids, ids.max() + 1, how),
        [data(6, 2, 3), given([0, 0, 0, 2, 3, 3], "int64")],
        FLOAT | INTEGER,
        host_only=True,
    )


def send_u(how):
    return Row(
        f"geometric.send_u_recv/{how}",
        lambda x, sources, destinations: reduced(x[sources], destinations, 5, how),
        [data(4, 3), SOURCES, DESTINATIONS],
        FLOAT | INTEGER,
        kwargs={"reduce_op": how, "out_size": 5},
        host_only=True,
    )


def send_ue(message, how, nodes, edges):
    return Row(
        f"geometric.send_ue_recv/{message} {how}",
        lambda x, y, src, dst: reduced(combined(x[src], y, message), dst, len(x), how),
        [data(4, *nodes), second_operand((6, *edges), message), SOURCES, DESTINATIONS],
        FLOAT if message == "div" else FLOAT | INTEGER,
        kwargs={"message_op": message, "reduce_op": how},
        host_only=True,
    )


def send_uv(message, first, second):
    return Row(
        f"geometric.send_uv/{message}",
        lambda x, y, sources, destinations: combined(x[sources], y[destinations], message),
        [data(4, *first), second_operand((5, *second), message), *[index(7, high=4)] * 2],
        FLOAT if message == "div" else FLOAT | INTEGER,
        kwargs={"message_op": message},
        host_only=True,
    )


ROWS = [
    *map(segment, REDUCTIONS),
    *map(send_u, REDUCTIONS),
    send_ue("mul", "sum", (2, 3), (2, 1)),
    send_ue("sub", "sum", (3,), ()),
    send_ue("div", "mean", (2, 1), (3,)),
    send_ue("add", "max", (3,), (3,)),
    send_ue("mul", "min", (2,), (1,)),
    send_uv("add", (3,), (3,)),
    send_uv("mul", (2, 1), (3,)),
    send_uv("div", (), ()),
]

CAVEATS = {
    Caveat.READS_VALUES: [
        "geometric.segment_sum",
        "geometric.segment_mean",
        "geometric.segment_max",
        "geometric.segment_min",
    ],
    Caveat.OWN_SIZES: [row.name for row in ROWS],
}
