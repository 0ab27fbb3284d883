"""``python -m oarlock inspect``."""

from __future__ import annotations

import os
import sys

from oarlock import _C


def _printable(name: str) -> str:
    """A file's names could hold a terminal's control codes."""
    return name if name.isprintable() else ascii(name)


def inspect(path: str) -> int:
    """Describes a model. Returns 1 if it needs something that Oarlock lacks."""
    try:
        inputs, outputs, counts, unsupported = _C.summarize_program(os.fsencode(path))
    except (OSError, ValueError, RuntimeError) as error:
        sys.exit(f"error: {_printable(str(error))}")
    for title, ports in (("Inputs", inputs), ("Outputs", outputs)):
        print(f"{title}:")
        for name, dtype, shape in ports:
            sizes = ", ".join("?" if size < 0 else str(size) for size in shape or ())
            print(f"  {_printable(name)}" + (f": {dtype} [{sizes}]" if dtype else ""))
    print(f"Ops ({sum(counts.values())}):")
    for name, count in sorted(counts.items(), key=lambda item: (-item[1], item[0])):
        print(f"{count:7} {_printable(name)}")
    print("Unsupported:" if unsupported else "All of it is supported.")
    for entry in unsupported:
        print(f"  {_printable(entry)}")
    return 1 if unsupported else 0
