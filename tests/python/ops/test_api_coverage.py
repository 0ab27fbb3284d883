"""Each public function, in any namespace, has a row and a C++ declaration, or a reason for none."""

import inspect
from collections import defaultdict

import oarlock
from op_table import all_rows, checks
from op_table.without_rows import WITHOUT_ROWS
from support.public_names import is_function, public_schemas, public_values

# The schemas that no public header declares, with what a C++ program writes instead.
WITHOUT_CPP = {
    "amax": "max",
    "amin": "min",
    "argwhere": "nonzero",
    "bernoulli_": "x.copy_(bernoulli(full_like(x, p)))",
    "bitwise_and_": "x.copy_(x & y)",
    "bitwise_not_": "x.copy_(~x)",
    "bitwise_or_": "x.copy_(x | y)",
    "bitwise_xor_": "x.copy_(x ^ y)",
    "broadcast_to": "expand",
    "bucketize": "searchsorted",
    "cauchy_": "x.copy_(loc + scale * tan((rand_like(x) - 0.5) * pi))",
    "chunk": "split",
    "compat.softmax": "softmax",
    "cpu": "x.to(place)",
    "dist": "norm(x - y)",
    "dsplit": "tensor_split",
    "elu_": "x.copy_(elu(x))",
    "expand_as": "expand(x, y.shape())",
    "exponential_": "x.copy_(-log1p(-rand(x.shape())) / lam)",
    "fill_": "x.copy_(full_like(x, value))",
    "fill_diagonal_tensor": "diagonal_scatter",
    "geometric_": "x.copy_(log1p(-rand_like(x)) / log1p(-p))",
    "hardtanh_": "x.copy_(hardtanh(x))",
    "hsplit": "tensor_split",
    "is_empty": "x.numel() == 0",
    "leaky_relu_": "x.copy_(leaky_relu(x))",
    "log_normal": "exp(normal(...))",
    "log_normal_": "x.copy_(exp(normal(...)))",
    "matrix_transpose": "swapaxes(x, -2, -1)",
    "mm": "matmul",
    "msort": "sort(x, 0)",
    "new_empty": "empty(shape, x.dtype())",
    "new_full": "full(shape, value, x.dtype())",
    "new_ones": "ones(shape, x.dtype())",
    "new_zeros": "zeros(shape, x.dtype())",
    "normal_": "x.copy_(normal(...))",
    "numel": "x.numel()",
    "permute": "transpose",
    "positive": "x",
    "rank": "x.ndim()",
    "ravel": "flatten",
    "relu_": "x.copy_(relu(x))",
    "repeat": "tile",
    "scatter_add": "put_along_axis",
    "scatter_reduce": "put_along_axis",
    "shape": "x.shape()",
    "softmax_": "x.copy_(softmax(x))",
    "softmax_with_cross_entropy": "cross_entropy",
    "split_with_sizes": "split_sections",
    "standard_normal": "randn",
    "std": "sqrt(var(x)), since the name is the standard library's",
    "swish": "silu",
    "t": "swapaxes",
    "tensor.range": "arange",
    "tensor.unfold": "sliding_windows",
    "thresholded_relu_": "x.copy_(thresholded_relu(x))",
    "true_divide": "divide",
    "uniform_": "x.copy_(uniform(...))",
    "values": "values_of",
    "view_as": "reshape(x, other.shape())",
    "view_as_complex": "as_complex",
    "view_as_real": "as_real",
    "vsplit": "tensor_split",
    "zero_": "x.copy_(zeros_like(x))",
}


def public_functions():
    """For each function and each method of Tensor, its paths from the top of the package."""
    paths = defaultdict(set)
    for path, owner, value in public_values():
        if is_function(value) and (inspect.ismodule(owner) or owner is oarlock.Tensor):
            paths[id(value)].add(path.removeprefix("oarlock."))
    return list(paths.values())


def faults(rows, excused):
    checked = {row.function for row in rows}
    checked |= {f"Tensor.{r.function}_" for r in rows if checks.has_in_place_form(oarlock, r)}
    functions = public_functions()
    for paths in functions:
        name = min(sorted(paths), key=len)
        reasons = sum(path in paths for path in excused)
        if not paths & checked and not reasons:
            yield f"{name} needs a row in op_table/rows/, or a reason in without_rows.py"
        elif bool(paths & checked) + reasons > 1:
            yield f"{name} has a reason too many in without_rows.py"
    for path in set(excused).difference(*functions):
        yield f"{path} is in without_rows.py, but is no public function"


EXCUSED = [name for names in WITHOUT_ROWS.values() for name in names]


def test_every_public_function_has_a_row():
    assert [*faults(all_rows(), EXCUSED)] == []


def test_a_function_is_not_covered_by_its_namesake_in_another_namespace(monkeypatch):
    monkeypatch.setattr(oarlock.static.nn, "relu", lambda x: x, raising=False)
    names = ["case", "cond", "switch_case", "while_loop", "relu"]
    monkeypatch.setattr(oarlock.static.nn, "__all__", names, False)
    (fault,) = faults(all_rows(), EXCUSED)
    assert fault.startswith("static.nn.relu needs a row")


def test_a_missing_row_and_a_needless_reason_are_noticed():
    rows = [row for row in all_rows() if row.function != "erf"]
    found = sorted(faults(rows, [*EXCUSED, "sin", "gone"]))
    assert [" ".join(fault.split()[:2]) for fault in found] == [
        *("erf needs", "erf_ needs", "gone is", "sin has"),
    ]


def test_every_public_schema_is_declared_in_cpp():
    undeclared = {schema["name"] for schema, is_declared in public_schemas() if not is_declared}
    assert undeclared - WITHOUT_CPP.keys() == set(), "declare them in include/oarlock/ops/"
    assert WITHOUT_CPP.keys() - undeclared == set(), "these need no reason"
