"""The peak memory and the time of saving and loading a checkpoint.

    python bench/checkpoints.py [--megabytes 1000] [--paddle PYTHON] [WORD ...]

Each call runs in a process of its own, and its peak is resident memory above that at its start.
Only the cases that have every WORD in their name run. With --paddle, that Python's Paddle writes
the files too.
"""

from __future__ import annotations

import argparse
import importlib
import itertools
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

FORMATS: dict[str, dict[str, Any]] = {
    "protocol4": {"protocol": 4},
    "protocol3": {"protocol": 3},
    "protocol2": {"protocol": 2},
    "safetensors": {"safetensors": True},
}
LOADS: dict[str, dict[str, Any]] = {
    "load": {},
    "as arrays": {"return_numpy": True},
}
CONTENTS = ("many", "one", "strided", "nested")


def checkpoint(paddle: Any, content: str, size: int) -> dict[str, Any]:
    count = 250 if content in ("many", "nested") else 1
    rows = size // count // 4000
    state = {f"w{i}": paddle.rand([rows, 1000]) for i in range(count)}
    if content == "strided":
        return {"w": state["w0"].transpose([1, 0])}
    return {"model": state, "epoch": 1} if content == "nested" else state


def resident(field: str) -> int:
    return int(re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[0]) << 10


def measure(call: Callable[[], object]) -> tuple[int, float]:
    """The bytes of the peak above the start, and the seconds."""
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    start, began = resident("VmRSS"), time.perf_counter()
    call()
    return resident("VmHWM") - start, time.perf_counter() - began


def work(package: str, action: str, content: str, form: str, size: str, path: str) -> None:
    paddle = importlib.import_module(package)
    if action == "save":
        state = checkpoint(paddle, content, int(size))
        print(*measure(lambda: paddle.save(state, path, **FORMATS[form])))
    else:
        print(
            *measure(lambda: paddle.load(path, safetensors=form == "safetensors", **LOADS[action]))
        )


def run(python: str, *arguments: str) -> tuple[int, float]:
    said = subprocess.check_output([python, __file__, "--work", *arguments], text=True)
    peak, seconds = said.split()[-2:]
    return int(peak), float(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--paddle")
    parser.add_argument("words", nargs="*")
    options = parser.parse_args()
    writers = {"oarlock": sys.executable} | ({"paddle": options.paddle} if options.paddle else {})
    print(f"{'written by':32}" + "".join(f"{action:>20}" for action in ("save", *LOADS)))
    for writer, content, form in itertools.product(writers, CONTENTS, FORMATS):
        name = f"{writer} {content} {form}"
        if (content, form) == ("nested", "safetensors") or not set(options.words) <= set(
            name.split()
        ):
            continue
        with tempfile.TemporaryDirectory() as folder:
            case = content, form, str(options.megabytes * 10**6), os.path.join(folder, "state")
            results = [run(writers[writer], writer, "save", *case)]
            results += [run(sys.executable, "oarlock", action, *case) for action in LOADS]
        cells = "".join(f"{peak / 1e6:9.0f} MB {seconds:5.1f} s" for peak, seconds in results)
        print(f"{name:32}{cells}", flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--work"]:
        work(*sys.argv[2:])
    else:
        main()
