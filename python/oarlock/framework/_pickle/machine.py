"""An interpreter for pickle's opcodes, which leaves long strings in the file and bounds its work.

Python's own unpickler holds each string until the end, takes sizes on trust, and hashes whatever
it is given: a tuple of 60 shared pairs has 2^60 leaves.
"""

from __future__ import annotations

import argparse
import codecs
import io
import pickle
import pickletools
import sys
import types
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterable
from typing import IO, Any

_OPCODES: dict[bytes, Any] = {op.code.encode("latin1"): op for op in pickletools.opcodes}
_CONSTANTS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}
_EMPTY = {"EMPTY_LIST": list, "EMPTY_DICT": dict, "EMPTY_SET": set}
# For each kind of string: the bytes of its length, its type, and its encoding.
_STRINGS: dict[str, tuple[int, type, str]] = {
    "SHORT_BINBYTES": (1, bytes, "latin1"),
    "BINBYTES": (4, bytes, "latin1"),
    "BINBYTES8": (8, bytes, "latin1"),
    "BYTEARRAY8": (8, bytearray, "latin1"),
    "SHORT_BINSTRING": (1, str, "latin1"),
    "BINSTRING": (4, str, "latin1"),
    "SHORT_BINUNICODE": (1, str, "utf-8"),
    "BINUNICODE": (4, str, "utf-8"),
    "BINUNICODE8": (8, str, "utf-8"),
}
NAMESPACES = (argparse.Namespace, types.SimpleNamespace)
_SHORT = 256  # Shorter strings are read at once.
_DEEPEST = 20_000
# The work that an item of a container counts as, where a byte of a string counts as 1.
_COPY_COST, _HASH_COST = 64, 16


class Budget:
    """Keeps work in proportion to a file's size, however often the file refers to one object."""

    def __init__(self, file_bytes: int, allowance: int) -> None:
        self._left = 64 * file_bytes + allowance

    def spend(self, amount: int) -> None:
        self._left -= amount
        if self._left < 0:
            raise ValueError("it repeats its objects past the limit for a file of its size")


class Placeholder:
    """Stands for an object that is not complete yet, or not read yet."""

    __slots__ = ()

    def value(self) -> Any:
        raise NotImplementedError

    def __setstate__(self, state: Any) -> None:
        """Takes the operand of the opcode BUILD."""


class Span(Placeholder):
    """A string or bytes, still in the file."""

    __slots__ = ("_value", "encoding", "kind", "size", "start", "stream")

    def __init__(self, stream: IO[bytes], start: int, size: int, kind: type, encoding: str) -> None:
        self.stream, self.start, self.size = stream, start, size
        self.kind, self.encoding = kind, encoding
        self._value = None

    def __len__(self) -> int:
        return self.size

    def value(self) -> Any:
        if self._value is None:
            resume = self.stream.tell()
            self.stream.seek(self.start)
            self._value = _decoded(self.stream.read(self.size), self.kind, self.encoding)
            self.stream.seek(resume)
        return self._value

    def read_into(self, buffers: Iterable[Any]) -> None:
        """Fills the byte arrays in turn with all of the bytes, or the characters in Latin-1."""
        stream: Any = self.stream
        resume, left = stream.tell(), self.size
        stream.seek(self.start)
        decoder = codecs.getincrementaldecoder(self.encoding)()
        for buffer in buffers:
            rest = memoryview(buffer)
            while rest:
                if self.encoding == "latin1":
                    taken = filled = stream.readinto(rest[:left])
                else:
                    raw = stream.read(min(len(rest), left))
                    data = decoder.decode(raw).encode("latin1")
                    taken, filled = len(raw), len(data)
                    rest[:filled] = data
                if not taken:
                    raise ValueError("an array has less data than its shape needs")
                left, rest = left - taken, rest[filled:]
        if left:
            raise ValueError("an array has more data than its shape needs")
        stream.seek(resume)


def _decoded(raw: bytes, kind: type, encoding: str) -> Any:
    if kind is str:
        return raw.decode(encoding, "surrogatepass")
    return kind(raw if encoding == "latin1" else raw.decode(encoding).encode("latin1"))


def resolved(node: Any) -> Any:
    return node.value() if isinstance(node, Placeholder) else node


class Machine:
    """Runs the pickle that starts at the stream's position. A subclass gives names a meaning."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        start = stream.tell()
        self._end = stream.seek(0, io.SEEK_END)
        self.size = self._end - stream.seek(start)
        self._work = Budget(self.size, 1 << 23)
        self._stack: list[Any] = []
        self._outer_stacks: list[list[Any]] = []
        self._memo: dict[int, Any] = {}
        self._depths: dict[int, int] = {}  # How deep each nested tuple is, by id.
        self._nestings = 0  # Counts deques and defaultdicts, which Python frees recursively.
        self._hashes: Counter[tuple[int, int]] = Counter()  # By the container's id and the hash.
        self._counted: dict[int, Any] = {}  # Keeps those ids from being reused.

    def find_class(self, module: str, name: str) -> Any:
        raise NotImplementedError

    def call(self, function: Any, arguments: tuple[Any, ...]) -> Any:
        raise NotImplementedError

    def load(self) -> Any:
        """The object, which may hold placeholders."""
        while (code := self._stream.read(1)) != pickle.STOP:
            if (op := _OPCODES.get(code)) is None:
                raise ValueError(f"{code!r} is no opcode" if code else "it ends too early")
            self._step(op)
        return self._stack.pop()

    def _step(self, op: Any) -> None:
        stream, stack, name = self._stream, self._stack, op.name
        match name:
            case "MEMOIZE" | "BINPUT" | "LONG_BINPUT" | "PUT":
                number = op.arg.reader(stream) if op.arg else len(self._memo)
                if not 0 <= number <= self._end:
                    raise ValueError(f"it claims {number} objects in {self._end} bytes")
                self._memo[number] = stack[-1]
            case "BININT1" | "BINFLOAT" | "BININT2" | "BININT" | "LONG1":
                stack.append(op.arg.reader(stream))
            case "BINGET" | "LONG_BINGET" | "GET":
                stack.append(self._memo[op.arg.reader(stream)])
            case _ if name in _STRINGS:
                stack.append(self._string(*_STRINGS[name]))
            case _ if name in _CONSTANTS:
                stack.append(_CONSTANTS[name])
            case _ if name in _EMPTY:
                stack.append(_EMPTY[name]())
            case "MARK":
                self._outer_stacks.append(stack)
                self._stack = []
            case "TUPLE1" | "TUPLE2" | "TUPLE3" | "TUPLE":
                items = self._operands(op, 0)
                self._stack.append(self._tuple(items))
            case "LIST" | "DICT" | "FROZENSET":
                items = self._operands(op, 0)
                made = self._filled({"LIST": [], "DICT": {}, "FROZENSET": set()}[name], items)
                self._stack.append(frozenset(made) if name == "FROZENSET" else made)
            case "APPEND" | "APPENDS" | "SETITEM" | "SETITEMS" | "ADDITEMS":
                items = self._operands(op, 1)
                self._filled(self._stack[-1], items)
            case "REDUCE" | "NEWOBJ":
                stack.append(self._reduce(*self._operands(op, 0)))
            case "BUILD":
                state = stack.pop()
                if isinstance(stack[-1], Placeholder):
                    stack[-1].__setstate__(state)
                elif type(stack[-1]) in NAMESPACES:  # Other objects get no attributes.
                    self._set_attributes(stack[-1], state)
            case "GLOBAL" | "STACK_GLOBAL":
                names = op.arg.reader(stream).split(" ", 1) if op.arg else self._operands(op, 0)
                if not all(type(part) is str for part in names):
                    raise ValueError("a class has no name")
                stack.append(self.find_class(*names))
            case "INT" | "LONG" | "FLOAT" | "STRING" | "UNICODE":  # Literals, as a line of text.
                line = op.code.encode("latin1") + stream.readline().removesuffix(b"\n")
                stack.append(pickle.loads(line + b"\n.", encoding="latin1"))
            case "LONG4":
                stack.append(int.from_bytes(stream.read(self._length(4)), "little", signed=True))
            case "POP" if stack:
                stack.pop()
            case "POP" | "POP_MARK":
                self._stack = self._outer_stacks.pop()
            case "DUP":
                stack.append(stack[-1])
            case "FRAME":
                self._length(8)
            case "PROTO":
                if (protocol := op.arg.reader(stream)) > 5:
                    raise ValueError(f"there is no protocol {protocol}")
            case _:
                raise ValueError(f"the opcode {name} is not allowed")

    def _operands(self, op: Any, kept: int) -> list[Any]:
        """Pops what the opcode takes, but for the first ``kept`` objects."""
        if pickletools.markobject in op.stack_before:
            items, self._stack = self._stack, self._outer_stacks.pop()
            return items
        return [self._stack.pop() for _ in op.stack_before[kept:]][::-1]

    def _length(self, width: int) -> int:
        length = int.from_bytes(self._stream.read(width), "little")
        if length >= _SHORT and length > (left := self._end - self._stream.tell()):
            raise ValueError(f"it claims {length} more bytes where only {left} are left")
        return length

    def _string(self, width: int, kind: type, encoding: str) -> Any:
        if (size := self._length(width)) < _SHORT:
            return _decoded(self._stream.read(size), kind, encoding)
        return Span(self._stream, self._stream.seek(size, io.SEEK_CUR) - size, size, kind, encoding)

    def _tuple(self, items: list[Any]) -> tuple[Any, ...]:
        made = tuple(items)
        self._depths.pop(id(made), None)
        if inner := [self._depths.get(id(item), 1) for item in items if type(item) is tuple]:
            self._depths[id(made)] = depth = max(inner) + 1
            if depth > _DEEPEST:
                raise RecursionError
        return made

    def _set_attributes(self, namespace: Any, state: Any) -> None:
        if type(state) is not dict or not all(type(key) is str for key in state):
            raise ValueError("a namespace's attributes have no names")
        self._work.spend(len(state) * _COPY_COST)
        self._filled(vars(namespace), [part for pair in state.items() for part in pair])

    def _filled(self, container: Any, items: list[Any]) -> Any:
        if type(container) in (deque, defaultdict):
            self._nestings += any(type(item) in (deque, defaultdict) for item in items)
            if self._nestings > _DEEPEST:
                raise RecursionError
        if type(container) in (list, deque):
            container += items
        elif type(container) is set:
            for item in items:
                container.add(self._key(container, item))
        elif isinstance(container, dict):
            for key, value in zip(items[::2], items[1::2], strict=True):
                container[self._key(container, key)] = value
        else:
            raise ValueError(f"it adds items to a {type(container).__name__}")
        return container

    def _key(self, container: Any, key: Any) -> Any:
        """Charges for hashing ``key``, and for comparing it with the others of the same hash."""
        if (type(key) is str and len(key) < _SHORT) or (type(key) is int and abs(key) < 1 << 60):
            return key
        sizes: list[int] = []
        key = self._walked(key, sizes.append)
        self._counted[id(container)] = container
        slot = id(container), hash(key)
        self._work.spend(self._hashes[slot] * sum(sizes))
        self._hashes[slot] += 1
        return key

    def _walked(self, key: Any, note: Callable[[int], None]) -> Any:
        key = resolved(key)
        note(cost := _HASH_COST + sys.getsizeof(key) // 8)
        self._work.spend(cost)
        if type(key) in (tuple, frozenset):
            items = [self._walked(item, note) for item in key]
            return tuple(items) if type(key) is tuple else key
        return key

    def _reduce(self, function: Any, arguments: Any) -> Any:
        if type(arguments) is not tuple:
            raise ValueError("a call's arguments are no tuple")
        for argument in (arguments, *arguments):
            if isinstance(argument, str | bytes | bytearray | Span):
                self._work.spend(len(argument))
            elif isinstance(argument, list | tuple | dict | set | frozenset):
                self._work.spend(len(argument) * (1 if argument is arguments else _COPY_COST))
        return self.call(function, arguments)

    def collection(self, kind: type, items: Any = ()) -> Any:
        """``kind(items)``, for a type that hashes its items."""
        if not isinstance(items, list | tuple | dict):
            raise ValueError(f"a {kind.__name__} is made from a {type(items).__name__}")
        if kind in (Counter, OrderedDict):
            pairs = items.items() if isinstance(items, dict) else items
            return self._filled(kind(), [part for key, value in pairs for part in (key, value)])
        return kind(self._filled(set(), list(items)))
