"""For each public name of Oarlock, a case that observes its signature."""

import contextlib
import functools
import importlib
import inspect

from differences import Pair
from observations import Kind, Signature, kind_of_difference

# A walk over the classes finds neither.
UNSEEN_NAMES = ("Tensor.__deepcopy__", "nn.Layer.training")
# Paddle sets some attributes on each instance, and not on the class.
INSTANCES = {
    "nn.Layer": lambda paddle: paddle.nn.Layer(),
    "Tensor": lambda paddle: paddle.create_parameter([1], "float32"),
}


def look_up(root, name):
    """What the dotted `name` means in the package `root`. The empty name is the package."""
    if not name:
        return root
    scope, _, last = name.rpartition(".")
    owner = look_up(root, scope)
    if hasattr(owner, last):
        return getattr(owner, last)
    if scope in INSTANCES:
        return getattr(INSTANCES[scope](root), last)
    with contextlib.suppress(ModuleNotFoundError):
        return importlib.import_module(f"{root.__name__}.{name}")
    with contextlib.suppress(ModuleNotFoundError):
        # A class or function may have the name of its module, and hide it.
        owner = importlib.import_module(f"{root.__name__}.{scope}".rstrip("."))
    return getattr(owner, last)


def public_names():
    """Every public name, mapped to the first name of the same object.

    Short paths come first, and a base class comes before those that inherit from it.
    """
    # Paddle's worker imports this module too, and has no Oarlock.
    oarlock = importlib.import_module("oarlock")
    walked = importlib.import_module("support.public_names").public_values()
    names = {path.removeprefix("oarlock.") for path, _, _ in walked}
    # Paddle's base.Tensor is another class than its Tensor, and has none of those members.
    names = {name for name in names if not name.startswith("base.Tensor.")}
    owners = {name: look_up(oarlock, name.rpartition(".")[0]) for name in {*names, *UNSEEN_NAMES}}

    def order(name):
        return len(getattr(owners[name], "__mro__", ())), name.count("."), name

    first, homes = {}, {}
    for name in sorted(owners, key=order):
        last = name.rpartition(".")[2]
        value = inspect.getattr_static(owners[name], last, None)
        is_constant = value is None or isinstance(value, int | str)
        homes[name] = name if is_constant else first.setdefault((id(value), last), name)
    return homes


def observe(paddle, name):
    scope, _, last = name.rpartition(".")
    owner, member = look_up(paddle, scope), look_up(paddle, name)
    if not callable(member) or inspect.ismodule(member):
        yield "signature", "not callable"
    elif last.startswith("__") and last != "__call__":
        yield "signature", Signature(takes_more=True)  # Operators take no keywords.
    else:
        is_unbound = inspect.isclass(member) or isinstance(
            inspect.getattr_static(owner, last, None), staticmethod
        )
        takes_self = inspect.isclass(owner) and not (is_unbound or inspect.ismethod(member))
        yield "signature", Signature.of(member, takes_self)


def batches(names):
    paddle = importlib.import_module("paddle")
    yield {f"signature:{name}": functools.partial(observe, paddle, name) for name in names}


def pairs(homes, paddle, oarlock):
    """A pair for each name, unless it only repeats what another name of its object has shown."""
    shown = set()
    for name, home in homes.items():
        case = f"signature:{name}"
        theirs, ours = (x[case].failure or x[case].seen["signature"] for x in (paddle, oarlock))
        kind = kind_of_difference(theirs, ours)
        if kind is Kind.PADDLE_FAILS and "AttributeError" in theirs.classes:
            kind = Kind.ABSENT
        finding = (home, kind, None if kind is Kind.ABSENT else theirs)
        if finding not in shown:
            shown.add(finding)
            yield Pair(case, kind, theirs, ours)
