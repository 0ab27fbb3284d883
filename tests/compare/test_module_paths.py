"""Each public class and function can be imported from the module that defines it in Paddle."""

import importlib
import json
import os
import subprocess

import pytest

from support.public_names import exports_of, public_modules

# Modules that Paddle compiles or generates. Which of them defines a name varies with its build.
NOT_SOURCE = {
    "paddle.base.dygraph.generated_tensor_methods_patch",
    "paddle.base.libpaddle",
    "paddle.base.libpaddle.pir.ops",
    "paddle.base.libpir.ops",
    "paddle.device.cpu",
}
# A function of those is looked for in each of these that has it on Paddle.
FAMILIES = [
    *(f"paddle.tensor.{name}" for name in ("creation", "linalg", "logic", "manipulation")),
    *(f"paddle.tensor.{name}" for name in ("math", "ops", "search")),
    "paddle.nn.functional.activation",
]
ASK_PADDLE = """
import functools, json, sys, paddle
paths, not_source, families = json.load(sys.stdin)
homes = {}
for path in paths:
    value = functools.reduce(lambda x, name: getattr(x, name, None), path.split(".")[1:], paddle)
    name, home = path.rpartition(".")[2], getattr(value, "__module__", None)
    homes[path] = [
        module
        for module in (families if home in not_source else [home])
        if str(module).startswith("paddle.") and getattr(sys.modules.get(module), name, 0) is value
    ]
print(json.dumps(homes))
"""


def test_each_name_is_in_the_module_that_paddle_defines_it_in():
    if not (python := os.environ.get("PADDLE_PYTHON")):
        pytest.skip("PADDLE_PYTHON names no interpreter that has Paddle")
    ours = {
        f"{module.__name__}.{name}": value
        for module in public_modules()
        for name, value in exports_of(module).items()
        if callable(value)
    }
    question = json.dumps([list(ours), list(NOT_SOURCE), FAMILIES])
    answer = subprocess.check_output([python, "-c", ASK_PADDLE], input=question, text=True)
    pairs = [
        (path, home)
        for path, homes in json.loads(answer.splitlines()[-1]).items()
        for home in homes
    ]
    assert len(pairs) > 800

    def find(home, name):
        try:
            return getattr(importlib.import_module(home.replace("paddle", "oarlock", 1)), name)
        except (ModuleNotFoundError, AttributeError):
            return None

    misplaced = [x for x in pairs if find(x[1], x[0].rpartition(".")[2]) is not ours[x[0]]]
    assert not misplaced, "\n".join(f"{path} is not in {home}" for path, home in misplaced)
