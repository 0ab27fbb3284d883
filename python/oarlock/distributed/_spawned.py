"""What each rank of ``spawn`` runs."""

from __future__ import annotations

import fcntl
import multiprocessing.spawn
import os
import pickle
import sys
import threading
from typing import IO, Any


def _end_with_parent(call: IO[bytes]) -> None:
    """The parent holds the file's lock for as long as it lives."""
    fcntl.flock(call, fcntl.LOCK_SH)
    os._exit(1)


def _main() -> None:
    with open(sys.argv[1], "rb") as call:
        # As multiprocessing does: the parent's main module is imported, and may not spawn again.
        process: Any = multiprocessing.current_process()
        process._inheriting = True
        lock = open(call.name, "rb")  # noqa: SIM115
        threading.Thread(target=_end_with_parent, args=(lock,), daemon=True).start()
        multiprocessing.spawn.prepare(pickle.load(call))
        del process._inheriting
        function, args = pickle.load(call)
    function(*args)


if __name__ == "__main__":
    _main()
