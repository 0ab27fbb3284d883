"""Recurrences. test_lstm.py covers the options; the rows here add gradients and dtypes."""

import numpy as np

from op_table import FLOAT, Caveat, Row, data


def lstm(x, weight_ih, weight_hh, bias_ih, bias_hh, initial_h, initial_c):
    h, c, outputs = initial_h[0], initial_c[0], []
    for step in x.swapaxes(0, 1):
        gates = np.split(step @ weight_ih.T + h @ weight_hh.T + bias_ih + bias_hh, 4, axis=1)
        keep, forget, _, show = (1 / (1 + np.exp(-gate)) for gate in gates)
        c = forget * c + keep * np.tanh(gates[2])
        h = show * np.tanh(c)
        outputs.append(h)
    return np.stack(outputs, 1), h[None], c[None]


LENGTHS = [3, 1]


def stacked_lstm(x, *weights):
    """Two layers of two directions with projections, over sequences of the LENGTHS."""

    def scan(steps, weight_ih, weight_hh, bias_ih, bias_hh, weight_ho):
        h, c, outputs = np.zeros((1, 1, 1)), np.zeros((1, 1, 2)), []
        for step in steps:
            _, h, c = lstm(step[None, None], weight_ih, weight_hh, bias_ih, bias_hh, h, c)
            h = h @ weight_ho
            outputs.append(h[0, 0])
        return np.array(outputs), h[0, 0], c[0, 0]

    outputs, states = np.zeros((*x.shape[:2], 2)), []
    for sample, length in enumerate(LENGTHS):
        steps, finals = x[sample, :length], []
        for layer in (weights[:10], weights[10:]):
            ahead, back = scan(steps, *layer[:5]), scan(steps[::-1], *layer[5:])
            steps = np.concatenate([ahead[0], back[0][::-1]], 1)
            finals += [ahead[1:], back[1:]]
        outputs[sample, :length] = steps
        states.append(list(zip(*finals, strict=True)))
    return outputs, *(np.stack(state, 1) for state in zip(*states, strict=True))


def gru_step(x, weight_ih, weight_hh, bias_ih, bias_hh, h):
    of_x = np.split(x @ weight_ih.T + bias_ih, 3, axis=1)
    of_h = np.split(h @ weight_hh.T + bias_hh, 3, axis=1)
    reset, keep = (1 / (1 + np.exp(-of_x[i] - of_h[i])) for i in range(2))
    return keep * h + (1 - keep) * np.tanh(of_x[2] + reset * of_h[2])


def tanh_step(x, weight_ih, weight_hh, bias_ih, bias_hh, h):
    return np.tanh(x @ weight_ih.T + bias_ih + h @ weight_hh.T + bias_hh)


def lstm_step(x, *rest):
    _, h, c = lstm(x[:, None], *rest[:4], rest[4][None], rest[5][None])
    return h[0], c[0]


def over_lengths(step):
    def run(x, *rest):
        outputs, states = np.zeros((*x.shape[:2], 2)), rest[4].copy()
        for sample, length in enumerate(LENGTHS):
            h = rest[4][:, sample]
            for t in range(length):
                h = step(x[sample, t][None], *rest[:4], h)
                outputs[sample, t] = states[0, sample] = h[0]
        return outputs, states

    return run


def operands(x, gates, *states):
    rows = 2 * gates
    shapes = [x, (rows, 1), (rows, 2), (rows,), (rows,), *states]
    return [data(*shape, low=-1, high=1) for shape in shapes]


def rnn_row(kind, step, gates):
    return Row(
        f"_C.rnn/{kind}",
        over_lengths(step),
        operands((2, 3, 1), gates, (1, 2, 2)),
        FLOAT,
        call=lambda P, x, *rest: P._C.rnn(x, rest[:4], kind, rest[4], P.to_tensor(LENGTHS)),
    )


def cell_row(kind, step, gates, states):
    return Row(
        f"_C.rnn_cell/{kind}",
        step,
        operands((3, 1), gates, *[(3, 2)] * states),
        FLOAT,
        call=lambda P, x, *rest: P._C.rnn_cell(x, rest[:4], kind, *rest[4:]),
    )


PROJECTED_CELL = [(8, 2), (8, 1), (8,), (8,), (2, 1)]
SHAPES = [(2, 3, 1), (8, 1), (8, 2), (8,), (8,), (1, 2, 2), (1, 2, 2)]

ROWS = [
    rnn_row("gru", gru_step, 3),
    rnn_row("tanh", tanh_step, 1),
    cell_row("gru", gru_step, 3, 1),
    cell_row("lstm", lstm_step, 4, 2),
    Row(
        "_C.lstm",
        lstm,
        [data(*shape, low=-1, high=1) for shape in SHAPES],
        FLOAT,
        call=lambda P, x, *rest: P._C.lstm(x, rest[:4], False, *rest[4:]),
    ),
    Row(
        "_C.lstm/stacked",
        stacked_lstm,
        [data(*shape, low=-1, high=1) for shape in [(2, 3, 2), *PROJECTED_CELL * 4]],
        FLOAT,
        call=lambda P, x, *weights: P._C.lstm(
            x, weights, True, sequence_length=P.to_tensor(LENGTHS), bidirectional=True
        ),
    ),
]

CAVEATS = {
    Caveat.NO_MASKED_INPUT: ["_C.rnn/*", "_C.rnn_cell/*", "_C.lstm/*"],
}
