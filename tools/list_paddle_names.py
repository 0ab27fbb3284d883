"""Writes paddle_names.txt, for a new version of Paddle. Run it with Paddle's interpreter.

A line is a namespace and its public names: a module's `__all__`, or the attributes of `Tensor`.
"""

import sys
from pathlib import Path

import paddle

names = {"paddle.Tensor": dir(paddle.Tensor)}
for path, module in sorted(sys.modules.items()):
    if path.partition(".")[0] == "paddle" and "._" not in path:
        names[path] = vars(module).get("__all__", [])

lines = [f"# Paddle {paddle.__version__}, as list_paddle_names.py found it.\n"]
for path, listed in sorted(names.items()):
    public = {name for name in listed if not name.startswith("_")}
    # A module such as distribution.chi2 only defines names that its package offers.
    parent = path.rpartition(".")[0]
    if public - set(names.get(parent, [])):
        lines.append(f"{path}: {' '.join(sorted(public))}\n")
Path(__file__).with_name("paddle_names.txt").write_text("".join(lines))
