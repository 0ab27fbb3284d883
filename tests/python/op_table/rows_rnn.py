"""Recurrences. test_lstm.py covers the options; the row here adds gradients and dtypes."""

import numpy as np

from . import FLOAT, Row, data


def lstm(x, weight_ih, weight_hh, bias_ih, bias_hh, initial_h, initial_c):
    h, c, outputs = initial_h[0], initial_c[0], []
    for step in x.swapaxes(0, 1):
        gates = np.split(step @ weight_ih.T + h @ weight_hh.T + bias_ih + bias_hh, 4, axis=1)
        keep, forget, _, show = (1 / (1 + np.exp(-gate)) for gate in gates)
        c = forget * c + keep * np.tanh(gates[2])
        h = show * np.tanh(c)
        outputs.append(h)
    return np.stack(outputs, 1), h[None], c[None]


SHAPES = [(2, 3, 1), (8, 1), (8, 2), (8,), (8,), (1, 2, 2), (1, 2, 2)]

ROWS = [
    Row(
        "_C.lstm",
        lstm,
        [data(*shape, low=-1, high=1) for shape in SHAPES],
        FLOAT,
        call=lambda P, x, *rest: P._C.lstm(x, rest[:4], False, *rest[4:]),
    ),
]
