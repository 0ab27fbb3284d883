"""Writes the type stubs of the built extension: write_stubs.py EXTENSION DIRECTORY.

They are the folder `_C`: `__init__.pyi` for the extension, and `api/` for its public namespaces.
"""

import importlib.util
import shutil
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from types import GetSetDescriptorType, ModuleType
from typing import Any, NamedTuple

from nanobind.stubgen import StubGen

Schema = dict[str, Any]

HEADER = """\
# An overload may differ from the first only in its defaults.
# mypy: disable-error-code="overload-cannot-match"
import builtins
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias, overload

from typing_extensions import Self

from oarlock.tensor._methods import TensorMethods
from oarlock._typing import (
    DTypeLike, FloatLike, FloatsLike, IntLike, IntsLike, LiteralLike, ScalarLike, Size, TensorLike
)
from oarlock.device import Place
"""
REFLECTED = ["add", "sub", "mul", "truediv", "floordiv", "mod", "matmul", "pow", "and", "or", "xor"]
REFLECTED += ["lshift", "rshift"]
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
    def numpy(self, keep_0d: bool = True, /) -> Any: ...
"""


class Function(NamedTuple):
    """A row of the table of functions, or its in-place form."""

    key: str  # Its name in the extension.
    doc: str
    paths: list[str]
    signatures: list[Schema]  # Its own, then its overloads.

    @property
    def identifier(self) -> str:
        return self.key.replace(".", "__")


def functions_of(module: ModuleType) -> Iterator[Function]:
    schemas = module.schemas()
    overloads = defaultdict(list)
    for schema in schemas:
        overloads[schema["overload_of"]].append(schema)
    for schema in schemas:
        name = schema["name"]
        yield Function(name, schema["doc"], schema["paths"], [schema, *overloads[name]])
        if paths := schema["in_place_paths"]:
            yield Function(f"{name}_", getattr(module, f"{name}_").__doc__, paths, [schema])


def parameter_list(schema: Schema, is_method: bool) -> str:
    texts = ["self"] if is_method else []
    for parameter in schema["parameters"][is_method:]:
        if parameter["variadic"]:
            texts.append(f"*{parameter['name']}: Tensor | {parameter['type']}")
            continue
        if parameter["keyword_only"] and not any(text[0] == "*" for text in texts):
            texts.append("*")
        text = f"{parameter['name']}: {parameter['type']}"
        if "default" in parameter:
            text += " | None" * (parameter["default"] is None) + f" = {parameter['default']!r}"
        texts.append(text)
    return ", ".join(texts)


def function_stub(function: Function, name: str, is_method: bool = False) -> str:
    lines = []
    for schema in function.signatures:
        lines += ["@overload"] * (len(function.signatures) > 1)
        lines.append(f"def {name}({parameter_list(schema, is_method)}) -> {schema['result']}:")
        lines.append(f'    """{function.doc}"""')
    return "".join(f"{'    ' * is_method}{line}\n" for line in lines)


def tensor_stub(tensor: type, methods: dict[str, Function]) -> str:
    text = (
        f'_DType: TypeAlias = dtype\n\nclass Tensor(TensorMethods):\n    """{tensor.__doc__}"""\n'
    )
    for name, member in vars(tensor).items():
        if name in methods:
            text += function_stub(methods[name], name, is_method=True)
        elif isinstance(member, GetSetDescriptorType) and member.__doc__:
            annotation, doc = member.__doc__.split(": ", 1)
            text += f'    {name}: {annotation}\n    """{doc}"""\n'
    for name in [*REFLECTED, *(f"r{name}" for name in REFLECTED), "lt", "le", "gt", "ge"]:
        text += f"    def __{name}__(self, other: TensorLike, /) -> Tensor: ...\n"
    for name in ["neg", "pos", "abs", "invert"]:
        text += f"    def __{name}__(self) -> Tensor: ...\n"
    return text + OTHER_SLOTS


def extension_stub(
    module: ModuleType, functions: list[Function], methods: dict[str, Function]
) -> str:
    """Removes from ``module`` what nanobind cannot describe, and lets nanobind do the rest."""
    members = vars(module)
    ours = tensor_stub(members.pop("Tensor"), methods)
    for function in functions:
        del members[function.key]
        ours += function_stub(function, function.identifier)
        schema = function.signatures[0]
        if schema["result_names"] and members.pop(schema["result"], None):
            ours += f"class {schema['result']}(NamedTuple):\n"
            ours += "".join(f"    {name}: Tensor\n" for name in schema["result_names"])
    del members["api"], members["forward_of"]  # The second is a plain C function, without types.
    ours += "def forward_of(layer: Any, /) -> Any: ...\n"
    generator = StubGen(module, quiet=True)
    generator.put(module)
    # A type's call slot has no types either.
    theirs = generator.get().replace(
        "/, *args, **kwargs):", "/, *args: Any, **kwargs: Any) -> Any:"
    )
    return f"{HEADER}{theirs}\n__version__: str\n{ours}"


def namespace_stub(functions: dict[str, Function]) -> str:
    imports = (f"from oarlock._C import {f.identifier} as {n}\n" for n, f in functions.items())
    return f"{''.join(imports)}\n__all__: list[str] = {list(functions)}\n"


def load(path: str) -> ModuleType:
    spec = importlib.util.spec_from_file_location("oarlock._C", path)
    assert spec is not None and spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def main(extension: str, directory: str) -> None:
    module = load(extension)
    functions = list(functions_of(module))
    scopes: dict[str, dict[str, Function]] = defaultdict(dict)
    for function in functions:
        for path in function.paths:
            scope, _, name = path.rpartition(".")
            scopes[scope][name] = function

    root = Path(directory, "_C")
    shutil.rmtree(root, ignore_errors=True)
    for name in [name for name in sys.modules if name.startswith("oarlock._C.api")]:
        folder = root.joinpath(*name.split(".")[2:])
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "__init__.pyi").write_text(namespace_stub(scopes[name.replace("._C.api", "")]))
    (root / "__init__.pyi").write_text(extension_stub(module, functions, scopes["oarlock.Tensor"]))


if __name__ == "__main__":
    main(*sys.argv[1:])
