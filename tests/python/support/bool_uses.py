"""Every way in which kernels read bools, for tests with bytes other than 0 and 1."""

import numpy as np

import oarlock as paddle

BYTES = np.resize(np.array([0, 1, 255, 2, 0, 128, 1], "uint8"), (3, 50))


def ramp():
    return paddle.arange(BYTES.size, dtype="float32").reshape(BYTES.shape)


USES = {
    "sum": lambda m: m.sum(1),
    "cumsum": lambda m: m.cumsum(1),
    "nonzero": paddle.nonzero,
    "select": lambda m: ramp()[m],
    "where": lambda m: paddle.where(m, ramp(), -1.0),
    "to uint8": lambda m: m.T.astype("uint8"),
    "to float": lambda m: m * 1.5 + 1,
    "to complex": lambda m: m.astype("complex64").real(),
    "not": lambda m: ~m,
    "and": lambda m: m & m.flip(1),
    "xor": lambda m: m ^ m.flip(1),
    "equal": lambda m: m == m.flip(1),
    "less": lambda m: m < m.flip(1),
    "any": lambda m: m.any(0),
    "all": lambda m: m[:, 1:4].all(0),
    "argmax": lambda m: paddle.concat([m.argmax(0), m.argmax(1), m.argmin(0)]),
    "argsort": lambda m: m.argsort(),
    "searchsorted": lambda m: paddle.searchsorted(m[0, :4], m),
    "unique": lambda m: paddle.unique(m, return_counts=True)[1],
    "gather": lambda m: m.take_along_axis(paddle.to_tensor([[2, 3]]), 1),
    "index_add": lambda m: m.index_add(paddle.arange(3), 0, m.flip(1)),
    "item": lambda m: paddle.to_tensor([int(m[0, 2]), float(m[0, 3]), m[0, 5].item()]),
}
