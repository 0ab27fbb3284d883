"""The workloads, written once for every framework.

Each draws its weights and data with NumPy, and gives a loss in terms of `ops`, the functions that
a `with_<framework>.py` binds. A step is that loss, its gradients, Adam, and clearing the gradients.
`scale` multiplies the batch.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

LEARNING_RATE = 1e-3


class Problem(NamedTuple):
    """`loss(ops, weights, *data)`, with the arrays to start from.

    Keys that begin with "linear" name [in, out] matrices, and "conv" [out, in, h, w] kernels.
    """

    loss: Callable[..., Any]
    weights: dict[str, np.ndarray]
    data: list[np.ndarray]
    differentiates_data: bool = False


def normal(rng: np.random.Generator, *shape: int, std: float = 1) -> np.ndarray:
    return (std * rng.standard_normal(shape)).astype("float32")


def linear_weights(rng: np.random.Generator, name: object, size_in: int, size_out: int) -> dict:
    return {
        f"linear{name}": normal(rng, size_in, size_out, std=size_in**-0.5),
        f"bias{name}": normal(rng, size_out, std=0.02),
    }


def dense_weights(rng: np.random.Generator, *sizes: int) -> dict:
    layers = [linear_weights(rng, i, *sizes[i : i + 2]) for i in range(len(sizes) - 1)]
    return {name: array for layer in layers for name, array in layer.items()}


def add(rng: np.random.Generator) -> Problem:
    """With no weights, a step is only `a + b`, written out in the timing loop."""
    return Problem(lambda ops, w, a, b: a + b, {}, [normal(rng, 16), normal(rng, 16)])


def chain(rng: np.random.Generator) -> Problem:
    def loss(ops: Any, weights: dict, x: Any) -> Any:
        tanh, w, b = ops.tanh, weights["w"], weights["b"]
        for _ in range(100):
            x = tanh(x * w + b)
        return (x * x).mean()

    weights = {"w": 1 + normal(rng, 16, std=0.1), "b": normal(rng, 16, std=0.1)}
    return Problem(loss, weights, [normal(rng, 16)])


def wide(rng: np.random.Generator, scale: int = 1) -> Problem:
    """Cheap arithmetic on more than the caches hold, with a row and a column broadcast."""

    def loss(ops: Any, w: dict, x: Any, target: Any) -> Any:
        y = x * w["row"] + w["column"]
        error = y * ops.sigmoid(y) + 0.5 * x - target
        return (error * error).mean()

    rows, columns = 1500 * scale, 1000
    weights = {"row": 1 + normal(rng, columns, std=0.1), "column": normal(rng, rows, 1, std=0.1)}
    return Problem(loss, weights, [*normal(rng, 2, rows, columns)])


def mlp(rng: np.random.Generator, scale: int = 1) -> Problem:
    def loss(ops: Any, w: dict, x: Any, labels: Any) -> Any:
        x = ops.relu(ops.linear(x, w["linear0"], w["bias0"]))
        x = ops.relu(ops.linear(x, w["linear1"], w["bias1"]))
        return ops.cross_entropy(ops.linear(x, w["linear2"], w["bias2"]), labels)

    data = [normal(rng, 64 * scale, 784), rng.integers(10, size=64 * scale)]
    return Problem(loss, dense_weights(rng, 784, 256, 128, 10), data)


def pinn(rng: np.random.Generator, scale: int = 1) -> Problem:
    def loss(ops: Any, w: dict, x: Any, t: Any) -> Any:
        def net(x: Any, t: Any) -> Any:
            h = ops.tanh(ops.linear(ops.concat([x, t], 1), w["linear0"], w["bias0"]))
            h = ops.tanh(ops.linear(h, w["linear1"], w["bias1"]))
            h = ops.tanh(ops.linear(h, w["linear2"], w["bias2"]))
            return ops.linear(h, w["linear3"], w["bias3"])

        u, u_t, u_x, u_xx = ops.derivatives(net, x, t)
        residual = u_t + u * u_x - 0.01 * u_xx
        return (residual * residual).mean()

    data = [rng.uniform(low, 1, (256 * scale, 1)).astype("float32") for low in (-1, 0)]
    return Problem(loss, dense_weights(rng, 2, 32, 32, 32, 1), data, differentiates_data=True)


def lstm(rng: np.random.Generator, scale: int = 1) -> Problem:
    def loss(ops: Any, w: dict, h: Any, c: Any, target: Any, *inputs: Any) -> Any:
        linear, sigmoid, tanh = ops.linear, ops.sigmoid, ops.tanh
        for x in inputs:
            gates = linear(x, w["linear_x"], w["bias_x"]) + linear(h, w["linear_h"], w["bias_h"])
            i, f, g, o = ops.split(gates, 4, 1)
            c = sigmoid(f) * c + sigmoid(i) * tanh(g)
            h = sigmoid(o) * tanh(c)
        error = h - target
        return (error * error).mean()

    weights = linear_weights(rng, "_x", 32, 256) | linear_weights(rng, "_h", 64, 256)
    data = [*normal(rng, 3, 8 * scale, 64, std=0.5), *normal(rng, 32, 8 * scale, 32)]
    return Problem(loss, weights, data)


def cnn(rng: np.random.Generator, scale: int = 1) -> Problem:
    def loss(ops: Any, w: dict, x: Any, labels: Any) -> Any:
        x = ops.max_pool2d(ops.relu(ops.conv2d(x, w["conv0"], w["shift0"], padding=1)), 2)
        x = ops.max_pool2d(ops.relu(ops.conv2d(x, w["conv1"], w["shift1"], padding=1)), 2)
        x = ops.relu(ops.linear(x.reshape([-1, 3136]), w["linear0"], w["bias0"]))
        return ops.cross_entropy(ops.linear(x, w["linear1"], w["bias1"]), labels)

    weights = dense_weights(rng, 3136, 128, 10)
    for i, (size_in, size_out) in enumerate([(1, 32), (32, 64)]):
        weights[f"conv{i}"] = normal(rng, size_out, size_in, 3, 3, std=(9 * size_in) ** -0.5)
        weights[f"shift{i}"] = normal(rng, size_out, std=0.02)
    data = [normal(rng, 64 * scale, 1, 28, 28), rng.integers(10, size=64 * scale)]
    return Problem(loss, weights, data)


def gpt(rng: np.random.Generator, scale: int = 1) -> Problem:
    blocks, width, heads, tokens, batch, length = 4, 128, 4, 65, 12 * scale, 64

    def loss(ops: Any, w: dict, ids: Any, labels: Any) -> Any:
        def linear(x: Any, name: str) -> Any:
            return ops.linear(x, w["linear" + name], w["bias" + name])

        def norm(x: Any, name: str) -> Any:
            return ops.layer_norm(x, [width], w["gain" + name], w["shift" + name])

        x = ops.embedding(ids, w["tokens"]) + w["positions"]
        for i in range(blocks):
            qkv = ops.split(linear(norm(x, f"{i}a"), f"{i}qkv"), 3, 2)
            mixed = ops.causal_attention(*(t.reshape([batch, length, heads, -1]) for t in qkv))
            x = x + linear(mixed.reshape([batch, length, width]), f"{i}out")
            x = x + linear(ops.gelu(linear(norm(x, f"{i}b"), f"{i}up")), f"{i}down")
        return ops.cross_entropy(linear(norm(x, "head"), "head").reshape([-1, tokens]), labels)

    weights = {"tokens": normal(rng, tokens, width), "positions": normal(rng, length, width)}
    weights |= linear_weights(rng, "head", width, tokens)
    for i in range(blocks):
        for name, size_in, size_out in [("qkv", 1, 3), ("out", 1, 1), ("up", 1, 4), ("down", 4, 1)]:
            weights |= linear_weights(rng, f"{i}{name}", size_in * width, size_out * width)
    for name in ["head", *(f"{i}{half}" for i in range(blocks) for half in "ab")]:
        weights["gain" + name] = np.ones(width, "float32")
        weights["shift" + name] = np.zeros(width, "float32")
    data = [rng.integers(tokens, size=(batch, length)), rng.integers(tokens, size=batch * length)]
    return Problem(loss, weights, data)


WORKLOADS = {make.__name__: make for make in (add, chain, wide, mlp, pinn, lstm, cnn, gpt)}
