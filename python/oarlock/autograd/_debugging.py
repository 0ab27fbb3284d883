"""Guards that narrow the debugging tools to a part of a program. Each acts on its own thread."""

from __future__ import annotations

import contextlib
import fnmatch
import os
from collections.abc import Iterator

from oarlock import _C
from oarlock._arguments import quote

# Each module, with the names of Paddle's source files that log the same.
_MODULES = {
    "ops": ("dygraph_functions", "eager_op_function"),
    "kernels": ("api", "kernel_factory"),
    "backward": ("nodes",),
}


def dump_directory(path: object) -> bytes:
    """Creates the directory for a dump, so that a bad path raises Python's own errors."""
    if not isinstance(path, (str, bytes, os.PathLike)):
        raise AssertionError(f"a dump's directory must be a path, not {type(path).__name__}")
    try:
        os.makedirs(path, exist_ok=True)
    except FileExistsError:
        raise NotADirectoryError(f"a dump needs a directory, and {path!r} is none") from None
    return os.fsencode(path)


@contextlib.contextmanager
def capture_backward_subgraph_guard(
    dump_dir_path: str | os.PathLike[str], need_dump_grad_tensors: bool = False
) -> Iterator[None]:
    """Wraps forward code. A later pass dumps only the nodes made inside, and their neighbours.

    ``need_dump_grad_tensors`` adds a file with the gradients on their edges.
    """
    if not isinstance(need_dump_grad_tensors, bool):
        raise TypeError(
            f"need_dump_grad_tensors must be a bool, not {quote(need_dump_grad_tensors)}"
        )
    directory = dump_directory(dump_dir_path)
    with contextlib.closing(_C.capture_backward_subgraph(directory, need_dump_grad_tensors)):
        yield


def _levels_by_module(module_levels: object) -> dict[str, int]:
    if isinstance(module_levels, int):
        module_levels = {"*": module_levels}
    if not isinstance(module_levels, dict):
        raise TypeError(f"vlog_guard takes an int or a dict, not {type(module_levels).__name__}")
    levels: dict[str, int] = {}
    for pattern, level in module_levels.items():
        if not (isinstance(pattern, str) and isinstance(level, int)):
            raise TypeError(f"vlog_guard maps names to ints, not {pattern!r} to {level!r}")
        found = [name for name, more in _MODULES.items() if fnmatch.filter([name, *more], pattern)]
        levels |= dict.fromkeys(found or [pattern], int(level))
    return levels


@contextlib.contextmanager
def vlog_guard(module_levels: int | dict[str, int]) -> Iterator[None]:
    """Sets the log level inside: of all modules, or of "ops", "kernels" and "backward" apart.

    Level 1 logs each pass; 3 each op, kernel choice and node; 4 also the range of their values.
    """
    with contextlib.closing(_C.vlog_guard(_levels_by_module(module_levels))):
        yield


@contextlib.contextmanager
def backward_vlog_guard(level: int) -> Iterator[None]:
    """Wraps forward code. The log level holds while the nodes made inside run."""
    if not isinstance(level, int):
        raise AssertionError(f"backward_vlog_guard takes an int, not {type(level).__name__}")
    with contextlib.closing(_C.backward_vlog_guard(int(level))):
        yield
