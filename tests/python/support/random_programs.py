"""Random programs with shared values, broadcasts, views and writes, for Oarlock and for NumPy.

A program is two lists of source lines, so a failure can be read and pasted into a script.
"""

import functools
import os
from dataclasses import dataclass

import numpy as np

import oarlock

SHAPES = [(), (1,), (3,), (4,), (2, 1), (1, 3), (2, 3), (3, 3), (3, 4), (2, 3, 2), (2, 1, 3)]
# Larger values would make finite differences inexact.
LARGEST = 8


@dataclass
class Memory:
    writable: bool = True
    # Whether a gradient reads it, so that a later write may be refused.
    saved: bool = False
    # Whether both libraries lay it out alike, and so agree on when a reshape is a view.
    row_major: bool = False


@dataclass
class Value:
    name: str
    memory: Memory
    repeats: bool = False  # A broadcast view, which cannot be written to.


class Sine(oarlock.autograd.PyLayer):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x.sin()

    @staticmethod
    def backward(ctx, gradient):
        return gradient * ctx.saved_tensor()[0].cos().conj()


class HalveInPlace(oarlock.autograd.PyLayer):
    @staticmethod
    def forward(ctx, x):
        return x.scale_(0.5)

    @staticmethod
    def backward(ctx, gradient):
        return gradient * 0.5


def hooked(x):
    """Its hook changes nothing, but does so in place."""
    if not x.stop_gradient:
        x.register_hook(lambda gradient: gradient.neg_() * -1)
    return x


@functools.lru_cache(maxsize=8)
def compiled(lines):
    return compile("\n".join(lines), "<program>", "exec")


def execute(lines, inputs):
    names = {"np": np, "P": oarlock, "Sine": Sine, "HalveInPlace": HalveInPlace, "hooked": hooked}
    names |= {f"x{i}": x for i, x in enumerate(inputs)}
    exec(compiled(tuple(lines)), names)
    return names


class Program:
    """Unless it is `reckless`, it never writes to memory that a gradient will read."""

    def __init__(self, seed, reckless=False):
        self.rng, self.reckless = np.random.default_rng(seed), reckless
        self.ours, self.numpy, self.values = [], [], []
        complex_share = 0.5 if self.chance(0.25) else 0
        self.inputs = [self.draw(self.pick(SHAPES), self.chance(complex_share)) for _ in range(3)]
        self.values += [Value(f"x{i}", Memory(False, row_major=True)) for i in range(3)]
        self.arrays = execute([], self.inputs)
        steps = [self.unary, self.binary, self.reduce, self.gather, self.join, self.product]
        steps += [self.buffer, self.copy, *[self.view] * 4, *[self.set_item, self.update] * 3]
        length = self.rng.integers(4, 28)
        while len(self.ours) < length:
            self.pick(steps)(self.operand())
        # Most values are left out, so that some paths reach the result only through an alias.
        self.results = [v.name for v in self.values if self.chance(0.3)] or [self.values[-1].name]

    def __str__(self):
        inputs = [f"# x{i}: {x.dtype} {x.shape}" for i, x in enumerate(self.inputs)]
        return "\n".join([*inputs, *self.ours, f"# results: {self.results}"])

    def run(self, inputs):
        """The results, as arrays for arrays and as tensors for tensors."""
        names = execute(self.numpy if isinstance(inputs[0], np.ndarray) else self.ours, inputs)
        return [names[name] for name in self.results]

    # Choices

    def chance(self, p):
        return self.rng.random() < p

    def pick(self, options):
        return options[self.rng.integers(len(options))]

    def draw(self, shape, is_complex=False):
        parts = self.rng.uniform(-1, 1, (2, *shape))
        return np.array(parts[0] + 1j * parts[1] if is_complex else parts[0])

    def array(self, value):
        return self.arrays[value.name]

    def operand(self, fits=lambda array: True):
        """Often a recent value, which makes chains, and otherwise any, which makes sharing."""
        fitting = [value for value in self.values if fits(self.array(value))]
        return self.pick(fitting[-3:] if self.chance(0.5) else fitting) if fitting else None

    def source_for(self, target):
        """A value that can be stored in the array `target`."""
        return self.operand(
            lambda a: np.can_cast(a.dtype, target.dtype) and broadcast(a, target) == target.shape
        )

    def may_write(self, x):
        return x.memory.writable and not x.repeats and (self.reckless or not x.memory.saved)

    def saved(self, x):
        """`x` as the operand of an op that keeps it for its gradient."""
        if self.chance(0.6):
            return f"{x.name}.clone()"
        x.memory.saved = True
        return x.name

    def basic_key(self, shape):
        entries = []
        for size in shape[: self.rng.integers(len(shape) + 1)]:
            at = self.rng.integers(-size, size) if size else ":"
            entries += ["None"] * self.chance(0.1)
            entries.append(self.pick([f"{at}", ":", "1:", ":-1", ":2", "::2", "::-1", "::-2"]))
        # NumPy gives a view, and not a number, only if the key has an ellipsis.
        return ", ".join([*entries, "..."])

    def fancy_key(self, shape):
        def indices(size):
            return str(self.rng.integers(-size, size, count).tolist())

        count, axis = self.rng.integers(1, 4), self.rng.integers(len(shape))
        lead = [self.pick([":", "::-1"]) for _ in range(axis)]
        if self.chance(0.3):
            mask = self.rng.random(shape[axis]) < 0.6
            return ", ".join([*lead, f"np.array({mask.tolist()})"])
        return ", ".join(lead + [indices(n) for n in shape[axis : axis + self.rng.integers(1, 3)]])

    # Adding lines

    def add(self, ours, numpy):
        """Keeps the line unless a value grows too large."""
        arrays = execute([*self.numpy, numpy], self.inputs)
        if any(np.abs(a).max(initial=0) > LARGEST for k, a in arrays.items() if k[0] == "v"):
            return False
        self.ours.append(ours)
        self.numpy.append(numpy)
        self.arrays = arrays
        return True

    def define(self, ours, numpy, view_of=None, repeats=False, **memory):
        name = f"v{len(self.values)}"
        numpy = numpy if view_of else f"np.array({numpy}, order='C')"
        if self.add(f"{name} = {ours}", f"{name} = {numpy}"):
            repeats = repeats or bool(view_of and view_of.repeats)
            self.values.append(
                Value(name, view_of.memory if view_of else Memory(**memory), repeats)
            )

    # Steps. One that does not suit its operand adds nothing.

    def unary(self, x):
        name = self.pick(["sin", "cos", "square", "exp", "conj", "custom", "hooked"])
        if name == "custom":
            self.define(f"Sine.apply({self.saved(x)})", f"np.sin({x.name})")
        elif name == "hooked":
            self.define(f"hooked({x.name} + 1)", f"{x.name} + 1")
        elif name == "exp":
            self.define(f"P.exp({x.name} * 0.5)", f"np.exp({x.name} * 0.5)", saved=True)
        else:
            self.define(f"P.{name}({self.saved(x)})", f"np.{name}({x.name})")

    def binary(self, x):
        y = self.operand(lambda a: broadcast(a, self.array(x)) is not None)
        sign = self.pick("+-*")
        left, right = (self.saved(v) if sign == "*" else v.name for v in (x, y))
        self.define(f"{left} {sign} {right}", f"{x.name} {sign} {y.name}")

    def reduce(self, x):
        if self.array(x).ndim:
            axis, name = self.rng.integers(self.array(x).ndim), self.pick(["sum", "prod"])
            name = self.pick([name, "cum" + name])
            ours = self.saved(x) if name.endswith("prod") else x.name
            self.define(f"{ours}.{name}({axis})", f"{x.name}.{name}({axis})")

    def product(self, x):
        shape = self.array(x).shape
        y = shape and self.operand(lambda a: a.ndim in (1, 2) and len(a) == shape[-1])
        if y:
            self.define(f"{self.saved(x)} @ {self.saved(y)}", f"{x.name} @ {y.name}")

    def gather(self, x):
        if self.array(x).ndim and self.array(x).size:
            read = f"{x.name}[{self.fancy_key(self.array(x).shape)}]"
            self.define(read, read)

    def join(self, x):
        first = self.array(x)
        y = self.operand(lambda a: (a.shape, a.dtype) == (first.shape, first.dtype))
        if first.size <= 12:
            arguments = f"[{x.name}, {y.name}], {self.rng.integers(first.ndim + 1)}"
            self.define(f"P.stack({arguments})", f"np.stack({arguments})", row_major=True)

    def buffer(self, x):
        """A constant, which joins the graph only when something is written to it."""
        arguments = f"{list(self.pick(SHAPES))}, 0.5, '{self.array(x).dtype}'"
        if self.chance(0.5):
            self.define(f"P.full({arguments})", f"np.full({arguments})", row_major=True)
        else:  # A base with gaps, an offset and a negative stride.
            spread = f"full([3, 4], 0.5, '{self.array(x).dtype}')[::-1, 1::2]"
            self.define(f"P.{spread}.detach()", f"np.{spread}")

    def copy(self, x):
        if self.chance(0.5):
            self.define(f"{x.name}.clone()", x.name)  # It keeps the order of the strides.
        else:
            self.define(f"{x.name}.clone().contiguous()", x.name, row_major=True)

    def view(self, x):
        array, name = self.array(x), x.name
        kind = self.pick(["slice"] * 3 + ["transpose"] * 2 + ["reshape", "unbind", "broadcast"])
        if kind == "slice" and array.ndim < 5:
            read = f"{name}[{self.basic_key(array.shape)}]"
            self.define(read, read, x)
        elif kind == "transpose":
            read = f"{name}.transpose({self.rng.permutation(array.ndim).tolist()})"
            self.define(read, read, x)
        elif kind == "reshape" and array.size:
            read = f"{name}.reshape({self.pick([[-1], [1, -1], list(array.shape[::-1])])})"
            if x.memory.row_major and np.shares_memory(array, eval(read, self.arrays)):
                self.define(read, read, x)
            else:
                self.define(read + ".clone()", read)
        elif kind == "unbind" and array.ndim and array.size:
            at = self.rng.integers(array.shape[-1])
            self.define(f"{name}.unbind(-1)[{at}]", f"{name}[..., {at}]", x)
        elif kind == "broadcast" and array.ndim < 4 and array.size <= 12:
            arguments = f"{name}, {[2, *(2 if size == 1 else size for size in array.shape)]}"
            self.define(
                f"P._C.broadcast_view({arguments})", f"np.broadcast_to({arguments})", x, True
            )

    def set_item(self, x):
        array = self.array(x)
        if not self.may_write(x):
            return
        fancy = array.ndim and array.size and self.chance(0.5)
        target = f"{x.name}[{(self.fancy_key if fancy else self.basic_key)(array.shape)}]"
        source = self.source_for(eval(target, self.arrays))
        value = source.name if source and self.chance(0.9) else "0.25"
        if self.chance(0.2):
            self.add(f"{target} += {value}", f"{target} = {target} + {value}")
        else:
            self.add(f"{target} = {value}", f"{target} = np.array({value})")

    def update(self, x):
        if not self.may_write(x):
            return
        a, b = x.name, self.source_for(self.array(x))
        # In-place ops keep copies of whatever shares memory with their target.
        factor = b.name if b.memory is x.memory else self.saved(b)
        b = b.name
        ours, result = self.pick(
            [
                (f"{a}.add_({b})", f"{a} + {b}"),
                (f"{a}.subtract_({b})", f"{a} - {b}"),
                (f"{a}.multiply_({factor})", f"{a} * {b}"),
                (f"{a}.divide_(P.exp({b} * 0.25))", f"{a} / np.exp({b} * 0.25)"),
                (f"P.assign({b}.expand_as({a}), {a})", f"np.array({b})"),
                (f"P.multiply({a}, {factor}, out={a})", f"{a} * {b}"),
                (f"{a}.scale_(0.5, 1.0)", f"{a} * 0.5 + 1"),
                (f"HalveInPlace.apply({a})", f"{a} * 0.5"),
                (f"{a}.sin_()", f"np.sin({a})"),
                (f"{a}.exp_()", f"np.exp({a})"),
                (f"{a}.fill_(0.75)", "0.75"),
            ]
        )
        self.add(ours, f"{a}[...] = {result}")


def broadcast(a, b):
    """The shape that two arrays broadcast to, or None."""
    try:
        return np.broadcast_shapes(a.shape, b.shape)
    except ValueError:
        return None


SEEDS = range(*map(int, os.environ.get("OARLOCK_GRAPH_SEEDS", "0:250").split(":")))


def assert_close(got, want, tolerance):
    assert got.shape == want.shape
    assert np.abs(got - want).max(initial=0) <= tolerance * np.abs(want).max(initial=1), (got, want)
