"""``python -m oarlock.distributed.launch --nproc_per_node N script.py``: a front for mpiexec."""

from __future__ import annotations

import argparse
import os
import sys

from oarlock._as_paddle import install_as_paddle
from oarlock.distributed._mpiexec import job, on_all_cores

__all__ = ["launch"]


def launch() -> None:
    """Replaces this process with the job that its command line describes."""
    parser = argparse.ArgumentParser(
        prog="python -m oarlock.distributed.launch",
        description="Runs a script as several ranks on this machine, with Oarlock as `paddle`. "
        "For several machines, use mpiexec or srun themselves.",
        allow_abbrev=False,
    )
    parser.add_argument(
        "--nproc_per_node", type=int, metavar="N", help="default: one for each GPU, or 1"
    )
    parser.add_argument("--devices", "--gpus", metavar="0,1", help="the GPUs that the ranks see")
    parser.add_argument(
        "--timeout", type=int, metavar="SECONDS", help="sets FLAGS_collective_timeout"
    )
    parser.add_argument("-m", dest="is_module", action="store_true", help="the script is a module")
    parser.add_argument("script", nargs=argparse.PARSER, help="followed by its arguments")
    options = parser.parse_args()
    if not options.is_module and not os.path.exists(options.script[0]):
        parser.error(f"there is no file {options.script[0]!r}")
    if options.timeout is not None:
        if options.timeout < 0:
            parser.error(f"the timeout cannot be negative, got {options.timeout}")
        os.environ["FLAGS_collective_timeout"] = str(options.timeout)  # noqa: SIM112
    install_as_paddle()
    # Unbuffered, or a rank that is ended would lose what it has printed.
    program = [sys.executable, "-u", *(["-m"] if options.is_module else []), *options.script]
    try:
        command, environment = job(options.nproc_per_node, program, options.devices)
    except (RuntimeError, ValueError) as error:
        parser.error(str(error))
    with on_all_cores():
        os.execve(command[0], command, environment)


if __name__ == "__main__":
    launch()
