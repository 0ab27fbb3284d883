"""Each folder of src/ uses only the layers below it, but for the calls in core/upcalls.h."""

import os
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]
SOURCE = ROOT / "src"
BUILD = ROOT / os.environ.get("OARLOCK_BUILD_DIR", "build")
LAYERS = [
    *("core", "op", "graph", "lazy", "dispatch", "ops", "transforms", "autograd", "func"),
    *("jit", "io", "debug", "distributed", "nn", "optim", "program"),
]
ALLOWED = {name: set(LAYERS[: i + 1]) for i, name in enumerate(LAYERS)}
ALLOWED["backends"] = ALLOWED["dispatch"] | {"backends"}


def test_includes_point_downwards():
    includes = {
        (path.relative_to(SOURCE), folder)
        for path in SOURCE.rglob("*.*")
        for folder in re.findall(r'#include "(\w+)/', path.read_text())
        if folder != "oarlock"
    }
    assert len(includes) > 100
    assert [
        (path, folder) for path, folder in includes if folder not in ALLOWED[path.parts[0]]
    ] == []


def declared_upcalls() -> set[str]:
    """The functions of core/upcalls.h, and the classes that it marks as listed whole."""
    text = (SOURCE / "core/upcalls.h").read_text()
    functions = re.findall(r"^\w[^(;\n]*?(?:\(\)>)? (\w+)\(", text, re.MULTILINE)
    return {*functions, *re.findall(r"class (\w+);  // Every member", text)}


def upward_references() -> set[tuple[str, Path]]:
    """Each symbol that an object file takes from a layer which it may not use, and its source."""
    if not (BUILD / "CMakeCache.txt").exists():
        pytest.skip(f"no CMake build in {BUILD}; set OARLOCK_BUILD_DIR")
    objects = {
        str(BUILD / f"CMakeFiles/oarlock.dir/src/{source}.o"): source
        for source in (path.relative_to(SOURCE) for path in SOURCE.rglob("*.cc"))
        if not source.is_relative_to("backends/onednn/module")  # A library of its own.
    }
    command = ["nm", "--print-file-name", "--extern-only", "--demangle", *objects]
    table = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    rows = re.findall(r"^(.*?):[0-9a-f ]+ (\w) (.*)$", table, re.MULTILINE)
    # Weak symbols are inline functions, which the test of includes covers.
    layer_of = {symbol: objects[file].parts[0] for file, kind, symbol in rows if kind in "TDBR"}
    return {
        (symbol, objects[file])
        for file, kind, symbol in rows
        if kind == "U"
        and symbol in layer_of
        and layer_of[symbol] not in ALLOWED[objects[file].parts[0]]
    }


def short_name(symbol: str) -> str:
    """The function's name, or for a member its class's."""
    return re.split(r"\W", re.sub(r"^oarlock::(detail::|distributed::)?", "", symbol))[0]


def test_upward_calls_are_exactly_those_that_are_listed():
    declared = declared_upcalls()
    references = upward_references()
    assert sorted(use for use in references if short_name(use[0]) not in declared) == []
    assert declared - {short_name(symbol) for symbol, _ in references} == set()
