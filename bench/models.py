"""Whole models, made of each framework's own layers, which a `with_<framework>.py` binds as `nn`.

A step is the loss, its gradients, SGD with momentum, and clearing the gradients.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from workloads import normal

LEARNING_RATE = 1e-4


class Model(NamedTuple):
    layers: list
    forward: Callable[[Any], Any]
    inputs: np.ndarray
    labels: np.ndarray


def starting_value(rng: np.random.Generator, shape: list[int]) -> np.ndarray:
    """Of a parameter whose first axis is that of the outputs."""
    if len(shape) == 1:
        return normal(rng, *shape, std=0.5)
    return normal(rng, *shape, std=(np.prod(shape) / shape[0]) ** -0.5)


def resnet18(nn: Any, rng: np.random.Generator) -> Model:
    layers = []

    def normalised(size_in: int, size_out: int, kernel: int, stride: int) -> Callable:
        conv, norm = nn.Conv(size_in, size_out, kernel, stride, kernel // 2), nn.Norm(size_out)
        layers.extend([conv, norm])
        return lambda x: norm(conv(x))

    def block(size_in: int, size_out: int) -> Callable:
        stride = size_out // size_in
        first, second = (
            normalised(size_in, size_out, 3, stride),
            normalised(size_out, size_out, 3, 1),
        )
        skip = normalised(size_in, size_out, 1, stride) if stride > 1 else lambda x: x
        return lambda x: nn.relu(second(nn.relu(first(x))) + skip(x))

    widths = [64, 64, 64, 128, 128, 256, 256, 512, 512]
    stem, blocks = normalised(3, 64, 7, 2), list(map(block, widths, widths[1:]))
    head = nn.Linear(512, 1000)

    def forward(x: Any) -> Any:
        x = nn.max_pool2d(nn.relu(stem(x)), 3, 2, 1)
        for each in blocks:
            x = each(x)
        return head(x.mean([2, 3]))

    return Model([*layers, head], forward, normal(rng, 8, 3, 224, 224), rng.integers(1000, size=8))


def nn_lstm(nn: Any, rng: np.random.Generator) -> Model:
    lstm, head = nn.LSTM(128, 256, 2), nn.Linear(256, 10)
    data = normal(rng, 32, 50, 128), rng.integers(10, size=32)
    return Model([lstm, head], lambda x: head(lstm(x)[0].mean(1)), *data)


MODELS = {make.__name__: make for make in (resnet18, nn_lstm)}
