"""Running a function as several ranks."""

from __future__ import annotations

import atexit
import os
import pickle
import sys
from collections.abc import Callable, Sequence
from typing import Any


class Job:
    """Ranks that ``spawn`` has started."""

    def __init__(self, process: Any, call: Any) -> None:
        self._process = process
        self._call = call  # The ranks end once this file is closed.

    def _outlast(self) -> None:
        self._process.wait()

    def join(self, timeout: float | None = None) -> bool:
        """Whether the ranks have ended in time. If one failed, it raises RuntimeError."""
        import subprocess

        try:
            status = self._process.wait(timeout)
        except subprocess.TimeoutExpired:
            return False
        except BaseException:
            self._process.terminate()
            raise
        self._call.close()
        if status != 0:
            raise RuntimeError(f"spawn: the job failed with status {status}; its output says why")
        return True


def spawn(
    func: Callable[..., object],
    args: Sequence[Any] = (),
    nprocs: int = -1,
    join: bool = True,
    daemon: bool = False,
    **options: Any,
) -> Job:
    """Calls ``func(*args)`` in ``nprocs`` new ranks on this machine; by default, one for each GPU.

    Both are pickled, so call it under ``if __name__ == "__main__":``. The option ``gpus="0,1"``
    chooses the GPUs. With ``join=False``, this process waits for them at its exit at the latest.
    """
    import fcntl
    import multiprocessing.spawn
    import subprocess
    import tempfile

    from oarlock.distributed._mpiexec import job, on_all_cores

    devices = options.pop("gpus", None)
    if unsupported := [*options, *(["daemon"] if daemon else [])]:
        raise NotImplementedError(f"spawn: {unsupported[0]} is not supported")
    preparation = multiprocessing.spawn.get_preparation_data("rank")
    del preparation["authkey"]
    call = tempfile.TemporaryFile()  # noqa: SIM115
    pickle.dump(preparation, call)
    pickle.dump((func, tuple(args)), call)
    call.flush()
    fcntl.flock(call, fcntl.LOCK_EX)
    # The file is anonymous, so that a killed parent leaves nothing on disk.
    path = f"/proc/{os.getpid()}/fd/{call.fileno()}"
    program = [sys.executable, "-u", "-m", "oarlock.distributed._spawned", path]
    command, environment = job(None if nprocs == -1 else nprocs, program, devices)
    with on_all_cores():
        started = Job(subprocess.Popen(command, env=environment), call)
    if join:
        started.join()
    else:
        atexit.register(started._outlast)
    return started
