"""The command line: `python -m oarlock run`, `check`, `inspect`, `info` and `demo`."""

import argparse
import sys
from pathlib import Path

from oarlock import _C
from oarlock._cli.run import run
from oarlock.device import set_device


def _print_info() -> None:
    print(f"version: {_C.__version__}")
    print(f"instruction set: {_C.instruction_set()}")
    print(f"threads: {_C.get_num_threads()}")
    print(f"backends: {', '.join(_C.backends())}")


def _print_devices() -> None:
    for plugin in _C.plugins():
        found = plugin.error or f"{plugin.device_count} found"
        print(f"{plugin.type or plugin.path}: {found}")


def _main() -> None:
    from oarlock._cli import check, demo, inspect

    parser = argparse.ArgumentParser(prog="python -m oarlock")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("run", help="run a Paddle script, an installed command or -m and a module")
    command = commands.add_parser("check", help="list a project's Paddle names that Oarlock lacks")
    command.add_argument("paths", type=Path, nargs="+", metavar="PATH", help="a file or a folder")
    command = commands.add_parser("inspect", help="show a model's inputs, outputs and ops")
    command.add_argument("model", metavar="MODEL", help="a program's file or prefix, or its folder")
    commands.add_parser("info", help="show the version, instruction set, threads and backends")
    commands.add_parser("devices", help="show each plug-in's devices, or why it has none")
    command = commands.add_parser("demo", help="train a small CNN on Fashion-MNIST")
    command.add_argument(
        "--data",
        type=Path,
        default=demo.DEFAULT_DATA,
        metavar="DIR",
        help="the folder with the four IDX files, zipped or not (default: %(default)s)",
    )
    command.add_argument("--device", default="cpu", help="such as gpu:0 (default: %(default)s)")
    options = parser.parse_args()
    if options.command == "check":
        sys.exit(check.check(options.paths))
    if options.command == "inspect":
        sys.exit(inspect.inspect(options.model))
    if options.command != "demo":
        (_print_info if options.command == "info" else _print_devices)()
        return
    try:
        set_device(options.device)
    except ValueError as error:
        sys.exit(f"error: {error}")
    try:
        demo.run(options.data)
    except demo.DataError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    # All that follows is the program's own, so argparse must not see it.
    if sys.argv[1:2] == ["run"]:
        run(sys.argv[2:])
    else:
        _main()
