"""Paddle's "AOA" statements, which turn the tensors of one checkpoint into those of another.

    a^T -> b                     Renames, and reverses the axes. Also `permute="[1,0]"` and `dtype`.
    a, b -> c, axis=0            Joins. With the sides exchanged it splits evenly.
    gate, up -> c, fused_ffn     The same, by default along axis 1.
    q, k, v -> c, fused_qkv, num_heads=8, num_key_value_groups=2     The same, group by group.
    a -> _   and   _ -> a        Drops a tensor, and declares one that has no source.

A statement with `$LAYER_ID` or `$EXPERT_ID` is repeated for each number that makes its first
operand the name of an original tensor. A name with `*` lists all such tensors in order.
"""

from __future__ import annotations

import ast
import functools
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from oarlock import _C
from oarlock._C import Tensor

# Values are computed when they are asked for, so that a whole second model never exists.
_Lazy: TypeAlias = Callable[[], Tensor]

_NUMBER = re.compile(r"\$(LAYER_ID|EXPERT_ID)\b")
_COMMA = re.compile(r",(?![^\[]*\])")
_FUSIONS = ("fused_ffn", "fused_qkv")
_OPTIONS = {
    "axis",
    "permute",
    "dtype",
    "src_dtype",
    "dst_dtype",
    "num_heads",
    "num_key_value_groups",
}


@dataclass
class _Statement:
    sources: list[str]
    targets: list[str]
    options: dict[str, Any]

    def apply(self, operands: list[Tensor]) -> list[Tensor]:
        options, count = self.options, len(self.targets)
        if "permute" in options:
            order = ast.literal_eval(str(options["permute"]))
            operands = [x.transpose(order) if order else _reversed(x) for x in operands]
        axis = options.get("axis", 1)
        if "fused_qkv" in options:
            operands = self._by_groups(operands, axis)
        elif len(operands) > 1:
            operands = [_C.concat(operands, axis)]
        elif count > 1:
            operands = _C.split(operands[0], count, axis)
        dtype = options.get("dst_dtype", options.get("dtype"))
        return [x.astype(dtype or x.dtype) for x in operands]

    def _by_groups(self, operands: list[Tensor], axis: int) -> list[Tensor]:
        heads, groups = self.options["num_heads"], self.options["num_key_value_groups"]
        if len(operands) == 3:
            pieces = zip(*(_C.split(x, groups, axis) for x in operands), strict=True)
            return [_C.concat([piece for group in pieces for piece in group], axis)]
        width = operands[0].shape[axis] // (heads + 2 * groups)
        parts = _C.split(operands[0], [heads // groups * width, width, width] * groups, axis)
        return [_C.concat(parts[kind::3], axis) for kind in range(3)]


def _reversed(x: Tensor) -> Tensor:
    return x.transpose(list(range(x.ndim))[::-1])


def _parse(text: str) -> _Statement:
    left, _, right = text.partition("->")
    statement = _Statement([name.strip() for name in left.split(",")], [], {})
    for item in filter(None, map(str.strip, _COMMA.split(right))):
        name, equals, value = map(str.strip, item.partition("="))
        if name in _FUSIONS or (equals and name in _OPTIONS):
            statement.options[name] = ast.literal_eval(value or "True")
        elif equals or "$" in name or name.startswith("fused_qkv_"):
            raise NotImplementedError(f"aoa_config: {item!r} is not supported, in {text!r}")
        else:
            statement.targets.append(name)
    counts = sorted([len(statement.sources), len(statement.targets)])
    has_axis = any(name in statement.options for name in ("axis", *_FUSIONS))
    wanted = 3 if "fused_qkv" in statement.options else counts[1] if has_axis else 1
    if counts != [1, wanted] or any(name.endswith("^T") for name in statement.targets):
        raise ValueError(f"aoa_config: cannot make sense of {text!r}")
    return statement


def _matches(pattern: str, names: Iterable[str]) -> list[re.Match[str]]:
    found = filter(None, map(re.compile(pattern).fullmatch, names))
    return sorted(found, key=lambda match: [int(number) for number in match.groups()])


def _expanded(text: str, names: list[str]) -> Iterator[str]:
    operands = [name.strip().removesuffix("^T") for name in text.partition("->")[0].split(",")]
    if numbered := [name for name in operands if _NUMBER.search(name)]:
        pieces = _NUMBER.split(numbered[0])
        pattern = r"(\d+)".join(re.escape(piece).replace(r"\*", r"\d+") for piece in pieces[::2])
        for numbers in dict.fromkeys(match.groups() for match in _matches(pattern, names)):
            filled = text
            for variable, number in zip(pieces[1::2], numbers, strict=True):
                filled = re.sub(rf"\${variable}\b", number, filled)
            yield from _expanded(filled, names)
        return
    for name in operands:
        if "*" in name:
            pattern = re.escape(name).replace(r"\*", r"(\d+)")
            suffix = "^T" if f"{name}^T" in text else ""
            listed = ", ".join(match[0] + suffix for match in _matches(pattern, names))
            text = text.replace(name + suffix, listed or name, 1)
    yield text


def _result(statement: _Statement, sources: list[_Lazy], position: int) -> Tensor:
    pairs = zip(statement.sources, sources, strict=True)
    operands = [_reversed(read()) if name.endswith("^T") else read() for name, read in pairs]
    return statement.apply(operands)[position]


class Renaming:
    """What the statements of an ``aoa_config`` make of ``tensors``."""

    def __init__(self, tensors: Mapping[str, Tensor], config: Mapping[str, Any] | None) -> None:
        # None stands for a name that is declared, and has no source.
        self.values: dict[str, _Lazy | None] = {name: x.detach for name, x in tensors.items()}
        self._used: set[str] = set()
        if config and config.get("aoa_config_reverse"):
            raise NotImplementedError("aoa_config: aoa_config_reverse is not supported")
        for text in (config or {}).get("aoa_statements", ()):
            for each in _expanded(text, list(tensors)):
                self._run(_parse(each))

    def _run(self, statement: _Statement) -> None:
        names = [name.removesuffix("^T") for name in statement.sources]
        if unknown := [name for name in names if name != "_" and name not in self.values]:
            raise ValueError(f"aoa_config: there is no tensor {unknown[0]!r}")
        sources = list(filter(None, map(self.values.get, names)))
        self._used.update(names)
        self._used.difference_update(statement.targets)
        for position, name in enumerate(statement.targets):
            if name != "_":
                compute = functools.partial(_result, statement, sources, position)
                self.values[name] = compute if len(sources) == len(names) else None

    def results(self) -> Iterator[tuple[str, Tensor]]:
        """The tensors that no statement went on to use, by sorted names."""
        for name in sorted(self.values.keys() - self._used):
            if compute := self.values[name]:
                yield name, compute().contiguous()
