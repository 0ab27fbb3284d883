"""Errors that name the line of the user's code that prevents saving."""

from __future__ import annotations

import ast
import functools
import linecache
import os
import re
import sys
import traceback
from types import FrameType
from typing import NamedTuple

_LIBRARIES = {"oarlock", "numpy", *sys.stdlib_module_names}
_REPORTING = re.compile(
    r"p?print|pprint\.pprint|warnings\.warn|.*(?i:log).*\.(debug|info|warn|warning|error)"
)


class Line(NamedTuple):
    file: str
    number: int

    def __str__(self) -> str:
        return f"{self.file}:{self.number}"

    def short(self) -> str:
        """Without the folders, which a stored program should not reveal."""
        name = os.fsencode(os.path.basename(self.file)).decode(errors="replace")
        return f"{name}:{self.number}"


class Refusal(RuntimeError):
    """A function cannot be saved."""


def refusal(line: Line, action: str) -> Refusal:
    """``action`` completes "this line ..."."""
    text = linecache.getline(line.file, line.number).strip()
    return Refusal(f"jit.save: {line} {action}" + (f"\n    {text}" if text else ""))


def cause_of(error: Exception) -> str:
    """The message that a program stores for a graph that could not be saved, without folders."""
    text = str(error).removeprefix("jit.save: ")
    if not isinstance(error, Refusal):
        lines = [
            Line(frame.f_code.co_filename, number)
            for frame, number in traceback.walk_tb(error.__traceback__)
            if not _is_library(frame)
        ]
        text = f"{lines[-1].short()} raised {type(error).__name__}: {text}" if lines else text
    return re.sub(r"(^|\s)/.*?([^/\s]+:\d+ )", r"\1\2", text).encode(errors="replace").decode()


def _is_library(frame: FrameType) -> bool:
    return frame.f_globals.get("__name__", "").partition(".")[0] in _LIBRARIES


def _frames_up_to_user() -> list[FrameType]:
    frames = [sys._getframe(1)]
    while _is_library(frames[-1]):
        if (caller := frames[-1].f_back) is None:
            break
        frames.append(caller)
    return frames[1:]  # Without current_line or library_calls itself.


def current_line() -> Line:
    """The innermost line of the user's code."""
    frame = _frames_up_to_user()[-1]
    return Line(frame.f_code.co_filename, frame.f_lineno)


def library_calls() -> list[str]:
    """The names of the functions that this line is in the middle of calling."""
    return [frame.f_code.co_name for frame in _frames_up_to_user()[:-1]]


def is_reporting() -> bool:
    """Whether the current line only prints or logs, so that no result depends on it."""
    line = current_line()
    modules = (frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(None))
    source = "".join(linecache.getlines(line.file))
    return "logging" in modules or line.number in _reporting_lines(source)


def _only_reports(node: ast.AST) -> bool:
    if not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Call)):
        return False
    assigns = any(isinstance(part, ast.NamedExpr) for part in ast.walk(node))
    return not assigns and _REPORTING.fullmatch(ast.unparse(node.value.func)) is not None


@functools.lru_cache(maxsize=8)
def _reporting_lines(source: str) -> set[int]:
    reporting: set[int] = set()
    others: set[int] = set()
    try:
        pending: list[ast.AST] = [ast.parse(source)]
    except (SyntaxError, ValueError):
        return set()
    while pending:
        node = pending.pop()
        if _only_reports(node):
            reporting.update(range(node.lineno, node.end_lineno + 1))  # type: ignore[attr-defined]
        else:
            others.add(getattr(node, "lineno", 0))
            pending.extend(ast.iter_child_nodes(node))
    return reporting - others
