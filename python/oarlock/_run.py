"""``python -m oarlock run``."""

from __future__ import annotations

import os
import runpy
import sys

from oarlock._as_paddle import install_as_paddle

USAGE = "usage: python -m oarlock run SCRIPT [ARGS]\n       python -m oarlock run -m MODULE [ARGS]"


def run(arguments: list[str]) -> None:
    """Does what ``python`` does with these arguments, with Oarlock as ``paddle``."""
    if arguments[:1] in (["-h"], ["--help"]):
        return print(USAGE)
    is_module = arguments[:1] == ["-m"]
    sys.argv = arguments[is_module:]
    if not sys.argv or sys.argv[0].startswith("-"):
        sys.exit(USAGE)
    target = sys.argv[0]
    install_as_paddle()
    if is_module:
        runpy.run_module(target, run_name="__main__", alter_sys=True)
        return
    if not os.path.exists(target):
        sys.exit(f"error: there is no file {target!r}")
    if not getattr(sys.flags, "safe_path", sys.flags.isolated):
        sys.path[0] = os.path.dirname(os.path.realpath(target))
    runpy.run_path(target, run_name="__main__")
