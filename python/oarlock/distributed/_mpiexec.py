"""The command that starts ranks on this machine."""

from __future__ import annotations

import os
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from oarlock import _C

# The ranks are all here, so no network is opened, or probed.
_OPEN_MPI_DEFAULTS = {
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_oob_tcp_if_include": "lo",
}


@contextmanager
def on_all_cores() -> Iterator[None]:
    """Unpins this thread meanwhile: under OMP_PROC_BIND, a job would inherit its one core."""
    own = os.sched_getaffinity(0)
    os.sched_setaffinity(0, _C.allowed_cores())
    try:
        yield
    finally:
        os.sched_setaffinity(0, own)


def _visible(devices: str) -> str:
    """As in Paddle, the devices are chosen by name from those that are visible already."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible is not None and devices:
        names = [name.strip() for name in visible.split(",")]
        if hidden := [name for name in devices.split(",") if name.strip() not in names]:
            raise ValueError(f"GPU {hidden[0]} is not among CUDA_VISIBLE_DEVICES={visible!r}")
    return devices


def job(
    count: int | None, program: Sequence[str], devices: str | None = None
) -> tuple[list[str], dict[str, str]]:
    """The command line and the environment. By default, each GPU gets a rank."""
    environment = os.environ | {"OARLOCK_LAUNCHED": "1"}  # Tells hapi.Model it is one job.
    if devices is not None:
        environment["CUDA_VISIBLE_DEVICES"] = _visible(devices)
    if count is None:
        count = len(devices.split(",")) if devices else max(_C.device_count("gpu"), 1)
    if count < 1:
        raise ValueError(f"the number of ranks must be at least 1, got {count}")
    if _C.get_world_size() > 1:
        raise RuntimeError("this process is a rank already, and cannot start others")
    if count == 1:
        return list(program), environment
    mpiexec = shutil.which("mpiexec")
    if mpiexec is None:
        raise RuntimeError(
            "several ranks need mpiexec; install it, as with `apt-get install openmpi-bin`"
        )
    version = subprocess.run([mpiexec, "--version"], capture_output=True, text=True).stdout
    options = []
    if "Open" in version:
        # Unbound, each rank's threads may use its share of the cores.
        options = ["--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
        options += ["--host", f"localhost:{count}"]
        environment = _OPEN_MPI_DEFAULTS | environment
    return [mpiexec, *options, "-n", str(count), *program], environment
