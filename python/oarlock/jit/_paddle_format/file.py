"""The files that ``jit.save`` writes for Paddle."""

from __future__ import annotations

import contextlib
import json
import zlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from oarlock import _C
from oarlock._C import Tensor
from oarlock.autograd import no_grad
from oarlock.jit._paddle_format.emitter import ANY_PLACE, Emitter, Unsupported, attributes, dtype_of
from oarlock.jit._paddle_format.pir import Json, Value
from oarlock.jit._paddle_format.writer import Writer

_VERSION = 1  # That of Paddle 3.0.


def _distinct(names: Sequence[str], others: set[str]) -> list[str]:
    taken: dict[str, None] = {}
    for position, name in enumerate(names):
        while name in taken or name in others:
            name += f"_{position}"
        taken[name] = None
    return list(taken)


def _weights(
    e: Emitter, entries: list[Json], tensors: Sequence[Tensor], names: Sequence[str]
) -> dict[str, Value]:
    stored = {}
    for entry, tensor, name in zip(entries, tensors, names, strict=True):
        value = e.program.value(tensor, tensor.shape)
        value.is_constant = entry["role"] == "constant"
        e.program.add_weight(name, value, is_trained=not entry["stop_gradient"])
        stored.update(dict.fromkeys(entry["names"], value))
    return stored


def _input(e: Emitter, entry: Json, example: Tensor) -> Value:
    value = e.program.value(example, entry["shape"])
    given = attributes(
        name=("str", entry["name"]),
        shape=("intarray", entry["shape"]),
        dtype=("dtype", dtype_of(example)),
    )
    e.program.add("data", [], {**given, "place": ANY_PLACE}, [value])
    return value


def _fetch(e: Emitter, column: int, output: Value) -> None:
    # Paddle names the fetched value itself, which may be an input, a weight or another output.
    copy = e.op("assign", [output], {}, output.sample, output.sizes)
    given = attributes(name=("str", f"fetch_name_{column}"), col=("i32", column))
    e.op("fetch", [copy], given, copy.sample, copy.sizes)


@contextlib.contextmanager
def _refusing_failures() -> Iterator[None]:
    """The program is valid, so an error means a form of argument that no rule foresees."""
    try:
        yield
    except (
        ArithmeticError,
        AttributeError,
        LookupError,
        RuntimeError,
        TypeError,
        ValueError,
    ) as error:
        raise Unsupported(f"this model ({type(error).__name__}: {error})") from error


def _dumps(content: Any) -> str:
    return json.dumps(content, separators=(",", ":"), allow_nan=False)


def write(
    prefix: bytes,
    definition: Json,
    own_text: str,
    tensors: Sequence[Tensor],
    names: Sequence[str],
    examples: Callable[[], Sequence[Tensor]],
) -> None:
    """Writes eval mode of ``forward`` as Paddle's ops, or raises ``Unsupported``.

    ``own_text``, the whole definition, follows in a field that Paddle ignores, so that ``jit.load``
    here loses nothing.
    """
    graph = definition["eval"]
    if "refusal" in graph or not graph["body"]["outputs"]:
        raise Unsupported("a model whose forward gives no tensor")
    if graph["default_dtype"] != _C.get_default_dtype():
        raise Unsupported("a program that was made under another default dtype")
    entries, own_count = definition["tensors"], len(tensors)
    if not entries:  # Paddle Inference fails on a program without weights.
        entries = [{"names": [], "role": "constant", "stop_gradient": True}]
        tensors, names = [_C.zeros([1], "float32")], ["unused"]
    ports = {f"fetch_name_{i}" for i in range(len(graph["body"]["outputs"]))}
    e, names = Emitter(), _distinct(names, ports | {entry["name"] for entry in graph["inputs"]})
    with _refusing_failures(), no_grad(), e.program.region() as region:
        stored = _weights(e, entries, tensors, names)
        inputs = [_input(e, *pair) for pair in zip(graph["inputs"], examples(), strict=True)]
        for column, output in enumerate(Writer(e, stored).block(graph["body"], inputs)):
            _fetch(e, column, output)
    header = {"magic": "pir", "trainable": True, "version": _VERSION}
    text = _dumps({"base_code": header, "program": {"regions": [region]}}).removesuffix("}")
    order = sorted(range(len(names)), key=lambda i: names[i].encode())
    own = {
        "crc32": zlib.crc32(text.encode()),
        "positions": sorted(range(own_count), key=order.__getitem__),
        "program": own_text,
    }
    _C.save_for_paddle(prefix, f'{text},"oarlock":{_dumps(own)}}}', [tensors[i] for i in order])
