"""``python -m oarlock run``."""

from __future__ import annotations

import builtins
import os
import pkgutil
import runpy
import sys
from importlib.machinery import SourceFileLoader, SourcelessFileLoader
from types import ModuleType

from oarlock._as_paddle import install_as_paddle

USAGE = """\
usage: python -m oarlock run SCRIPT [ARGS]
       python -m oarlock run COMMAND [ARGS]
       python -m oarlock run -m MODULE [ARGS]"""


def _script_of(command: str) -> str:
    """The file that pip wrote for a command of this environment."""
    from importlib import metadata

    for entry in metadata.entry_points(group="console_scripts", name=command):
        for file in (entry.dist and entry.dist.files) or ():
            if file.name == command and os.path.isfile(path := str(file.locate())):
                return os.path.normpath(path)
    sys.exit(f"error: there is no file {command!r}, and no such command in {sys.prefix}")


def _run_as_main(target: str, is_module: bool) -> None:
    # runpy's public functions take __main__ back when its last line has run, but threads and exit
    # handlers still look for it then, as pickle does for the program's classes.
    run_module = runpy._run_module_as_main  # type: ignore[attr-defined]
    main = sys.modules["__main__"] = ModuleType("__main__")
    vars(main).update(__builtins__=builtins, __annotations__={})
    if is_module:
        run_module(target)
        return
    path = os.path.join(os.getcwd(), target)
    safe_path = getattr(sys.flags, "safe_path", sys.flags.isolated)
    first = slice(0 if safe_path else 1)  # Where `python -m` put the working directory.
    if pkgutil.get_importer(path) is not None:  # A folder or a zip with a __main__.py.
        sys.path[first] = [path]
        run_module("__main__", alter_argv=False)
        return
    if not safe_path:
        sys.path[first] = [os.path.dirname(os.path.realpath(path))]
    source = SourceFileLoader("__main__", path)
    vars(main).update(__file__=path, __loader__=source, __cached__=None)
    if path.endswith(".pyc"):
        SourcelessFileLoader("__main__", path).exec_module(main)
    else:
        exec(compile(source.get_data(path), path, "exec", dont_inherit=True), vars(main))


def run(arguments: list[str]) -> None:
    """Does what ``python`` does with these arguments, with Oarlock as ``paddle``."""
    if arguments[:1] in (["-h"], ["--help"]):
        return print(USAGE)
    is_module = arguments[:1] == ["-m"]
    sys.argv = arguments[is_module:]
    if not sys.argv or sys.argv[0].startswith("-"):
        sys.exit(USAGE)
    target = sys.argv[0]
    # A project's checkout often has a package that is named like its command.
    if not (is_module or any(map(os.path.isfile, (target, os.path.join(target, "__main__.py"))))):
        target = sys.argv[0] = _script_of(target)
    install_as_paddle()
    try:
        _run_as_main(target, is_module)
    except Exception as error:
        frames = error.__traceback__
        while frames is not None and frames.tb_frame.f_globals is globals():
            frames = frames.tb_next
        failure = error.with_traceback(frames)
    else:
        return
    sys.excepthook(type(failure), failure, frames)
    sys.exit(1)
