"""Runs jobs in a forked child with little memory and time, and says which job ended it."""

import os
import pickle
import resource
import signal
import tempfile
import traceback
import warnings
from pathlib import Path

import oarlock

# What a child may map beyond what it has at its start, as under `ulimit -v`.
SPARE_BYTES = 192 << 20
# Processor time does not depend on the machine's load. The clock is only for deadlocks.
CPU_SECONDS = 5
CLOCK_SECONDS = 120
HANG = "it hangs"


def allow_seconds(seconds):
    """Gives the running job this much processor time from now on."""
    signal.setitimer(signal.ITIMER_PROF, seconds)


def _prepare_child():
    oarlock.device.empty_cache()
    warnings.simplefilter("ignore")
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    for number in (signal.SIGPROF, signal.SIGALRM):
        signal.signal(number, signal.SIG_DFL)


def _lowered(limits, spare_bytes):
    if spare_bytes is None:
        return limits
    mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    wanted, highest = mapped + spare_bytes, limits[1]
    return wanted if highest == resource.RLIM_INFINITY else min(wanted, highest), highest


def _call_within(tight, usual, function, job):
    """Only the job is short of memory. It may leave the heap full, and reporting allocates."""
    resource.setrlimit(resource.RLIMIT_AS, tight)
    try:
        return function(job)
    finally:
        resource.setrlimit(resource.RLIMIT_AS, usual)


def _work(function, jobs, file, spare_bytes):
    usual = resource.getrlimit(resource.RLIMIT_AS)
    tight = _lowered(usual, spare_bytes)
    for job in jobs:
        allow_seconds(CPU_SECONDS)
        signal.alarm(CLOCK_SECONDS)
        try:
            outcome = _call_within(tight, usual, function, job), None
        except BaseException as error:  # pytest's own failures are no Exceptions.
            outcome = None, f"{type(error).__name__}: {error}"
        file.write(pickle.dumps(outcome))


def _cause_of(status):
    if -status in (signal.SIGPROF, signal.SIGALRM):
        return HANG
    return f"it crashes with {signal.Signals(-status).name if status < 0 else status}"


def run_confined(function, jobs, spare_bytes=SPARE_BYTES):
    """For each job, `(function(job), None)` or `(None, what went wrong)`.

    A new child takes over after a job that ends one.
    """
    outcomes = []
    while len(outcomes) < len(jobs):
        with tempfile.TemporaryFile(buffering=0) as file:
            if (child := os.fork()) == 0:
                try:
                    _prepare_child()
                    _work(function, jobs[len(outcomes) :], file, spare_bytes)
                    os._exit(0)
                except BaseException:  # A fault of this harness, and not of the job.
                    traceback.print_exc()
                finally:
                    os._exit(1)
            status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            end = file.tell()
            file.seek(0)
            while file.tell() < end:
                outcomes.append(pickle.load(file))
        if status:
            outcomes.append((None, _cause_of(status)))
    return outcomes


def check_confined(function, spare_bytes=SPARE_BYTES):
    """Fails unless `function()` returns."""
    ((_, fault),) = run_confined(lambda _: function(), [None], spare_bytes)
    assert fault is None, fault
