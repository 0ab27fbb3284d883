"""How the modules of the Python package import each other, and how programs import them."""

import ast
import graphlib
import subprocess
import sys

import pytest

from support import ROOT

PACKAGE = ROOT / "python/oarlock"
PATHS = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in sorted(PACKAGE.rglob("*.py"))
    if "_shim" not in path.parts
}
PUBLIC = [name for name in PATHS if "._" not in name]


def imported_names(node):
    """Also inside functions, but not under `if TYPE_CHECKING`."""
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        assert node.level == 0, "the package spells its imports in full"
        yield from (f"{node.module}.{alias.name}" for alias in node.names)
    else:
        is_for_types = isinstance(node, ast.If) and "TYPE_CHECKING" in ast.unparse(node.test)
        for child in node.orelse if is_for_types else ast.iter_child_nodes(node):
            yield from imported_names(child)


def dependencies(module, source, modules):
    """Importing `a.b.c` runs the package `a.b` too, unless `module` is itself a part of that."""
    for name in imported_names(ast.parse(source)):
        if name.startswith("oarlock._C"):
            continue
        parts = name.split(".")
        prefixes = (".".join(parts[:count]) for count in range(1, len(parts) + 1))
        if found := [prefix for prefix in prefixes if prefix in modules]:
            yield found.pop()
            yield from (outer for outer in found if not f"{module}.".startswith(f"{outer}."))


def check_for_cycles(sources):
    graph = {name: set(dependencies(name, source, sources)) for name, source in sources.items()}
    graphlib.TopologicalSorter(graph).prepare()


def test_there_is_no_import_cycle():
    check_for_cycles({name: path.read_text() for name, path in PATHS.items()})


@pytest.mark.parametrize(
    ("module", "line"),
    [
        ("oarlock.nn.layer.conv", "import oarlock"),
        ("oarlock.nn.layer.conv", "from oarlock.nn import Layer"),
        ("oarlock.base.framework", "def late():\n    from oarlock import nn"),
        ("oarlock.tensor.creation", "from oarlock.nn.initializer.constant import Constant"),
    ],
)
def test_a_cycle_is_found(module, line):
    sources = {name: path.read_text() for name, path in PATHS.items()}
    sources[module] += line
    with pytest.raises(graphlib.CycleError):
        check_for_cycles(sources)


def run(script):
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.parametrize("order", ["sorted", "reversed"])
def test_each_module_is_loaded_once_under_both_names(order):
    run(f"""
import importlib, inspect, oarlock
oarlock.install_as_paddle()
for name in {order}({PUBLIC[1:]}):
    module = importlib.import_module(name.replace("oarlock", "paddle", 1))
    assert module.__name__ == name and module is importlib.import_module(name)

# As in Paddle, these functions hide the modules of the same names.
import paddle
hidden = paddle.amp.auto_cast, paddle.tensor.einsum, paddle.distributed.spawn
assert not any(map(inspect.ismodule, (*hidden, paddle.distributed.communication.stream.reduce)))
from paddle.amp.auto_cast import decorate
assert decorate is oarlock.amp.decorate
""")


def test_large_subpackages_load_on_first_use():
    run("""
import sys, oarlock
lazy = set("callbacks distributed distribution hapi incubate io jit metric profiler vision".split())
assert not {f"oarlock.{name}" for name in lazy} & sys.modules.keys()
assert lazy | {"Model", "summary", "DataParallel"} <= set(dir(oarlock))
from oarlock import *
assert (Model, DataParallel) == (hapi.Model, distributed.DataParallel)
""")
