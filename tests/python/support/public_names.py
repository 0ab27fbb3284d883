"""The names that users' code can spell, and the snapshot that keeps them from going.

    PYTHONPATH=tests/python .venv/bin/python -m support.public_names

adds new names to the snapshot, and never drops one. A line of it is a scope and its names. Round
brackets hold parameters. Curly ones hold C's fields or constants, which may only grow at the end.
"""

import ast
import importlib
import inspect
import operator
import re
import subprocess
from collections import defaultdict

import oarlock
from support import ROOT

PACKAGE = ROOT / "python/oarlock"
SNAPSHOT = ROOT / "tests/data/public_names.txt"
COMMANDS = {"oarlock": "__main__.py", "oarlock.distributed.launch": "distributed/launch.py"}
C_HEADERS = ("plugin.h", "transport.h")
PROTOCOLS = "call iter next len enter exit array dlpack bool int float complex".split()  # noqa: SIM905


def public_modules():
    for path in sorted(PACKAGE.rglob("*.py")):
        name = ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)
        if "._" not in (name := name.removesuffix(".__init__")):
            yield importlib.import_module(name)


def is_ours(value):
    owner = value if callable(value) and hasattr(value, "__module__") else type(value)
    return (owner.__module__ or "").startswith(("oarlock", "nanobind"))


def exports_of(module):
    if hasattr(module, "__all__"):
        return {name: getattr(module, name) for name in module.__all__}
    found = {}
    for name, value in vars(module).items():
        if inspect.ismodule(value):
            is_public = value.__name__ == f"{module.__name__}.{name}"
        else:
            is_public = is_ours(value) or isinstance(value, int | str)
        if is_public and (name == "__version__" or not name.startswith("_")):
            found[name] = value
    if hasattr(module, "__path__"):
        return found
    # What a module imports for its own code is no export.
    nodes = list(ast.walk(ast.parse(inspect.getsource(module))))
    imported = {node.asname or node.name for node in nodes if isinstance(node, ast.alias)}
    tools = imported & {node.id for node in nodes if isinstance(node, ast.Name)}
    return {name: value for name, value in found.items() if name not in tools}


def is_protocol(name):
    """Which other special methods a class has depends on Python's version."""
    word = name.strip("_")
    functions = (vars(operator).get(f"__{x}__") for x in (word, word.removeprefix("r")))
    return name == f"__{word}__" and (word in PROTOCOLS or any(map(callable, functions)))


def parameters_of(value):
    if inspect.isclass(value):
        if not (is_ours(value.__init__) or hasattr(value, "_fields")):
            return []
        value = value if hasattr(value, "_fields") else value.__init__
    if hasattr(value, "__nb_signature__"):
        (stub,) = ast.parse(re.sub(r"\\\d+", "None", value.__nb_signature__[0][0]) + ": ...").body
        return [
            x.arg for x in stub.args.args + stub.args.kwonlyargs if x.arg not in ("self", "arg")
        ]
    try:
        parameters = inspect.signature(value).parameters.values()
    except (TypeError, ValueError):
        return []
    named = (x.name for x in parameters if x.kind in (x.POSITIONAL_OR_KEYWORD, x.KEYWORD_ONLY))
    return [name for name in named if name != "self" and not name.startswith("_")]


def python_names(compact):
    """If `compact`, an alias is only a name, and a public base class stands for its members."""
    exports = {module.__name__: exports_of(module) for module in public_modules()}
    homes = {}
    for scope in sorted(exports, key=lambda scope: scope.count(".")):
        for name, value in exports[scope].items():
            homes.setdefault(id(value), f"{scope}.{name}")
    for scope, values in exports.items():
        for name, value in values.items():
            is_alias = compact and homes[id(value)] != f"{scope}.{name}"
            yield scope, name, [] if is_alias else parameters_of(value)
            if is_alias or not inspect.isclass(value):
                continue
            bases = [base for base in value.__mro__[1:] if id(base) in homes]
            covered = bases[0].__mro__ if compact and bases else ()
            for base in bases[: 1 if compact else None]:
                yield f"{scope}.{name}", f"<{base.__name__}", []
            owners = [x for x in value.__mro__ if is_ours(x) and x not in covered]
            for member in {member for owner in owners for member in vars(owner)}:
                if is_protocol(member):
                    yield f"{scope}.{name}", member, []
                elif not member.startswith("_"):
                    yield f"{scope}.{name}", member, parameters_of(getattr(value, member, None))


def flags():
    names = re.findall(r'Flag\{"(\w+)"', (ROOT / "src/core/flags.cc").read_text("utf-8"))
    return list(oarlock.get_flags(names))


def environment_variables():
    """Those that the product's source reads or sets by name."""
    reads = r'(?:getenv\(|environ\.get\(|environ\[|environment\[)"(\w+)"'
    reads += r'|"((?:OARLOCK_|OMPI_|PMI_|SLURM_|MPI_LOCAL)\w+)"'
    found = set()
    for folder in ("src", "plugins", "python"):
        for path in (ROOT / folder).rglob("*"):
            if path.suffix in (".cc", ".h", ".py"):
                found.update(map("".join, re.findall(reads, path.read_text("utf-8"))))
    return sorted(found - set(flags()))


def settings():
    for name in flags() + [x for x in environment_variables() if x.startswith("OARLOCK_")]:
        yield "flags", name, []
    for module, file in COMMANDS.items():
        for node in ast.walk(ast.parse((PACKAGE / file).read_text("utf-8"))):
            method = getattr(getattr(node, "func", None), "attr", None)
            for word in node.args if method in ("add_parser", "add_argument") else ():
                if method == "add_parser" or word.value.startswith("-"):
                    yield f"python -m {module}", word.value, []


def tags(paths):
    """Each declaration's name, kind, scope and access, in the order of the source."""
    command = ["ctags", "--options=NONE", "--language-force=C++", "--kinds-C++=+px-nh", "--sort=no"]
    command += ["-D", "__attribute__(x)=", "-x", "--_xformat=%N\t%K\t%s\t%a", *paths]
    output = subprocess.run(command, capture_output=True, text=True, check=True, timeout=60).stdout
    return [line.split("\t") for line in output.splitlines()]


def native_names():
    folder = ROOT / "include/oarlock"
    hidden = ("oarlock::detail::",)
    headers = [x for x in sorted(folder.rglob("*.h")) if x.parent.name != "detail"]
    for name, _, scope, access in tags(x for x in headers if x.name not in C_HEADERS):
        # Only Layer is there to be derived from.
        is_hidden = access == "private" or (access == "protected" and scope != "oarlock::nn::Layer")
        if is_hidden or f"{scope}::".startswith(hidden):
            hidden += (f"{scope}::{name}::",)
        elif "__anon" not in scope + name and not name.startswith("~") and name != "operator =":
            yield f"C++ {scope}".strip(), name.replace(" ", ""), []
    for header in headers:
        yield "C++ headers", str(header.relative_to(folder)), []
    for header in C_HEADERS:
        groups = defaultdict(list)
        for name, kind, scope, _ in tags([folder / header]):
            if kind in ("member", "enumerator"):
                groups[scope].append(name)
            elif kind != "enum" and not name.endswith("_H"):
                yield f"C {header}", name, []
        for scope, members in groups.items():
            yield f"C {header}", members[0] if scope.startswith("__anon") else scope, members


def add(names, entries):
    for scope, name, parts in entries:
        known = names.setdefault(scope, {}).setdefault(name, [])
        known += [part for part in parts if part not in known]
    return names


def current(compact=False):
    return [*python_names(compact), *settings(), *native_names()]


def read(text):
    for line in text.splitlines():
        scope, _, words = line.partition(": ")
        for word in words.split():
            name, parts = re.fullmatch(r"(.+?)(?:[({]([\w,]+)[)}])?", word).groups()
            yield scope, name, parts.split(",") if parts else []


def written(entries):
    lines = []
    for scope, names in sorted(add({}, entries).items()):
        form = "{}{{{}}}" if scope.startswith("C ") else "{}({})"
        words = (form.format(k, ",".join(v)) if v else k for k, v in sorted(names.items()))
        lines.append(f"{scope}: {' '.join(words)}\n")
    return "".join(lines)


def losses(before, now):
    """What the entries `before` have and those of `now` lack, in words."""
    names, found = add({}, now), []
    for scope, name, parts in before:
        present = names.get(scope, {}).get(name)
        if present is None:
            found.append(f"{scope}: {name} is gone")
        elif scope.startswith("C ") and present[: len(parts)] != parts:
            found.append(f"{scope}: {name} no longer starts with {', '.join(parts)}")
        else:
            found += [f"{scope}: {name} has lost {part}" for part in parts if part not in present]
    return found


if __name__ == "__main__":
    SNAPSHOT.write_text(written([*read(SNAPSHOT.read_text()), *current(compact=True)]))
