"""Saying which line of the user's code stands in the way of saving."""

from __future__ import annotations

import linecache
import os
import sys
from types import FrameType
from typing import NamedTuple

_LIBRARIES = {"oarlock", "numpy", *sys.stdlib_module_names}


class Line(NamedTuple):
    file: str
    number: int

    def __str__(self) -> str:
        return f"{self.file}:{self.number}"

    def short(self) -> str:
        """For a stored program, which should not tell of the folders it came from."""
        name = os.fsencode(os.path.basename(self.file)).decode(errors="replace")
        return f"{name}:{self.number}"


class Refusal(RuntimeError):
    """A function cannot be saved."""


def refusal(line: Line, deed: str) -> Refusal:
    """``deed`` completes "this line ..."."""
    text = linecache.getline(line.file, line.number).strip()
    return Refusal(f"jit.save: {line} {deed}" + (f"\n    {text}" if text else ""))


def _frames_up_to_user() -> list[FrameType]:
    frames = [sys._getframe(1)]
    while frames[-1].f_globals.get("__name__", "").partition(".")[0] in _LIBRARIES:
        if (caller := frames[-1].f_back) is None:
            break
        frames.append(caller)
    return frames[1:]  # The caller is one of the two below.


def current_line() -> Line:
    """The innermost line of the user's code."""
    frame = _frames_up_to_user()[-1]
    return Line(frame.f_code.co_filename, frame.f_lineno)


def library_calls() -> list[str]:
    """The names of the functions that this line is in the middle of calling."""
    return [frame.f_code.co_name for frame in _frames_up_to_user()[:-1]]
