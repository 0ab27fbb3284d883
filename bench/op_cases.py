"""The cases of the sweep: each function of the op table, in several sizes and layouts.

A case is a Python expression. It sees `P` (the framework), `F` (its nn.functional) and its arrays.
"""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

MATRICES = [(7, 9), (129, 257), (1021, 1031)]
# Paddle's copies are row-major, where PyTorch's keep the order in memory.
ROW_MAJOR_COPY = "clone(memory_format=P.contiguous_format)"
CUBES = [(3, 5, 7), (17, 33, 65), (63, 129, 131)]


class Array(NamedTuple):
    """Uniform values. Integers stop short of `high`. `order` lists the axes, outermost first."""

    shape: tuple[int, ...]
    dtype: str = "float32"
    low: float = 0.1
    high: float = 0.9
    order: tuple[int, ...] | None = None
    grad: bool = True


class Case(NamedTuple):
    ours: str
    theirs: str
    arrays: dict[str, Array]
    setup: tuple[str, str] = ("", "")
    is_repeatable: bool = True  # Both frameworks give the same result.

    @property
    def label(self) -> str:
        def describe(array: Array) -> str:
            dtype = "" if array.dtype == "float32" else array.dtype
            order = "" if array.order is None else "@" + "".join(map(str, array.order))
            return f"{dtype}[{','.join(map(str, array.shape))}]{order}"

        return " ".join([self.ours, *map(describe, self.arrays.values())])


def case(code: str, repeatable: bool = True, **arrays: Array) -> Case:
    """Where PyTorch's spelling differs, it follows after " | "."""
    ours, _, theirs = code.partition(" | ")
    return Case(ours, theirs or ours, arrays, is_repeatable=repeatable)


def transposed(array: Array) -> Array:
    return array._replace(order=tuple(reversed(range(len(array.shape)))))


def forms(shapes: list[tuple[int, ...]], **options: float) -> Iterator[Array]:
    """Each shape as it is, and but for the smallest also in float64 and transposed."""
    for shape in shapes:
        yield Array(shape, **options)
        if shape != shapes[0]:
            yield Array(shape, "float64", **options)
            yield transposed(Array(shape, **options))


def index(*shape: int, high: int) -> Array:
    return Array(shape, "int64", 0, high)


def calls(names: str, arguments: str, module: str = "P") -> list[str]:
    """Calls of `names`, each of which may be "ours:theirs"."""
    pairs = [name.partition(":") for name in names.split()]
    return [f"{module}.{a}({arguments}) | {module}.{b or a}({arguments})" for a, _, b in pairs]


UNARY = [
    *calls("abs acos asin asinh atan atanh ceil cos cosh erf exp expm1 floor log log10", "x"),
    *calls("log1p log2 neg reciprocal round rsqrt sigmoid sign sin sinh sqrt square tan", "x"),
    *calls("tanh trunc isfinite isinf isnan tril triu zeros_like ones_like", "x"),
    *calls("gelu leaky_relu relu silu", "x", "F"),
    *("P.acosh(x + 1)", "P.clip(x, 0.3, 0.7)", "P.full_like(x, 2)", "x.contiguous()"),
    *("x * 2.0", "1.0 - x", "2.0 / x", "x ** 2", "x ** 3", "x ** 0.5", "x ** 1.7", "2.0 ** x"),
    *(
        "x > 0.5",
        "x % 0.3",
        "P.scale(x, 2.0, 1.0) | x * 2.0 + 1.0",
    ),
    *(f"P.{name}(x) | x.{ROW_MAJOR_COPY}" for name in ("assign", "clone")),
    "F.gelu(x, approximate=True) | F.gelu(x, approximate='tanh')",
    *(
        f"P.cast(x, '{to}') | x.to(P.{to}, copy=True, memory_format=P.contiguous_format)"
        for to in ("float64", "float16", "bfloat16", "int64")
    ),
]
BINARY = [
    *calls("add subtract multiply divide pow atan2 maximum minimum remainder", "x, y"),
    *calls("equal:eq not_equal:ne less_than:lt less_equal:le", "x, y"),
    *calls("greater_than:gt greater_equal:ge", "x, y"),
    "P.floor_divide(x, y) | P.floor_divide(x.detach(), y.detach())",
]


def elementwise() -> Iterator[Case]:
    for x in forms(MATRICES):
        yield from (case(code, x=x) for code in UNARY)
        y, mask = x._replace(order=None), x._replace(dtype="bool")
        yield from (case(code, x=x, y=y) for code in [*BINARY, "F.mse_loss(x, y)"])
        yield case("P.where(mask, x, y)", mask=mask, x=x, y=y)
        yield case("P.masked_fill(x, mask, 0.0)", x=x, mask=mask)
        yield case("F.dropout(x, 0.1)", repeatable=False, x=x)
        yield case("P.complex(x, y)", x=x, y=y)
    for rows, columns in MATRICES:
        x, flags = Array((rows, columns)), Array((rows, columns), "bool")
        for y in (Array((columns,)), Array((rows, 1)), Array(())):
            yield from (case(code, x=x, y=y) for code in calls("add multiply divide", "x, y"))
        yield case("x * y", x=Array((rows, 1)), y=Array((columns,)))
        yield case("x + y", x=Array((rows * columns // 3, 3)), y=Array((3,)))
        yield case("x * y", x=Array((rows * columns // 3, 3)), y=Array((rows * columns // 3, 1)))
        for code in calls("logical_and logical_or logical_xor", "x, y"):
            yield case(code, x=flags, y=flags)
        yield from (case(code, x=flags) for code in calls("logical_not nonzero", "x"))
        whole = Array((rows, columns), "int64", 1, 100)
        for code in calls("add multiply floor_divide bitwise_and bitwise_or bitwise_xor", "x, y"):
            yield case(code, x=whole, y=whole)
        yield case("P.bitwise_not(x)", x=whole)
        z = Array((rows, columns), "complex64")
        yield from (case(code, x=z) for code in ("P.abs(x)", "x * x"))
        # PyTorch's are views.
        yield from (case(f"P.{part}(x) | P.{part}(x).clone()", x=z) for part in ("real", "imag"))
        yield case("P.conj(x) | P.conj_physical(x)", x=z)


def creation() -> Iterator[Case]:
    for rows, columns in MATRICES:
        shape, count = [rows, columns], rows * columns
        yield from map(case, calls("zeros ones", str(shape)))
        yield from map(case, [f"P.full({shape}, 2.0)", f"P.eye({rows}, {columns})"])
        yield from map(case, [f"P.arange({count})", f"P.linspace(0, 1, {count})"])
        for code in [*calls("empty rand randn", str(shape)), f"P.randperm({count})"]:
            yield case(code, repeatable=False)
        yield case("P.empty_like(x)", repeatable=False, x=Array((rows, columns)))
        yield case("P.numel(x) | P.tensor(x.numel())", x=Array((rows, columns)))


def reductions() -> Iterator[Case]:
    some_axes = [list(axes) for count in (1, 2, 3) for axes in combinations(range(3), count)]
    for x in forms(CUBES):
        for axes in some_axes:
            for code in calls("sum mean max:amax min:amin logsumexp var std", f"x, {axes}"):
                yield case(code, x=x)
            if x.dtype == "float32":
                for code in calls("all any", f"x, {axes}"):
                    yield case(code, x=x._replace(dtype="bool"))
        near_one = x._replace(low=0.99, high=1.01)
        for axis in range(3):
            for code in calls("argmax argmin cumsum", f"x, {axis}"):
                yield case(code, x=x)
            yield from (case(code, x=near_one) for code in calls("prod cumprod", f"x, {axis}"))
            yield from (case(f"P.norm(x, {p}, {axis})", x=x) for p in (1, 2))
            for code in calls("softmax log_softmax", f"x, {axis}", "F"):
                yield case(code, x=x)
        yield from (case(code, x=x) for code in calls("argmax norm", "x"))
    for shape in [(100_003, 3), (3, 100_003)]:
        for axis in range(2):
            for code in calls("sum max:amax argmax cumsum", f"x, {axis}"):
                yield case(code, x=Array(shape))
            yield case(f"F.softmax(x, {axis})", x=Array(shape))


MANIPULATIONS = [
    *("x.reshape([-1])", "P.flatten(x)", "P.unsqueeze(x, 1)", "P.squeeze(x[:1], 0)"),
    *("P.transpose(x, [2, 0, 1]) | P.permute(x, [2, 0, 1])", "P.swapaxes(x, 0, 1)"),
    *("P.moveaxis(x, 0, 2)", "P.narrow(x, 1, 1, 2)", "x[1]", "x[:, 1:-1]", "x[..., ::2]"),
    *("P.swapaxes(x, 0, 1).contiguous()", "P.swapaxes(x, 1, 2).contiguous()"),
    # Paddle's are copies.
    f"P.expand(x, [2, *x.shape]) | x.expand([2, *x.shape]).{ROW_MAJOR_COPY}",
    "P.tile(x, [1, 2, 1])",
]


def manipulation() -> Iterator[Case]:
    for x in forms(CUBES):
        yield from (case(code, x=x) for code in MANIPULATIONS)
        for axis, size in enumerate(x.shape):
            for code in calls("concat stack", f"[x, y], {axis}"):
                yield case(code, x=x, y=x)
            yield case(f"P.flip(x, [{axis}]) | P.flip(x, [{axis}]).contiguous()", x=x)
            yield case(f"P.unbind(x, {axis})", x=x)
            parts = f"x, [1, {size - 1}], {axis}"
            yield case(f"P.split({parts}) | P.split_with_sizes_copy({parts})", x=x)
        yield case(f"P.chunk(x[1:], 2) | [t.{ROW_MAJOR_COPY} for t in P.chunk(x[1:], 2)]", x=x)


def indexing() -> Iterator[Case]:
    for x in forms(MATRICES):
        for axis, size in enumerate(x.shape):
            i = index(size, high=size)
            yield case(f"P.index_select(x, i, {axis}) | P.index_select(x, {axis}, i)", x=x, i=i)
            yield case(
                f"P.index_add(x, i, {axis}, y) | P.index_add(x, {axis}, i, y)", x=x, i=i, y=x
            )
            code = f"P.take_along_axis(x, i, {axis}) | P.gather(x, {axis}, i)"
            yield case(code, x=x, i=index(*x.shape, high=size))
        rows, columns = x.shape
        i, mask = index(rows, high=rows), x._replace(dtype="bool")
        for code in ("x[i]", "P.gather(x, i) | P.index_select(x, 0, i)", "F.embedding(i, x)"):
            yield case(code, x=x, i=i)
        yield case("x[i, j]", x=x, i=index(9 * rows, high=rows), j=index(9 * rows, high=columns))
        yield case("x[mask]", x=x, mask=mask)
        yield case("P.scatter(x, i, y) | x.index_copy(0, i, y)", False, x=x, i=i, y=x)
        plain = x._replace(grad=False)
        yield case("x.__setitem__(mask, 0.0)", x=plain, mask=mask)
        yield case("x.__setitem__(i, y)", x=plain, i=i, y=plain)
        yield case("x.__setitem__(slice(1, None), y[1:])", x=plain, y=plain)
        yield case(f"F.one_hot(i, {columns})", i=index(rows, high=columns))
        yield case("F.cross_entropy(x, i)", x=x, i=index(rows, high=columns))
        row = Array((columns,), x.dtype)
        yield case(f"F.layer_norm(x, [{columns}], w, b)", x=x, w=row, b=row)


# Rows, terms and columns.
PRODUCTS = [(5, 7, 9), (65, 129, 97), (513, 769, 641), (1031, 1049, 1061), (1, 1021, 2053)]
PRODUCTS += [(2053, 1021, 1), (9, 1021, 2053), (20_011, 33, 17), (17, 20_011, 33), (1021, 3, 2053)]


def products() -> Iterator[Case]:
    for m, k, n in PRODUCTS:
        for dtype in ("float32", "float64"):
            x, y = Array((m, k), dtype), Array((k, n), dtype)
            yield case("P.matmul(x, y)", x=x, y=y)
            yield case("F.linear(x, y, b) | P.addmm(b, x, y)", x=x, y=y, b=Array((n,), dtype))
        yield case("P.mm(x, y)", x=transposed(Array((m, k))), y=Array((k, n)))
        yield case("P.mm(x, y)", x=Array((m, k)), y=transposed(Array((k, n))))
    for dtype in ("float32", "float64"):
        for batch, m, k, n in [(3, 5, 7, 9), (2003, 3, 3, 3), (33, 65, 33, 65), (9, 257, 129, 257)]:
            x, y = Array((batch, m, k), dtype), Array((batch, k, n), dtype)
            yield case("P.bmm(x, y)", x=x, y=y)
            yield case("P.einsum('bik,bkj->bji', x, y)", x=x, y=y)
        for shape in [(2, 7, 2, 8), (4, 65, 4, 32), (2, 513, 8, 64)]:
            q = Array(shape, dtype)
            for causal in (False, True):
                attend = f"F.scaled_dot_product_attention({{}}, is_causal={causal})"
                theirs = attend.format("*(t.transpose(1, 2) for t in (q, k, v))")
                yield case(f"{attend.format('q, k, v')} | {theirs}.transpose(1, 2)", q=q, k=q, v=q)


# The input's shape, the weight's, and the other arguments.
CONVOLUTIONS = [
    ((2, 3, 9, 7), (5, 3, 3, 3), ""),
    ((8, 17, 29, 31), (33, 17, 3, 3), "padding=1"),
    ((8, 64, 55, 57), (64, 64, 3, 3), "padding=1"),
    ((8, 3, 127, 129), (64, 3, 7, 7), "stride=2, padding=3"),
    ((8, 256, 15, 13), (256, 256, 3, 3), "padding=1"),
    ((8, 128, 29, 27), (256, 128, 1, 1), "stride=2"),
    ((8, 96, 29, 27), (96, 1, 3, 3), "padding=1, groups=96"),
    ((8, 32, 63, 65), (3, 32, 3, 3), "padding=1"),
    ((2, 3, 17), (5, 3, 3), ""),
    ((16, 65, 513), (129, 65, 5), "padding=2"),
]


def image_forms(shape: tuple[int, ...]) -> list[Array]:
    channels_last = (0, *range(2, len(shape)), 1)
    return [Array(shape), Array(shape, "float64"), Array(shape, order=channels_last)]


def windows() -> Iterator[Case]:
    for shape, weight, options in CONVOLUTIONS:
        code = f"F.conv{len(shape) - 2}d(x, w, b, {options})".replace(", )", ")")
        for x in image_forms(shape):
            yield case(code, x=x, w=Array(weight, x.dtype), b=Array(weight[:1], x.dtype))
    for shape in [(2, 3, 9, 7), (8, 17, 29, 31), (16, 64, 55, 57)]:
        for x in image_forms(shape):
            for window in ("2", "3, 2, 1"):
                yield case(f"F.max_pool2d(x, {window})", x=x)
                average = f"F.avg_pool2d(x, {window}"
                yield case(f"{average}) | {average}, count_include_pad=False)", x=x)
            w = Array(shape[1:2], x.dtype)
            state = w._replace(grad=False)
            for training in (True, False):
                code = f"F.batch_norm(x, mean, variance, w, b, {training})"
                yield case(code, x=x, mean=state, variance=state, w=w, b=w)


def all_cases() -> list[Case]:
    # Here, since they import this module.
    from op_cases_activations import activations_and_losses
    from op_cases_spatial import spatial
    from op_cases_tensors import composites

    families = [elementwise, creation, reductions, manipulation, indexing, products, windows]
    families += [composites, spatial, activations_and_losses]
    return list({each.label: each for family in families for each in family()}.values())
