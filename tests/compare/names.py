"""For each name of names.txt, a case that observes its signature."""

import functools
from pathlib import Path

import paddle

from observations import Signature

NAMES = [x for x in Path(__file__).with_name("names.txt").read_text().splitlines() if x[0] != "#"]
# Each instance has these, and its class need not.
INSTANCES = {
    "nn.Layer.training": lambda: paddle.nn.Layer(),
    "Tensor.trainable": lambda: paddle.create_parameter([1], "float32"),
}


def look_up(name):
    if name in INSTANCES:
        return getattr(INSTANCES[name](), name.rpartition(".")[2])
    return functools.reduce(getattr, name.split("."), paddle)


def observe(name):
    owner, _, last = name.rpartition(".")
    member = look_up(name)
    is_method = bool(owner) and isinstance(look_up(owner), type)
    # Operators take no keywords.
    yield "signature", Signature.of(None if last.startswith("__") else member, is_method)


def batches():
    yield {f"names.{name}": functools.partial(observe, name) for name in NAMES}
