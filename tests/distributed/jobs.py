"""Starting jobs of several ranks, which stay on shared memory and loopback."""

import contextlib
import os
import subprocess
import sys
import textwrap
import time
import uuid
from pathlib import Path

ROOT = Path(__file__).parents[2]
PRELUDE = """
import os, signal, sys, time
import numpy as np
import oarlock as paddle
import oarlock.distributed as dist
rank = dist.get_rank()
"""
LOCAL = {
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "FLAGS_collective_timeout": "60",
}
MPIEXEC = ["mpiexec", "--allow-run-as-root", "--oversubscribe"]


def launcher(ranks):
    return [sys.executable, "-m", "oarlock.distributed.launch", "--nproc_per_node", str(ranks)]


def processes_with(mark):
    found = []
    for path in Path("/proc").glob("[0-9]*/environ"):
        with contextlib.suppress(OSError):
            if mark.encode() in path.read_bytes():
                found.append(int(path.parent.name))
    return found


def run(command, cwd=None, seconds=400, **environment):
    """Also checks that the job leaves no process behind. The output includes standard error."""
    mark = uuid.uuid4().hex
    with subprocess.Popen(
        list(map(str, command)),
        env=os.environ | LOCAL | {"OARLOCK_TEST_JOB": mark} | environment,
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as job:
        try:
            output, _ = job.communicate(timeout=seconds)
        finally:
            job.terminate()
    assert wait_until(lambda: not processes_with(mark)), output
    return subprocess.CompletedProcess(command, job.returncode, output)


def wait_until(condition):
    deadline = time.monotonic() + 20
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


def script(folder, code):
    path = folder / "job.py"
    path.write_text(PRELUDE + textwrap.dedent(code))
    return path


def launch(folder, ranks, code, *arguments, **environment):
    return run([*launcher(ranks), script(folder, code), *arguments], folder, **environment)


def output_of(done):
    assert done.returncode == 0, done.stdout
    return done.stdout


def failure_of(done):
    assert done.returncode != 0, done.stdout
    return done.stdout
