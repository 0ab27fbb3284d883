"""Runs cases in a child process, so that a crash, a hang or a stray write stays there."""

import os
import pickle
import resource
import signal
import tempfile
from dataclasses import dataclass, field

from observations import Failure, snapshot

# Processor time does not depend on the machine's load. The clock is only for deadlocks.
CPU_SECONDS = 3
CLOCK_SECONDS = 60


@dataclass
class Outcome:
    """A case's observations by label, and what ended it early, if anything did."""

    seen: dict = field(default_factory=dict)
    failure: Failure | None = None


def record(cases, file):
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    for name, case in cases.items():
        signal.setitimer(signal.ITIMER_PROF, CPU_SECONDS)
        signal.alarm(CLOCK_SECONDS)
        try:
            for label, value in case():
                file.write(pickle.dumps((name, label, snapshot(value))))
        except Exception as error:
            file.write(pickle.dumps((name, None, Failure.of(error))))


def read(cases, file):
    outcomes = {name: Outcome() for name in cases}
    end = file.tell()
    file.seek(0)
    while file.tell() < end:
        name, label, value = pickle.load(file)
        if label is None:
            outcomes[name].failure = value
        elif label in outcomes[name].seen:
            raise ValueError(f"{name} yields the label {label!r} twice")
        else:
            outcomes[name].seen[label] = value
    return outcomes


def death(status):
    if -status in (signal.SIGPROF, signal.SIGALRM):
        return Failure("hang")
    return Failure(f"crash ({signal.Signals(-status).name if status < 0 else status})")


def run_isolated(cases):
    """The outcome of each named case, a function that yields pairs of a label and a value.

    The cases share one child, since forking Paddle is slow. If that dies, each gets its own.
    """
    with tempfile.TemporaryFile(buffering=0) as file:
        child = os.fork()
        if child == 0:
            try:
                record(cases, file)
                os._exit(0)
            finally:
                os._exit(1)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        outcomes = read(cases, file)
    if status and len(cases) > 1:
        return {name: run_isolated({name: case})[name] for name, case in cases.items()}
    if status:
        (outcome,) = outcomes.values()
        outcome.failure = death(status)
    return outcomes
