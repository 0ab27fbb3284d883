"""Writes the type stubs of the built extension: write_stubs.py EXTENSION DIRECTORY."""

import importlib.util
import inspect
import sys
from pathlib import Path
from types import GetSetDescriptorType, ModuleType
from typing import Any

from nanobind.stubgen import StubGen

TOP_LEVEL = 1
# The types of the parameters that the binding serves itself.
SERVED = {
    "name": "str",
    "out": "Tensor",
    "device": "Place | str",
    "requires_grad": "builtins.bool",
    "pin_memory": "builtins.bool",
}
HEADER = """\
import builtins
from collections.abc import Sequence
from typing import Any, TypeAlias

from oarlock.tensor._methods import TensorMethods
from oarlock._typing import DTypeLike, FloatLike, IntLike, IntsLike, ScalarLike, Size, TensorLike
from oarlock.device import Place
"""
REFLECTED = ["add", "sub", "mul", "truediv", "floordiv", "mod", "matmul", "pow", "and", "or", "xor"]
OTHER_SLOTS = """\
    def __new__(cls, data: Any = ...) -> Self: ...
    def __eq__(self, other: object, /) -> Tensor: ...  # type: ignore[override]
    def __ne__(self, other: object, /) -> Tensor: ...  # type: ignore[override]
    def __getitem__(self, key: Any, /) -> Tensor: ...
    def __setitem__(self, key: Any, value: Any, /) -> None: ...
    def __bool__(self) -> bool: ...
    def __int__(self) -> int: ...
    def __index__(self) -> int: ...
    def __float__(self) -> float: ...
    def __len__(self) -> int: ...
    def __hash__(self) -> int: ...
    def item(self, *args: int) -> Any: ...
    def numpy(self) -> Any: ...
"""


def is_exported(value: object) -> bool:
    return hasattr(value, "_types")


def function_stub(function: Any, is_method: bool = False) -> str:
    result, *types = function._types.split()
    parameters: list[str] = []
    for parameter in inspect.signature(function).parameters.values():
        annotation = SERVED.get(parameter.name) or types.pop(0)
        if parameter.kind is parameter.KEYWORD_ONLY and not any(p[0] == "*" for p in parameters):
            parameters.append("*")
        if parameter.default is None:
            annotation += " | None"
        default = "" if parameter.default is parameter.empty else f" = {parameter.default!r}"
        parameters.append(f"{parameter.name}: {annotation}{default}")
    if is_method:
        parameters[0] = "self"
    result = result.replace("Sequence", "list")
    indent = "    " if is_method else ""
    head = f"{indent}def {function.__name__}({', '.join(parameters)}) -> {result}:"
    return f'{head}\n{indent}    """{function.__doc__}"""\n'


def tensor_stub(tensor: type) -> str:
    text = (
        f'_DType: TypeAlias = dtype\n\nclass Tensor(TensorMethods):\n    """{tensor.__doc__}"""\n'
    )
    for name, member in vars(tensor).items():
        if is_exported(member):
            text += function_stub(member, is_method=True)
        elif isinstance(member, GetSetDescriptorType) and member.__doc__:
            annotation, doc = member.__doc__.split(": ", 1)
            text += f'    {name}: {annotation}\n    """{doc}"""\n'
    for name in [*REFLECTED, *(f"r{name}" for name in REFLECTED), "lt", "le", "gt", "ge"]:
        text += f"    def __{name}__(self, other: TensorLike, /) -> Tensor: ...\n"
    for name in ["neg", "pos", "abs", "invert"]:
        text += f"    def __{name}__(self) -> Tensor: ...\n"
    return text + OTHER_SLOTS


def load(path: str) -> ModuleType:
    spec = importlib.util.spec_from_file_location("oarlock._C", path)
    assert spec is not None and spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def main(extension: str, directory: str) -> None:
    module = load(extension)
    top_level = "".join(f"from oarlock._C import {n} as {n}\n" for n in module.exported(TOP_LEVEL))
    Path(directory, "_functions.pyi").write_text(top_level)

    ours = tensor_stub(vars(module).pop("Tensor"))
    for name, value in list(vars(module).items()):
        if is_exported(value):
            ours += function_stub(vars(module).pop(name))
    del module.forward_of  # A plain C function has no types to read.
    ours += "def forward_of(layer: Any, /) -> Any: ...\n"
    generator = StubGen(module, quiet=True)
    generator.put(module)
    imports = HEADER + "from typing_extensions import Self\n"
    Path(directory, "_C.pyi").write_text(f"{imports}{generator.get()}\n__version__: str\n{ours}")


if __name__ == "__main__":
    main(*sys.argv[1:])
