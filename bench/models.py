"""Whole models, made of each framework's own layers, which a `with_<framework>.py` binds as `nn`.

A step is the loss, its gradients, SGD with momentum, and clearing the gradients. Each model takes a
`batch` and a `size`, which is the side of an image, a number of tokens or a number of nodes.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from workloads import normal

LEARNING_RATE = 1e-4
Rng = np.random.Generator


class Model(NamedTuple):
    """`forward(*inputs)` gives logits, with the classes on axis 1."""

    layers: list
    forward: Callable[..., Any]
    inputs: list[np.ndarray]
    labels: np.ndarray


def starting_value(rng: Rng, shape: list[int]) -> np.ndarray:
    """Of a parameter whose first axis is that of the outputs."""
    if len(shape) == 1:
        return normal(rng, *shape, std=0.5)
    return normal(rng, *shape, std=(np.prod(shape) / shape[0]) ** -0.5)


class Builder:
    """Makes layers, and lists them in order."""

    def __init__(self, nn: Any) -> None:
        self.nn, self.layers = nn, []

    def add(self, layer: Any) -> Any:
        self.layers.append(layer)
        return layer

    def linear(self, size_in: int, size_out: int, bias: bool = True) -> Any:
        return self.add(self.nn.Linear(size_in, size_out, bias))

    def normalised(
        self, size_in: int, size_out: int, kernel: int, stride: int = 1, groups: int = 1
    ) -> Callable:
        conv = self.add(self.nn.Conv(size_in, size_out, kernel, stride, kernel // 2, groups=groups))
        norm = self.add(self.nn.Norm(size_out))
        return lambda x: norm(conv(x))

    def classifier(self, blocks: list, width: int, rng: Rng, batch: int, size: int) -> Model:
        head = self.linear(width, 1000)

        def forward(x: Any) -> Any:
            for block in blocks:
                x = block(x)
            return head(x.mean([2, 3]))

        images = normal(rng, batch, 3, size, size)
        return Model(self.layers, forward, [images], rng.integers(1000, size=batch))


def resnet(nn: Any, depths: list[int], bottleneck: bool, *data: Any) -> Model:
    make = Builder(nn)

    def block(size_in: int, width: int, stride: int) -> Callable:
        size_out = 4 * width if bottleneck else width
        if bottleneck:
            shapes = [(size_in, width, 1), (width, width, 3, stride), (width, size_out, 1)]
        else:
            shapes = [(size_in, width, 3, stride), (width, width, 3)]
        *inner, last = (make.normalised(*shape) for shape in shapes)
        skip = make.normalised(size_in, size_out, 1, stride) if size_in != size_out else lambda x: x

        def forward(x: Any) -> Any:
            y = x
            for layer in inner:
                y = nn.relu(layer(y))
            return nn.relu(last(y) + skip(x))

        return forward

    stem, channels = make.normalised(3, 64, 7, 2), 64
    blocks = [lambda x: nn.max_pool2d(nn.relu(stem(x)), 3, 2, 1)]
    for stage, depth in enumerate(depths):
        for i in range(depth):
            blocks.append(block(channels, 64 << stage, 2 if i == 0 and stage > 0 else 1))
            channels = (256 if bottleneck else 64) << stage
    return make.classifier(blocks, channels, *data)


def resnet18(nn: Any, rng: Rng, batch: int = 8, size: int = 224) -> Model:
    return resnet(nn, [2, 2, 2, 2], False, rng, batch, size)


def resnet50(nn: Any, rng: Rng, batch: int = 8, size: int = 224) -> Model:
    return resnet(nn, [3, 4, 6, 3], True, rng, batch, size)


def mobile(nn: Any, rng: Rng, batch: int = 16, size: int = 224) -> Model:
    """Depthwise 3x3 and 5x5 convolutions with hardswish, and squeeze-and-excite in the last."""
    make = Builder(nn)

    def excite(channels: int) -> Callable:
        down = make.add(nn.Conv(channels, channels // 4, 1, bias=True))
        up = make.add(nn.Conv(channels // 4, channels, 1, bias=True))
        return lambda x: x * nn.hardsigmoid(up(nn.relu(down(nn.adaptive_avg_pool2d(x, 1)))))

    def block(size_in: int, size_out: int, kernel: int, stride: int) -> Callable:
        spatial = make.normalised(size_in, size_in, kernel, stride, groups=size_in)
        gate = excite(size_in) if size_out == 512 else lambda x: x
        mixing = make.normalised(size_in, size_out, 1)
        return lambda x: nn.hardswish(mixing(gate(nn.hardswish(spatial(x)))))

    stem = make.normalised(3, 16, 3, 2)
    shapes = [(16, 32, 3, 1), (32, 64, 3, 2), (64, 64, 3, 1), (64, 128, 3, 2), (128, 128, 3, 1)]
    shapes += [(128, 256, 3, 2), *[(256, 256, 5, 1)] * 5, (256, 512, 5, 2), (512, 512, 5, 1)]
    blocks = [lambda x: nn.hardswish(stem(x)), *(block(*shape) for shape in shapes)]
    return make.classifier(blocks, 512, rng, batch, size)


def unet(nn: Any, rng: Rng, batch: int = 2, size: int = 256) -> Model:
    """It goes up by transposed convolutions and by resizing, in turns."""
    make, classes, widths = Builder(nn), 4, [32, 64, 128, 256]

    def twice(size_in: int, size_out: int) -> Callable:
        first, second = (
            make.normalised(size_in, size_out, 3),
            make.normalised(size_out, size_out, 3),
        )
        return lambda x: nn.relu(second(nn.relu(first(x))))

    def rise(width: int, is_learned: bool) -> Callable:
        if is_learned:
            up = make.add(nn.ConvTranspose(2 * width, width, 2, 2))
        else:
            up = lambda x: nn.interpolate(x, scale_factor=2, mode="bilinear")  # noqa: E731
        mix = twice((2 if is_learned else 3) * width, width)
        return lambda x, skip: mix(nn.concat([up(x), skip], 1))

    first, *downs = map(twice, [3, *widths], widths)
    ups = [rise(width, i % 2 == 0) for i, width in enumerate(widths[-2::-1])]
    head = make.add(nn.Conv(widths[0], classes, 1, bias=True))

    def forward(x: Any) -> Any:
        x, skips = first(x), []
        for down in downs:
            skips.append(x)
            x = down(nn.max_pool2d(x, 2, 2))
        for up in ups:
            x = up(x, skips.pop())
        return head(x)

    labels = rng.integers(classes, size=(batch, size, size))
    return Model(make.layers, forward, [normal(rng, batch, 3, size, size)], labels)


def attend(nn: Any, q: Any, k: Any, v: Any) -> Any:
    """Written out. Heads are on axis 1, and go back beside their features."""
    scores = q @ nn.permute(k, [0, 1, 3, 2]) * q.shape[-1] ** -0.5
    return nn.permute(nn.softmax(scores, -1) @ v, [0, 2, 1, 3]).flatten(2)


def split_heads(nn: Any, x: Any, heads: int) -> Any:
    return nn.permute(x.reshape([*x.shape[:2], heads, -1]), [0, 2, 1, 3])


def bert(nn: Any, rng: Rng, batch: int = 8, size: int = 128, width: int = 768) -> Model:
    """Four layers of BERT-base."""
    make = Builder(nn)

    def layer() -> Callable:
        *qkv, out = (make.linear(width, width) for _ in range(4))
        up, down = make.linear(width, 4 * width), make.linear(4 * width, width)
        first, second = (make.add(nn.LayerNorm(width)) for _ in range(2))

        def forward(x: Any) -> Any:
            x = first(x + out(attend(nn, *(split_heads(nn, f(x), width // 64) for f in qkv))))
            return second(x + down(nn.gelu(up(x))))

        return forward

    layers, head = [layer() for _ in range(4)], make.linear(width, 10)

    def forward(x: Any) -> Any:
        for each in layers:
            x = each(x)
        return head(x.mean(1))

    inputs = normal(rng, batch, size, width)
    return Model(make.layers, forward, [inputs], rng.integers(10, size=batch))


def token(nn: Any, rng: Rng, batch: int = 1, size: int = 128, width: int = 768) -> Model:
    """One step of a Llama with six layers, after `size` tokens whose keys and values are given."""
    make, heads, depth, words = Builder(nn), width // 64, 6, 8000

    def normalise(x: Any) -> Any:
        return x * nn.rsqrt((x * x).mean(-1, keepdim=True) + 1e-6)

    def rotate(x: Any, cos: Any, sin: Any) -> Any:
        return x * cos + nn.concat([-x[..., 32:], x[..., :32]], -1) * sin

    def layer() -> Callable:
        *qkv, out = (make.linear(width, width, False) for _ in range(4))
        gate, up = (make.linear(width, width * 8 // 3, False) for _ in range(2))
        down = make.linear(width * 8 // 3, width, False)

        def forward(x: Any, keys: Any, values: Any, *angles: Any) -> Any:
            h = normalise(x)
            q, k, v = (split_heads(nn, f(h), heads) for f in qkv)
            k, v = nn.concat([keys, rotate(k, *angles)], 2), nn.concat([values, v], 2)
            x = x + out(attend(nn, rotate(q, *angles), k, v))
            h = normalise(x)
            return x + down(nn.silu(gate(h)) * up(h))

        return forward

    layers, head = [layer() for _ in range(depth)], make.linear(width, words, False)

    def forward(x: Any, cos: Any, sin: Any, *cache: Any) -> Any:
        for each, keys, values in zip(layers, cache[::2], cache[1::2], strict=True):
            x = each(x, keys, values, cos, sin)
        return head(normalise(x)).flatten(1)

    angles = normal(rng, 64)
    cache = normal(rng, 2 * depth, batch, heads, size, 64)
    inputs = [normal(rng, batch, 1, width), np.cos(angles), np.sin(angles), *cache]
    return Model(make.layers, forward, inputs, rng.integers(words, size=batch))


def messages(nn: Any, rng: Rng, batch: int = 1, size: int = 4000) -> Model:
    """Three rounds of gathering along edges, an MLP, and adding up at each node."""
    make, nodes, width = Builder(nn), batch * size, 64

    def layer() -> Callable:
        first, second = make.linear(2 * width, width), make.linear(width, width)
        update = make.linear(width, width)

        def forward(x: Any, senders: Any, receivers: Any) -> Any:
            ends = nn.concat([nn.index_select(x, senders), nn.index_select(x, receivers)], 1)
            sums = nn.index_add(nn.zeros_like(x), receivers, second(nn.silu(first(ends))))
            return x + nn.silu(update(sums * 0.25))

        return forward

    layers, head = [layer() for _ in range(3)], make.linear(width, 10)

    def forward(x: Any, *edges: Any) -> Any:
        for each in layers:
            x = each(x, *edges)
        return head(x)

    inputs = [normal(rng, nodes, width), *rng.integers(nodes, size=(2, 10 * nodes))]
    return Model(make.layers, forward, inputs, rng.integers(10, size=nodes))


def nn_lstm(nn: Any, rng: Rng, batch: int = 32, size: int = 50) -> Model:
    lstm, head = nn.LSTM(128, 256, 2), nn.Linear(256, 10, True)
    data = [normal(rng, batch, size, 128)], rng.integers(10, size=batch)
    return Model([lstm, head], lambda x: head(lstm(x)[0].mean(1)), *data)


MODELS = {
    make.__name__: make
    for make in (mobile, resnet18, resnet50, unet, bert, token, messages, nn_lstm)
}
TRAINED = [name for name in MODELS if name != "token"]
# Those that also run forward on one sample.
DEPLOYED = ["mobile", "resnet50", "unet", "bert", "token"]
