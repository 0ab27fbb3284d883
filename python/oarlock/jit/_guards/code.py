"""What the code that a call ran may have read, judged by the names in it and by its module."""

from __future__ import annotations

import dis
import enum
import functools
import importlib.util
import re
import sys
from collections.abc import Iterable, Iterator
from types import CodeType
from typing import Any, NamedTuple


class Origin(enum.Enum):
    """How the code of a module is treated."""

    USER = enum.auto()  # All that it names is guarded.
    PURE = enum.auto()  # It depends only on the objects that it is given.
    IMPURE = enum.auto()  # A library that may depend on anything, such as clocks and files.


_PURE_MODULES = re.compile(
    r"oarlock(?!\.(io|hapi|callbacks|device\._memory|vision\.(datasets|transforms))\b)(\..*)?"
    r"|paddle|namedtuple_\w+|numpy(?!\.random\b)(\..*)?"
    r"|_?(abc|bisect|builtins|c?math|collections([._]abc)?|contextlib|copy|enum|functools|heapq"
    r"|itertools|numbers|operator|re|types|typing|weakref|weakrefset)"
)
# The exceptions among the functions and classes of those modules.
_IMPURE_NAMES = re.compile(
    r"__import__|breakpoint|globals|hash|id|input|open"
    r"|(load|save).*|.*_load|datetime64|fromfile|fromregex|genfromtxt|memmap"
    r"|[gs]et_(flags|num_threads)|fallback_counts|generate"
)
# Attributes of tensors and arrays that show more than a guard compares, or have an effect.
UNGUARDED_ATTRIBUTES = frozenset({"ctypes", "data_ptr", "inplace_version", "tofile"})

_HEAP_TYPE, _IMMUTABLE_TYPE = 1 << 9, 1 << 8  # Among a class's __flags__.
_BY_NAME = frozenset({"getattr", "hasattr", "setattr", "delattr"})
_REFLECTIVE = frozenset(
    {"__dict__", "__getattribute__", "attrgetter", "dir", "methodcaller", "vars"}
)
_FORMATS = ("format", "format_map")  # A template's fields may name attributes.
# What follows one of _BY_NAME in the bytecode if the name is a literal.
_LITERAL_NAME = re.compile(
    r"LOAD_(FAST|DEREF|GLOBAL) (LOAD_ATTR )*LOAD_CONST (CALL2|LOAD_(FAST|CONST) CALL3) "
)


@functools.cache
def origin_of(module: str) -> Origin:
    """How to treat the code of the module with this full name."""
    if _PURE_MODULES.fullmatch(module):
        return Origin.PURE
    package = module.partition(".")[0]
    is_library = package in ("oarlock", "numpy") or package in sys.stdlib_module_names
    return Origin.IMPURE if is_library else Origin.USER


def native_base(cls: Any) -> type:
    """The nearest base that is written in C."""
    while cls.__flags__ & (_HEAP_TYPE | _IMMUTABLE_TYPE) == _HEAP_TYPE:
        if getattr(vars(cls).get("__new__"), "__self__", None) is cls:
            break
        cls = cls.__base__
    return cls


def is_pure(function: Any) -> bool:
    """Whether a library's function or class depends only on what it is given."""
    module, name = getattr(function, "__module__", None), getattr(function, "__qualname__", "")
    return origin_of(str(module)) is Origin.PURE and not _IMPURE_NAMES.fullmatch(str(name))


class Names(NamedTuple):
    """What one code object names."""

    globals: frozenset[str]
    attributes: frozenset[str]  # With each string that could stand for one.
    imports: frozenset[str]  # Relative ones start with dots.
    reflects: bool  # Whether it may read attributes that it does not name.
    optional: frozenset[str]  # The attributes that it may look for with getattr or hasattr.
    compares_identity: bool  # Whether it has an `is` with anything but a literal.


def _words_in(constants: Iterable[Any]) -> Iterator[str]:
    for constant in constants:
        if isinstance(constant, tuple | frozenset):
            yield from _words_in(constant)
        elif isinstance(constant, str) and constant.isidentifier():
            yield constant
        elif isinstance(constant, str) and "{" in constant:
            yield from re.findall(r"\.(\w+)", constant)  # The fields of a format.


def _spell(instructions: list[dis.Instruction]) -> str:
    return "".join(
        f"CALL{x.arg} " if x.opname in ("CALL", "CALL_FUNCTION") else f"{x.opname} "
        for x in instructions
    )


@functools.lru_cache(maxsize=4096)
def names_in(code: CodeType) -> Names:
    """Nested functions have code of their own, and do not count."""
    words = frozenset(_words_in(code.co_consts))
    global_names, attributes, imports = set(), set(words), set()
    reflects = not _REFLECTIVE.isdisjoint(code.co_names)
    compares_identity = not {"is_", "is_not"}.isdisjoint(code.co_names)
    ignored = ("EXTENDED_ARG", "PRECALL", "PUSH_NULL")
    instructions = [x for x in dis.get_instructions(code) if x.opname not in ignored]
    for i, x in enumerate(instructions):
        if x.opname == "IMPORT_NAME":
            imports.add("." * instructions[i - 2].argval + x.argval)
        elif x.opname.endswith(("_GLOBAL", "_GLOBALS", "_NAME")):
            global_names.add(x.argval)
            if x.argval in _BY_NAME:
                reflects |= not _LITERAL_NAME.match(_spell(instructions[i + 1 : i + 12]))
        elif x.opcode in dis.hasname:
            attributes.add(x.argval)
            reflects |= x.argval in _FORMATS and instructions[i - 1].opname != "LOAD_CONST"
        elif x.opname == "IS_OP":
            compares_identity |= instructions[i - 1].opname != "LOAD_CONST"
        elif x.opname == "MATCH_CLASS":
            reflects = True
    return Names(
        frozenset(global_names),
        frozenset(attributes),
        frozenset(imports),
        reflects,
        frozenset() if _BY_NAME.isdisjoint(global_names) else words,
        compares_identity,
    )


def lines_naming(code: CodeType, name: str) -> Iterator[int]:
    """The numbers of the lines that read a global or a builtin."""
    if name in code.co_names:
        offsets = [x.offset for x in dis.get_instructions(code) if _reads_global(x, name)]
        for start, end, line in code.co_lines():
            if line is not None and any(start <= offset < end for offset in offsets):
                yield line


def _reads_global(instruction: dis.Instruction, name: str) -> bool:
    return instruction.opname == "LOAD_GLOBAL" and instruction.argval == name


def imported_modules(name: str, package: str | None) -> set[str]:
    """The modules that an import statement may bind or read from."""
    try:
        name = importlib.util.resolve_name(name, package)
    except ImportError:
        return set()
    return {name, name.partition(".")[0]}


class Coverage:
    """The code that some calls ran."""

    def __init__(self, log: Iterable[tuple[CodeType, str, Any]]) -> None:
        """``log`` is from ``_C.call_and_log``."""
        # By address: equal code may have other globals.
        self.entries = {(id(code), callee): (code, module, callee) for code, module, callee in log}

    def ran(self, code: CodeType) -> bool:
        return (id(code), None) in self.entries

    def includes(self, other: Coverage) -> bool:
        return self.entries.keys() >= other.entries.keys()

    def __or__(self, other: Coverage) -> Coverage:
        return Coverage((self.entries | other.entries).values())

    def with_nested(self, code: CodeType) -> Iterator[CodeType]:
        """``code`` if it ran, and the functions inside it that ran."""
        if self.ran(code):
            yield code
            for constant in code.co_consts:
                if isinstance(constant, CodeType):
                    yield from self.with_nested(constant)

    def of(self, *origins: Origin) -> list[tuple[CodeType, str, Any]]:
        """The entries whose modules have one of these origins."""
        return [entry for entry in self.entries.values() if origin_of(entry[1]) in origins]

    def library_names(self) -> set[str]:
        """The attributes that the libraries' code may have read."""
        names = {"forward", "_is_hooked"}  # Calling a layer reads these in C++.
        for code, _, callee in self.of(Origin.PURE, Origin.IMPURE):
            if callee is None:
                names.update(code.co_names, _words_in(code.co_consts))
        return names
