"""Checks what Python's unpickler takes on trust: the sizes that a pickle claims, and its depth."""

from __future__ import annotations

import io
import pickletools
from typing import IO, Any

_OPCODES: dict[bytes, Any] = {op.code.encode("latin1"): op for op in pickletools.opcodes}
# For arguments that start with their length: the bytes of that.
_LENGTH_BYTES = {
    pickletools.TAKEN_FROM_ARGUMENT1: 1,
    pickletools.TAKEN_FROM_ARGUMENT4: 4,
    pickletools.TAKEN_FROM_ARGUMENT4U: 4,
    pickletools.TAKEN_FROM_ARGUMENT8U: 8,
}
_DEEPEST = 20_000  # Hashing a tuple takes some 64 bytes of the C stack for each level.
_PUTS = frozenset({"PUT", "BINPUT", "LONG_BINPUT", "MEMOIZE"})
_GETS = frozenset({"GET", "BINGET", "LONG_BINGET"})
_FILLS = frozenset({"APPEND", "APPENDS", "SETITEM", "SETITEMS", "ADDITEMS", "BUILD"})


class _Depths:
    """The unpickler's stack and memo, with each object's depth in place of the object.

    Hashing a deep tuple overflows the C stack, so this must be known before one is built.
    """

    def __init__(self) -> None:
        self.stack: list[int] = []
        self.marks: list[int] = []
        self.memo: dict[int, int] = {}

    def step(self, op: Any) -> None:
        stack, taken = self.stack, op.stack_before
        if op.name == "MARK":
            self.marks.append(len(stack))
        elif op.name == "DUP":
            stack.append(stack[-1])
        elif not taken:
            stack += [0] * len(op.stack_after)
        elif op.name == "POP" and self.marks[-1:] == [len(stack)]:
            self.marks.pop()
        else:
            fills = op.name in _FILLS
            is_marked = pickletools.markobject in taken
            first = self.marks.pop() if is_marked else len(stack) - len(taken) + fills
            depth = 1 + max(stack[first:], default=0)
            del stack[first:]
            if fills:
                depth = max(depth, stack.pop())
            if depth > _DEEPEST:
                raise RecursionError
            stack += [depth] * len(op.stack_after)


def _check_claim(size: int, available: int) -> None:
    if size > available:
        raise ValueError(f"it claims {size} more bytes where only {available} are left")


def _walk(stream: IO[bytes], end: int) -> None:
    depths = _Depths()
    while (op := _OPCODES[stream.read(1)]).name != "STOP":
        size = op.arg.n if op.arg else 0
        if size in _LENGTH_BYTES:
            length = int.from_bytes(stream.read(_LENGTH_BYTES[size]), "little")
            _check_claim(length, end - stream.tell())
            stream.seek(length, io.SEEK_CUR)
        elif size >= 0:
            number = int.from_bytes(stream.read(size), "little")
        else:
            line = stream.readline()
            if op.name in ("GLOBAL", "INST"):
                stream.readline()
            number = int(line) if op.name in ("GET", "PUT") else 0
        if op.name in _PUTS:
            if number > end:  # The memo is an array, which would grow to this length.
                raise ValueError(f"it claims {number} objects in {end} bytes")
            depths.memo[number if op.arg else len(depths.memo)] = depths.stack[-1]
        elif op.name in _GETS:
            depths.stack.append(depths.memo[number])
        elif op.name == "FRAME":
            _check_claim(number, end - stream.tell())
        else:
            depths.step(op)


def check_pickle(stream: IO[bytes]) -> None:
    """Reads the opcodes from here on, skipping their data, and then returns here."""
    start = stream.tell()
    end = stream.seek(0, io.SEEK_END)
    stream.seek(start)
    try:
        _walk(stream, end)
    except LookupError:
        pass  # The unpickler stops at the same damage, and describes it.
    finally:
        stream.seek(start)
