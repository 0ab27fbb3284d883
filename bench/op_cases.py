"""The cases of the sweep: the default ones of the op table, and those that a row cannot give.

Write a case here only for realistic sizes, for other axes, dtypes or broadcasts, for a function
that has no row, or where PyTorch spells the call otherwise.
"""

from collections.abc import Iterable, Iterator
from itertools import combinations

import default_cases
import op_cases_nn
from cases import MATRICES, ROWS, Array, Case, calls, case, index, transposed

# Paddle's copies are row-major, where PyTorch's keep the order in memory.
ROW_MAJOR_COPY = "clone(memory_format=P.contiguous_format)"
CUBES = [(3, 5, 7), (17, 33, 65), (63, 129, 131)]


def forms(shapes: list[tuple[int, ...]], **options: float) -> Iterator[Array]:
    """Each shape as it is, and but for the smallest also in float64 and transposed."""
    for shape in shapes:
        yield Array(shape, **options)
        if shape != shapes[0]:
            yield Array(shape, "float64", **options)
            yield transposed(Array(shape, **options))


UNARY = [
    *("P.clip(x, 0.3, 0.7)", "F.gelu(x)"),
    *("x * 2.0", "1.0 - x", "2.0 / x", "x ** 2", "x ** 3", "x ** 0.5", "x ** 1.7", "2.0 ** x"),
    *("x > 0.5", "x % 0.3", "P.scale(x, 2.0, 1.0) | x * 2.0 + 1.0"),
    *(f"P.{name}(x) | x.{ROW_MAJOR_COPY}" for name in ("assign", "clone")),
    "F.gelu(x, approximate=True) | F.gelu(x, approximate='tanh')",
    *(
        f"P.cast(x, '{to}') | x.to(P.{to}, copy=True, memory_format=P.contiguous_format)"
        for to in ("float64", "float16", "bfloat16", "int64")
    ),
]


def elementwise() -> Iterator[Case]:
    for x in forms(MATRICES):
        yield from (case(code, x=x) for code in UNARY)
        code = "P.floor_divide(x, y) | P.floor_divide(x.detach(), y.detach())"
        yield case(code, x=x, y=x._replace(order=None))
        yield case("F.dropout(x, 0.1)", repeatable=False, x=x)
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
        for code in calls("add multiply floor_divide", "x, y"):
            yield case(code, x=whole, y=whole)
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
    *("x.reshape([-1])", "x[1]", "x[:, 1:-1]", "x[..., ::2]"),
    "P.transpose(x, [2, 0, 1]) | P.permute(x, [2, 0, 1])",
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


OF_ONE = [
    *calls("trace diagonal", "x"),
    "P.polygamma(x, 2) | P.polygamma(2, x)",
    "P.stanh(x) | 1.7159 * P.tanh(0.67 * x)",
    "P.argsort(x) | P.argsort(x, stable=True)",
    "P.sort(x) | P.sort(x).values",
    *("P.topk(x, 5).values", "P.kthvalue(x, 5).values"),
    *("P.unique(x) | P.unique(x.detach())", "P.unique_consecutive(x.detach())"),
    "P.meshgrid(x[0], x[1]) | [g.clone() for g in P.meshgrid(x[0], x[1], indexing='ij')]",
    "P.expand_as(x[0], x) | x[0].expand_as(x).contiguous()",
    "P.broadcast_to(x[0], x.shape) | P.broadcast_to(x[0], x.shape).contiguous()",
    "P.broadcast_tensors([x[:1], x]) | [y.clone() for y in P.broadcast_tensors(x[:1], x)]",
    "P.unstack(x[:4]) | [y.clone() for y in x[:4].unbind()]",
    "P.slice(x, [1], [1], [5]) | x[:, 1:5]",
    "P.strided_slice(x, [1], [1], [7], [2]) | x[:, 1:7:2]",
    "P.view(x, [-1]) | x.view(-1)",
    "P.shape(x) | P.tensor(x.shape)",
    "P.rank(x) | P.tensor(x.ndim)",
    "P.is_empty(x) | P.tensor(x.numel() == 0)",
    "P.increment(x[0, :1].clone()) | x[0, :1].clone().add_(1)",
    "P.as_complex(x[:, :2]) | P.complex(x[:, 0], x[:, 1])",
]
OF_TWO = [
    *("P.isclose(x, y)", "P.cross(x[:, :3], y[:, :3], 1)"),
    "P.add_n([x, y, x]) | x + y + x",
    "P.allclose(x, y) | P.tensor(P.allclose(x, y))",
    "P.equal_all(x, y) | P.tensor(P.equal(x, y))",
    "P.heaviside(x.detach(), y.detach())",
    "P.as_real(P.complex(x, y)) | P.view_as_real(P.complex(x, y))",
]
WITH_INDICES = [
    "P.index_sample(x, i) | P.gather(x, 1, i)",
    "P.gather_nd(x, i[:, :2]) | x[i[:, 0], i[:, 1]]",
    "P.scatter_nd_add(x, i[:, :1], x) | x.index_add(0, i[:, 0], x)",
    "P.bincount(i.flatten())",
    "P.searchsorted(P.arange(500), i)",
]


def composites() -> Iterator[Case]:
    for shape in MATRICES:
        x = Array(shape)
        yield from (case(code, x=x) for code in OF_ONE)
        yield from (case(code, x=x, y=x) for code in OF_TWO)
        yield from (case(code, x=x, i=index(*shape, high=shape[0])) for code in WITH_INDICES)
        yield case("P.bernoulli(x.detach())", repeatable=False, x=x)
        yield case("P.multinomial(x, 3)", repeatable=False, x=x)


def all_cases() -> list[Case]:
    def functions_of(cases: Iterable[Case]) -> set[str]:
        return {each.ours.partition("(")[0] for each in cases}

    families = [elementwise, creation, reductions, manipulation, indexing, products, composites]
    of_nn = op_cases_nn.all_cases()
    cases = [each for family in families for each in family()] + of_nn
    # PyTorch's function of such a name does other work.
    spelt_otherwise = functions_of(each for each in cases if each.ours != each.theirs)
    # The written cases give the large sizes of these. A window must not grow with its image,
    # and the cost of a write shows in no result.
    sized = spelt_otherwise | functions_of(of_nn) | {"P.Tensor.__setitem__"}
    for row in ROWS.values():
        function, small = default_cases.spelling_of(row), default_cases.case_of(row)
        cases.append(small._replace(theirs=None) if function in spelt_otherwise else small)
        if function not in sized:
            cases += default_cases.larger_cases(row)
    return list({each.label: each for each in cases}.values())
