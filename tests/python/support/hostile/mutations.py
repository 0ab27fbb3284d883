"""Ways to spoil a valid call."""

import dataclasses
import inspect
import math

import numpy as np

from op_table import ALL, FLOAT, Caveat, samples

from . import T, map_tensors
from .seeds import parameters_of

SMALL = [0, 1, -1, 2, -2, 3, -3, 4, 5, 16, 17, -17, 64, 256]
HUGE = [2**31 - 1, 2**31, 2**32, 2**32 + 1, 2**40, 2**57, 2**62, 2**63 - 2, 2**63 - 1]
INTEGERS = [*SMALL, *HUGE, *(-n for n in HUGE), -(2**63)]
SPECIAL = [math.nan, math.inf, -math.inf]
FLOATS = [*SPECIAL, 0.0, -0.0, 1.0, -1.0, 0.5, 1e-45, 5e-324, 3e38, -3e38, 1e308, 2.0**63, -1e19]
STRINGS = ["", "\0", "\ud800", "{}", "SAME", "VALID", "NHWC", "NCHW", "NLC", "NDHWC", "none", "sum"]
STRINGS += ["reflect", "circular", "replicate", "nearest", "bilinear", "bicubic", "area", "linear"]
DTYPES = sorted(ALL)
STRANGE = [None, True, False, 2**63, -(2**64), 10**400, 1j, b"x", ..., int, {}, {1: 2}, [], [[]]]
STRANGE += [[None], [[1, 2], [3]], ["a"], [0] * 17, [1] * 17, [1] * 70, [0, 0], [-1, -1], [1.5]]
STRANGE += [range(3), range(2**40), range(2**70), slice(None), slice(0, 1, 0), np.uint64(2**63)]
STRANGE += [np.int8(-1), np.float16("nan"), np.longdouble(1), np.array(1), np.array([1, 0])]
STRANGE += [np.array(["a"]), np.array([None]), np.zeros((0, 3)), np.zeros((2**40, 0), int)]
SHAPES = [(), (0,), (1,), (1, 1), (3,), (2, 3), (2, 0), (0, 0, 0), (1,) * 16, (2, *(1,) * 14, 3)]
SHAPES += [(2**40, 0), (0, 2**40), (2**28, 0, 2**28), (0, 2**31, 3, 3), (2**31 + 1,), (2**28,) * 2]
SIZES = [0, 0, 0, 1, 1, 2, 17, 67, 2**31, 2**40]
LAYOUTS = [layout.__name__ for layout in samples.LAYOUTS]


def with_shape(x, shape):
    """Unless no tensor can have it."""
    is_possible = len(shape) <= 16 and math.prod(max(n, 1) for n in shape) < 2**58
    return dataclasses.replace(x, shape=tuple(shape)) if is_possible else x


def with_extreme_values(rng, x):
    values = list(x.values) or [0]
    extreme = rng.choice(INTEGERS if "int" in x.dtype else FLOATS)
    values[rng.randrange(len(values))] = extreme
    return dataclasses.replace(x, values=tuple(values if rng.random() < 0.7 else [extreme]))


def spoil_tensor(rng, x):
    shape, at = list(x.shape), rng.randrange(len(x.shape) or 1)
    match rng.randrange(8):
        case 0:
            return dataclasses.replace(x, dtype=rng.choice(DTYPES))
        case 1:
            return with_shape(x, rng.choice(SHAPES))
        case 2:
            shape[at : at + 1] = rng.choice([[], [1, *shape[at : at + 1]]])
        case 3 | 4:
            shape[at : at + 1] = [rng.choice(SIZES)]
        case 5:
            return dataclasses.replace(x, layout="row_sparse")
        case _:
            return with_extreme_values(rng, x)
    return with_shape(x, shape)


def anything(rng):
    match rng.randrange(8):
        case 0:
            return T(rng.choice(SHAPES), rng.choice(DTYPES))
        case 1:
            return T(rng.choice([(), (1,), (2,)]), "int64", (rng.choice(INTEGERS),))
        case 2:
            return [rng.choice(rng.choice([SMALL, INTEGERS])) for _ in range(rng.randint(1, 4))]
    return rng.choice(rng.choice([INTEGERS, INTEGERS, FLOATS, STRINGS, DTYPES, STRANGE, STRANGE]))


def spoil(rng, value):
    """Mostly a value of the same type, since that gets past the first checks."""
    if rng.random() < 0.2:
        return anything(rng)
    match value:
        case T():
            return spoil_tensor(rng, value)
        case bool():
            return not value
        case int():
            return rng.choice(INTEGERS)
        case float():
            return rng.choice(FLOATS)
        case str():
            return rng.choice(DTYPES if value in DTYPES else STRINGS)
        case slice():
            parts = value.start, value.stop, value.step
            return slice(*(rng.choice([part, rng.choice(INTEGERS)]) for part in parts))
        case list() | tuple() if value:
            items, at = list(value), rng.randrange(len(value))
            spoilt = spoil(rng, items[at])
            items[at : at + 1] = rng.choice([[], [items[at]] * 2, *[[spoilt]] * 4])
            return type(value)(items if rng.random() < 0.85 else [spoilt] * len(value))
    return anything(rng)


def spoil_argument(rng, made):
    """One that is given, or one that has a default."""
    parameters = list(parameters_of(made.name).values())[len(made.args) :]
    optional = {
        p.name: p.default
        for p in parameters
        if p.default is not inspect.Parameter.empty
        and p.kind is not p.POSITIONAL_ONLY
        and p.name not in ("name", "device", "pin_memory", "dump_backward_graph_path")
    }
    args, keywords = list(made.args), optional | made.kwargs
    if not args and not keywords:
        return dataclasses.replace(made, args=(anything(rng),), row=None)
    at = rng.choice([*range(len(args)), *keywords])
    if isinstance(at, int):
        args[at] = spoil(rng, args[at])
        return dataclasses.replace(made, args=tuple(args), row=None)
    value = rng.choice(made.tensors) if at == "out" and made.tensors else keywords[at]
    return dataclasses.replace(made, kwargs=made.kwargs | {at: spoil(rng, value)}, row=None)


def with_tensors(made, change, keeps_row=False):
    args, kwargs = map_tensors(change, (made.args, made.kwargs))
    return dataclasses.replace(made, args=args, kwargs=kwargs, row=made.row if keeps_row else None)


def resize_all(rng, made):
    """Changes one length wherever it occurs, so that the tensors still fit each other."""
    old = rng.choice([n for x in made.tensors for n in x.shape] or [1])
    new = rng.choice(SIZES)

    def resize(x):
        return with_shape(x, [new if n == old else n for n in x.shape])

    return with_tensors(made, resize, Caveat.OWN_SIZES not in made.caveats)


def hollow_all(rng, made):
    """Huge along one length and empty along another, so that there is nothing to compute."""
    lengths = sorted({n for x in made.tensors for n in x.shape})
    new = dict(zip(rng.sample(lengths, len(lengths)), [0, rng.choice(HUGE[:5])], strict=False))
    return with_tensors(made, lambda x: with_shape(x, [new.get(n, n) for n in x.shape]))


def deepen_all(rng, made):
    rank = rng.choice([15, 16])
    return with_tensors(made, lambda x: with_shape(x, (1,) * (rank - len(x.shape)) + x.shape))


def retype_all(rng, made):
    dtype = rng.choice(DTYPES)
    return with_tensors(
        made, lambda x: dataclasses.replace(x, dtype=dtype) if x.dtype in FLOAT else x
    )


def restride_all(rng, made):
    return with_tensors(made, lambda x: dataclasses.replace(x, layout=rng.choice(LAYOUTS)), True)


def spoil_values(rng, made):
    chosen = rng.choice(made.tensors or [None])

    def change(x):
        return with_extreme_values(rng, x) if x is chosen else x

    return with_tensors(made, change, Caveat.ORDINARY_VALUES not in made.caveats)


MUTATIONS = [spoil_argument] * 8
MUTATIONS += [
    resize_all,
    resize_all,
    hollow_all,
    deepen_all,
    retype_all,
    restride_all,
    spoil_values,
]


def mutated(rng, made):
    for _ in range(rng.choice([1, 1, 1, 2, 2, 3])):
        made = rng.choice(MUTATIONS)(rng, made)
    return made
