"""The names that users' code can spell, and the snapshot that keeps them from going.

A line of the snapshot is a scope and its names. Round brackets hold parameters. Curly ones hold C's
fields or constants, which may only grow at the end.
"""

import ast
import enum
import functools
import importlib
import inspect
import operator
import re
import subprocess
from collections import defaultdict

import oarlock
from oarlock._compat import is_placeholder
from support import ROOT

PACKAGE = ROOT / "python/oarlock"
SNAPSHOT = ROOT / "tests/data/public_names.txt"
COMMANDS = {"oarlock": "__main__.py", "oarlock.distributed.launch": "distributed/launch.py"}
C_HEADERS = ("plugin.h", "transport.h")
PROTOCOLS = "call iter next len enter exit array dlpack bool int float complex".split()  # noqa: SIM905


def public_modules():
    """All are imported first, since a package gains an attribute for each module that is."""
    paths = (path.relative_to(PACKAGE.parent).with_suffix("") for path in PACKAGE.rglob("*.py"))
    names = sorted(".".join(path.parts).removesuffix(".__init__") for path in paths)
    return [importlib.import_module(name) for name in names if "._" not in name]


def is_ours(value):
    owner = value if callable(value) and hasattr(value, "__module__") else type(value)
    return (owner.__module__ or "").startswith(("oarlock", "nanobind"))


def is_function(value):
    """Some modules can be called too."""
    return callable(value) and not inspect.isclass(value) and not inspect.ismodule(value)


def exports_of(module):
    if hasattr(module, "__all__"):
        names = [*module.__all__, *({"__version__"} & vars(module).keys())]
        return {name: getattr(module, name) for name in names}
    found = {}
    for name, value in vars(module).items():
        if inspect.ismodule(value):
            is_public = value.__name__ == f"{module.__name__}.{name}" and not is_placeholder(value)
        else:
            is_public = is_ours(value) or isinstance(value, int | str)
        if is_public and (name == "__version__" or not name.startswith("_")):
            found[name] = value
    if hasattr(module, "__path__"):
        return found
    # A module exports neither what it imports for its own code, nor helpers that no package offers.
    nodes = list(ast.walk(ast.parse(inspect.getsource(module))))
    imported = {node.asname or node.name for node in nodes if isinstance(node, ast.alias)}
    tools = imported & {node.id for node in nodes if isinstance(node, ast.Name)}
    parts = module.__name__.split(".")
    packages = [importlib.import_module(".".join(parts[:end])) for end in range(1, len(parts))]
    return {
        name: value
        for name, value in found.items()
        if name not in tools and any(getattr(package, name, None) is value for package in packages)
    }


def members_of(cls, but=()):
    """The public names and protocols that our classes give `cls`, leaving out those of `but`."""
    owners = [x for x in cls.__mro__ if is_ours(x) and x not in but]
    names = {name for owner in owners for name in vars(owner)}
    return sorted(name for name in names if is_protocol(name) or not name.startswith("_"))


def public_values():
    """The dotted name, owner and value of each export, and of each member of an exported class."""
    for module in public_modules():
        for name, value in exports_of(module).items():
            path = f"{module.__name__}.{name}"
            yield path, module, value
            for member in members_of(value) if inspect.isclass(value) else ():
                yield f"{path}.{member}", value, getattr(value, member, None)


def paddle_names():
    """Paddle's public names by namespace, with the namespaces spelt as Oarlock's."""
    lines = (ROOT / "tools/paddle_names.txt").read_text().splitlines()[1:]
    pairs = (line.replace("paddle", "oarlock", 1).split(": ") for line in lines)
    return {namespace: names.split() for namespace, names in pairs}


def is_protocol(name):
    """Which other special methods a class has depends on Python's version."""
    word = name.strip("_")
    functions = (vars(operator).get(f"__{x}__") for x in (word, word.removeprefix("r")))
    return name == f"__{word}__" and (word in PROTOCOLS or any(map(callable, functions)))


def signature_of(value):
    """The parameters of a function, or of a class's constructor, as a syntax tree; or None."""
    if inspect.isclass(value):
        if not (is_ours(value.__init__) or hasattr(value, "_fields")):
            return None
        value = value if hasattr(value, "_fields") else value.__init__
    if hasattr(value, "__nb_signature__"):
        source, _, defaults = value.__nb_signature__[0]
        source = re.sub(r"\\(\d+)", lambda at: spelling_of(defaults[int(at[1])]), source)
    else:
        try:
            parameters = inspect.signature(value).parameters.values()
        except (TypeError, ValueError):
            return None
        source = f"def f{inspect.Signature(map(without_annotation, parameters))}"
    return ast.parse(source + ": ...").body[0].args


def spelling_of(default):
    """Source for a default, the same in every process: no addresses, and no order of a set."""
    if isinstance(default, enum.Enum):
        return f"{type(default).__name__}.{default.name}"
    return repr(default) if is_plain(default) else "..."


def is_plain(value):
    if type(value) in (list, tuple):
        return all(map(is_plain, value))
    return value is None or isinstance(value, int | float | str | oarlock.dtype)


class Source(str):
    __repr__ = str.__str__


def without_annotation(parameter):
    if parameter.default is not parameter.empty:
        parameter = parameter.replace(default=Source(spelling_of(parameter.default)))
    return parameter.replace(annotation=parameter.empty)


@functools.cache
def overload_keywords():
    """By the id of a function, the parameters of its other signatures."""
    found = {}
    for schema in oarlock._C.schemas():
        if name := schema["overload_of"]:
            keywords = found.setdefault(id(getattr(oarlock._C, name)), [])
            keywords += [parameter["name"] for parameter in schema["parameters"]]
    return found


def parameters_of(value):
    """The names that a caller can give as keywords."""
    signature = signature_of(value)
    names = [x.arg for x in signature.args + signature.kwonlyargs] if signature else []
    names = dict.fromkeys(names + overload_keywords().get(id(value), []))
    return [name for name in names if name not in ("self", "arg") and not name.startswith("_")]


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
            for member in members_of(value, but=covered):
                method = None if is_protocol(member) else getattr(value, member, None)
                yield f"{scope}.{name}", member, parameters_of(method)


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
    # ctags passes over friends.
    for name in re.findall(r"friend Tensor (operator\S+?)\(", (folder / "tensor.h").read_text()):
        yield "C++ oarlock", name, []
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


def public_schemas():
    """Each schema that Python offers, and whether a public header declares a function of its name.

    "sparse.add" must be `oarlock::sparse::add`. A method or in-place form may be Tensor's member.
    """
    declared = {f"{scope}::{name}" for scope, name, _ in native_names()}
    for schema in oarlock._C.schemas():
        name = schema["name"].removeprefix("nn.functional.").replace(".", "::")
        is_method = all(path.startswith("oarlock.Tensor.") for path in schema["paths"])
        scopes = ["oarlock", "oarlock::Tensor"] if is_method or name[-1] == "_" else ["oarlock"]
        if schema["paths"]:
            yield schema, any(f"C++ {scope}::{name}" in declared for scope in scopes)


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
