"""Each folder of src/ includes only the folders that it may stand on."""

import re

from support import ROOT

SOURCE = ROOT / "src"
LAYERS = [
    {"core"},
    {"op", "graph", "lazy", "dispatch"},
    {"ops", "transforms"},
    *(
        {name}
        for name in ("autograd", "jit", "io", "debug", "distributed", "nn", "optim", "program")
    ),
]
ALLOWED = {name: set().union(*LAYERS[: i + 1]) for i, layer in enumerate(LAYERS) for name in layer}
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
