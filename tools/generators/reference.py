"""The API reference: a page for each namespace, with the signature and summary of each name."""

import ast
import inspect
import re
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import oarlock
from op_table import all_rows
from support import public_names

INDEX = """\
# API reference

Each public Python name, with the first sentence of its `help()`. The type stubs give the types.
[coverage.md](coverage.md) lists the names of Paddle that are missing.

The column "Also" says what else a function on tensors comes with:

| Word | Meaning |
|---|---|
| method | `x.name(...)` |
| in place | `x.name_(...)`, or the function `name_` |
| C++ | A declaration in the [public headers](../cpp.md) |
| device | It runs on a [device](../devices.md) without the CPU, for real dtypes |

## Namespaces

"""
Exports = dict[str, Any]


def namespaces() -> dict[ModuleType, Exports]:
    """Paddle's namespaces are whole. Any other module lists only what no earlier one does."""
    whole, listed, found = public_names.paddle_names(), set(), {}

    def order(module: ModuleType) -> tuple[bool, int]:
        return module.__name__ not in whole, module.__name__.count(".")

    for module in sorted(public_names.public_modules(), key=order):
        exports = {
            name: value
            for name, value in sorted(public_names.exports_of(module).items())
            if not inspect.ismodule(value)
            and (module.__name__ in whole or (name, id(value)) not in listed)
        }
        listed |= {(name, id(value)) for name, value in exports.items()}
        if exports:
            found[module] = exports
    return dict(sorted(found.items(), key=lambda item: item[0].__name__))


def call_of(name: str, value: Any) -> str:

    signature = public_names.signature_of(value) if callable(value) else None
    if signature is None:
        return f"`{name}`"
    for node in ast.walk(signature):
        if isinstance(node, ast.arg):
            node.annotation = None
    parameters = re.sub(r"^self(, /)?(, |$)", "", ast.unparse(signature))
    return f"`{name}({parameters})`"


def summary_of(name: str, value: Any) -> str:
    """The docstring's first sentence, unless Python wrote it or it belongs to the value's type."""
    if hasattr(value, "__nb_signature__"):
        text = value.__nb_signature__[0][1]
    elif inspect.isclass(value):
        text = vars(value).get("__doc__")
    elif inspect.isgetsetdescriptor(value):
        text = (value.__doc__ or "").split(": ", 1)[-1]  # The stubs' type comes first.
    elif isinstance(value, property):
        return summary_of(name, value.fget)
    else:
        text = value.__doc__ if callable(value) else None
    if not text or text.startswith((f"{name}(", "An enumeration")):
        return ""
    paragraph = " ".join(text.strip().split("\n\n")[0].split()).replace("``", "`")
    return re.split(r"(?<!\.\.\.)(?<=\.) (?=[A-Z`])", paragraph)[0]


def table(heading: list[str], rows: list[list[str]]) -> str:
    def cell(text: str) -> str:
        # Outside code spans, Markdown would read `x * y * z` or `x[i](j)` as markup.
        parts = text.split("`")
        parts[::2] = [re.sub(r"([*<\]])", r"\\\1", part) for part in parts[::2]]
        return "`".join(parts).replace("|", "\\|")

    lines = [heading, ["---"] * len(heading), *([*map(cell, row)] for row in rows)]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def functions_on_devices() -> dict[int, bool]:
    """By identity. The tests of devices hold each row to this; the registry knows the ops."""
    found: dict[int, bool] = {}
    for row in all_rows():
        key = id(row.callable(oarlock))
        found[key] = found.get(key, True) and not row.host_only
    ops = oarlock._C.registered_ops()
    for schema in oarlock._C.schemas():
        if (op := ops.get(schema["name"])) and op["needs_kernel"]:
            key = id(schema["function"])
            found[key] = found.get(key, True) and op["device_kernel"]
    return found


class Reference:
    def __init__(self) -> None:
        self.namespaces = namespaces()
        self.in_cpp = {id(x["function"]): found for x, found in public_names.public_schemas()}
        self.cpp_names = {
            x for scope, x, _ in public_names.native_names() if scope == "C++ oarlock"
        }
        self.on_devices = functions_on_devices()
        # By the identity of each class: the one place that lists its members.
        self.homes: dict[int, tuple[str, str]] = {}
        for module in sorted(self.namespaces, key=lambda module: module.__name__.count(".")):
            for name, value in self.namespaces[module].items():
                if inspect.isclass(value):
                    self.homes.setdefault(id(value), (module.__name__, name))

    def link_to(self, cls: type) -> str:
        namespace, name = self.homes[id(cls)]
        return f"[`{namespace}.{name}`]({namespace}.md#{name.lower()})"

    def forms_of(self, module: ModuleType, name: str, function: Any) -> str:
        if id(function) not in self.on_devices and id(function) not in self.in_cpp:
            return ""
        is_method = getattr(oarlock, name, None) is function and hasattr(oarlock.Tensor, name)
        forms = {
            "method": is_method,
            "in place": hasattr(module, f"{name}_")
            or (is_method and hasattr(oarlock.Tensor, f"{name}_")),
            "C++": self.in_cpp.get(id(function), name in self.cpp_names),
            "device": self.on_devices.get(id(function), True),
        }
        return ", ".join(word for word, is_there in forms.items() if is_there)

    def class_section(self, module: ModuleType, name: str, cls: type) -> Iterator[str]:
        yield f"### {name}\n"
        if self.homes[id(cls)] != (module.__name__, name):
            yield f"The same as {self.link_to(cls)}.\n"
            return
        base = next((base for base in cls.__mro__[1:] if id(base) in self.homes), None)
        derived = f", derived from {self.link_to(base)}" if base else ""
        yield f"{call_of(name, cls)}{derived}. {summary_of(name, cls)}".strip() + "\n"
        names = public_names.members_of(cls, but=base.__mro__ if base else ())
        members = {name: getattr(cls, name, None) for name in names if not name.startswith("_")}
        if rows := [[call_of(*item), summary_of(*item)] for item in members.items()]:
            yield table(["Member", "Summary"], rows)

    def page(self, module: ModuleType) -> Iterator[str]:
        exports = self.namespaces[module]
        classes = {name: value for name, value in exports.items() if inspect.isclass(value)}
        functions = {
            k: value for k, value in exports.items() if callable(value) and k not in classes
        }
        yield f"# {module.__name__}\n"
        if constants := [name for name in exports if name not in classes | functions]:
            yield "## Constants\n"
            yield " ".join(f"`{name}`" for name in constants) + "\n"
        if functions:
            yield "## Functions\n"
            rows = [
                [call_of(*x), summary_of(*x), self.forms_of(module, *x)] for x in functions.items()
            ]
            width = 3 if any(row[2] for row in rows) else 2
            yield table(["Function", "Summary", "Also"][:width], [row[:width] for row in rows])
        if classes:
            yield "## Classes\n"
            for name, cls in classes.items():
                yield from self.class_section(module, name, cls)


def outputs() -> dict[str, str]:
    reference = Reference()
    pages = {m.__name__: "\n".join(reference.page(m)) for m in reference.namespaces}
    index = INDEX + "".join(f"- [`{name}`]({name}.md)\n" for name in pages)
    return {f"docs/api/{name}.md": text for name, text in (pages | {"README": index}).items()}
