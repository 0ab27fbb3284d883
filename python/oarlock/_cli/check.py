"""``python -m oarlock check``: the Paddle names in a project that Oarlock lacks."""

from __future__ import annotations

import ast
import functools
import importlib
import inspect
import os
import sys
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

from oarlock._compat import is_placeholder

_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)


def _member(owner: object, name: str) -> object:
    try:
        return getattr(owner, name)
    except AttributeError:
        if not inspect.ismodule(owner):
            raise
    return importlib.import_module(f"{owner.__name__}.{name}")


@functools.cache
def _lack(path: str) -> str | None:
    """What Oarlock lacks of a dotted name that starts with "paddle", in words."""
    parts = path.split(".")
    value: object = sys.modules["oarlock"]
    for count, name in enumerate(parts[1:], 2):
        # A function may hide the module of the same name, which imports still reach.
        hidden = sys.modules.get(".".join(["oarlock", *parts[1 : count - 1]]))
        if hidden is not None and not hasattr(value, name):
            value = hidden
        if not (inspect.ismodule(value) or inspect.isclass(value)):
            return None
        try:
            value = _member(value, name)
        except (AttributeError, ModuleNotFoundError):
            return f"{'.'.join(parts[:count])} is absent"
        if inspect.isclass(value) and is_placeholder(value):
            return f"{'.'.join(parts[:count])} is not implemented"
    return None


def _own_nodes(scope: ast.AST) -> Iterator[ast.AST]:
    """Without the insides of the functions in it."""
    pending = list(ast.iter_child_nodes(scope))
    while pending:
        node = pending.pop()
        yield node
        if not isinstance(node, _SCOPES):
            pending += ast.iter_child_nodes(node)


def _imports(node: ast.AST) -> Iterator[tuple[str, str, str]]:
    """For each name: the variable that it binds, what that stands for, and what must exist."""
    if isinstance(node, ast.Import):
        for alias in node.names:
            top = alias.name.partition(".")[0]
            yield alias.asname or top, alias.name if alias.asname else top, alias.name
    elif isinstance(node, ast.ImportFrom):
        for alias in node.names:
            path = f"{'.' * node.level}{node.module}.{alias.name}".removesuffix(".*")
            yield alias.asname or alias.name, path, path


def _uses(scope: ast.AST, outer: dict[str, str]) -> Iterator[tuple[int, str]]:
    """The line and the dotted path of everything that the scope takes from a module."""
    nodes = list(_own_nodes(scope))
    variables = {node.arg for node in nodes if isinstance(node, ast.arg)}
    variables |= {x.id for x in nodes if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Store)}
    meanings = {name: path for name, path in outer.items() if name not in variables}
    for node in nodes:
        for name, meaning, needed in _imports(node):
            # After `try: import paddle`, another import may bind the same name as a fallback.
            if name not in meanings or meaning.partition(".")[0] == "paddle":
                meanings[name] = meaning
            yield getattr(node, "lineno", 0), needed
    for node in nodes:
        if isinstance(node, _SCOPES):
            yield from _uses(node, meanings)
        elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Load):
            names: list[str] = []
            base: ast.expr = node
            while isinstance(base, ast.Attribute):
                names.insert(0, base.attr)
                base = base.value
            if isinstance(base, ast.Name) and base.id in meanings:
                yield node.lineno, ".".join([meanings[base.id], *names])


def _python_files(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
    for folder, folders, files in os.walk(path):
        # Hidden folders and virtual environments are not the project's own.
        kept = (x for x in folders if x[0] != "." and not Path(folder, x, "pyvenv.cfg").exists())
        folders[:] = sorted(kept)
        yield from (Path(folder, name) for name in sorted(files) if name.endswith(".py"))


def _lacks_in(file: Path) -> list[tuple[int, str]]:
    if file.suffix == ".ipynb":
        raise ValueError("it is a notebook; export it as a Python script")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Such as the project's invalid escape sequences.
        tree = ast.parse(file.read_bytes())
    uses = ((line, path) for line, path in _uses(tree, {}) if path.startswith("paddle."))
    return sorted({(line, lack) for line, path in uses if (lack := _lack(path))})


def check(paths: Sequence[Path]) -> int:
    """Runs none of the project's code. The status is 1 if names lack, and 2 for unread files."""
    lacks: set[str] = set()
    read = unread = 0
    for file in (file for path in paths for file in _python_files(path)):
        try:
            found = _lacks_in(file)
        except (OSError, SyntaxError, ValueError, RecursionError) as error:
            print(f"error: {file} cannot be checked: {error}", file=sys.stderr)
            unread += 1
            continue
        read += 1
        for line, lack in found:
            print(f"{file}:{line}: {lack}")
            lacks.add(lack)
    print(f"Files checked: {read}. Names that Oarlock lacks: {len(lacks)}.")
    return 2 if unread else 1 if lacks else 0
