"""Compiles for sm_90, with the CUDA plug-in, each kernel in a cache that these tests have filled.

It needs no GPU. It fails if some kernel or formula of the source is not among them.
"""

import ctypes
import os
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import oarlock

SOURCES = Path(__file__).parents[2] / "src/backends/portable"


def expected_texts():
    """What the kernels must hold between them: each one's name, and each formula for floats."""
    text = "".join(path.read_text() for path in SOURCES.glob("*.cc"))
    names = re.findall(r'Source \w+\{\s*"(\w+)"', text)
    formulas = re.findall(
        r'^    \{"\w+",\s*"(.*?)"', (SOURCES / "formulas.cc").read_text(), re.MULTILINE
    )
    assert len(names) > 30 and len(formulas) > 60
    return [f"KERNEL oarlock_{name}(" for name in names] + [f" y = {each};" for each in formulas]


def main(cache):
    paths = [plugin.path for plugin in oarlock.device.plugins() if plugin.type == "gpu"]
    if not paths:
        return "The CUDA plug-in was not built. It needs the CUDA toolkit and cuDNN."
    try_compile = ctypes.CDLL(paths[0]).oarlock_cuda_try_compile
    try_compile.restype = ctypes.c_char_p
    files = Path(cache).glob("*.kernel")
    sources = sorted({path.read_bytes().partition(b"\0")[0].partition(b"\n")[2] for path in files})
    problems = [
        f"No test made a kernel with: {text}"
        for text in expected_texts()
        if not any(text.encode() in source for source in sources)
    ]
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        problems += [log.decode() for log in pool.map(lambda x: try_compile(90, x), sources) if log]
    if try_compile(90, b"not a kernel") is None:
        problems.append("The compiler takes anything.")
    print(
        *problems,
        f"{len(sources)} kernels compiled for sm_90. Problems: {len(problems)}.",
        sep="\n",
    )
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
