"""What the schemas promise, checked for every row."""

import inspect
import pickle
import pkgutil
import re

import numpy as np
import pytest

import oarlock as paddle
from oarlock import _C
from oarlock.nn import functional as F
from oarlock.static import InputSpec

T = paddle.to_tensor
SCHEMAS = _C.schemas()
# For each type that holds numbers, a value for parameters whose default is no number.
NUMBERS = {
    "IntLike": 1,
    "FloatLike": 0.5,
    "ScalarLike": 0.5,
    "builtins.bool": True,
    "IntsLike": 1,
    "FloatsLike": 0.5,
    "LiteralLike": 1,
}
LISTS = ("IntsLike", "FloatsLike", "LiteralLike")
FORMS = {
    "NumPy scalar": lambda number: np.array(number)[()],
    "0-d array": np.array,
    "0-d tensor": lambda number: T(np.array(number)),
    "vector": lambda number: T(np.array([number])),
    "matrix": lambda number: T(np.array([[number]])),
}


def for_each(schemas):
    return pytest.mark.parametrize("schema", schemas, ids=lambda schema: schema["name"])


def passed(schema):
    return [parameter for parameter in schema["parameters"] if not parameter["served"]]


def sample(parameter):
    """An argument of the right type, though the function may refuse its value."""
    kind, matrix = parameter["type"], T([[0.5, 0.25], [0.125, 1.0]])
    if "default" in parameter:
        return parameter["default"]
    if "Sequence[Tensor]" in kind:
        return [matrix, matrix]
    return {"Tensor": matrix, "TensorLike": matrix, "str": "", "DTypeLike": "int32", **NUMBERS}[
        kind
    ]


def outcome(schema, name, value, keyword=None):
    """The results or the error of a call in which the parameter `name` has `value`."""
    arguments = {x["name"]: sample(x) for x in passed(schema) if x["name"] != name}
    paddle.seed(0)
    try:
        result = schema["function"](**arguments, **{keyword or name: value})
    except Exception as error:
        # The bindings convert every argument before the function runs, and could refuse only these.
        assert not re.search(rf"'{name}' must be|no parameter|missing|twice", str(error))
        return type(error), str(error)
    tensors = result if isinstance(result, (list, tuple)) else [result]
    has_values = not schema["name"].startswith("empty")
    return [
        (x.dtype, x.shape, has_values and x.numpy().tobytes()) for x in tensors if x is not None
    ]


@for_each([x for x in SCHEMAS if any(parameter["type"] in NUMBERS for parameter in passed(x))])
def test_numbers_may_be_numpy_scalars_or_tensors(schema):
    for parameter in passed(schema):
        name, kind, default = parameter["name"], parameter["type"], parameter.get("default")
        if kind not in NUMBERS:
            continue
        number = default if isinstance(default, (int, float)) else NUMBERS[kind]
        expected = outcome(schema, name, number)
        for label, form in FORMS.items():
            assert outcome(schema, name, form(number)) == expected, (name, label)
        if kind in LISTS:
            number += 0  # A bool beside an integer could not be one array.
            expected = outcome(schema, name, [number, number + 1])
            for label, form in FORMS.items():
                for mixed in ([form(number), number + 1], (number, form(number + 1))):
                    assert outcome(schema, name, mixed) == expected, (name, label)
            whole = np.array([number, number + 1])
            assert outcome(schema, name, whole) == outcome(schema, name, T(whole)) == expected


@for_each([x for x in SCHEMAS if any(parameter["aliases"] for parameter in x["parameters"])])
def test_an_alias_is_its_parameter(schema):
    for parameter in passed(schema):
        name = parameter["name"]
        for alias in parameter["aliases"]:
            expected = outcome(schema, name, sample(parameter))
            assert outcome(schema, name, sample(parameter), alias) == expected
            with pytest.raises(ValueError, match=f"'{name}' is given twice"):
                schema["function"](**{name: None, alias: None})


def test_each_function_is_wherever_its_row_says():
    for schema in SCHEMAS:
        for suffix, paths in [("", schema["paths"]), ("_", schema["in_place_paths"])]:
            for path in paths:
                scope, _, name = path.rpartition(".")
                found = getattr(pkgutil.resolve_name(scope), name, None)
                function = getattr(_C, schema["name"] + suffix)
                assert found is function, f"{scope} needs `from oarlock._C.api... import *`: {name}"
                assert pickle.loads(pickle.dumps(function)) is function


def test_a_row_reaches_its_module_and_those_that_export_it_again():
    assert paddle.tensor.math.tanh is paddle.tensor.tanh is paddle.Tensor.tanh is F.tanh
    assert paddle.tanh.__module__ == "oarlock.tensor.math" and "tanh" in F.__all__
    assert paddle.tanh_ is F.tanh_ and paddle.tensor.exp_ is paddle.Tensor.exp_
    assert not hasattr(paddle, "exp_") and not hasattr(paddle, "relu")
    assert paddle.floor_mod is paddle.Tensor.mod is paddle.remainder
    assert paddle.linalg.norm is paddle.norm and "norm" in paddle.linalg.__all__


def test_internal_rows_are_private():
    public = {id(x) for module in (paddle, paddle.tensor, F) for x in vars(module).values()}
    internal = [schema for schema in SCHEMAS if not schema["paths"]]
    assert "view_shape" in [schema["name"] for schema in internal]
    assert [schema["name"] for schema in internal if id(schema["function"]) in public] == []


def test_python_reads_each_signature_as_the_schema_does():
    for schema in SCHEMAS:
        found = inspect.signature(schema["function"]).parameters.values()
        assert [
            (x.name, repr(x.default), x.kind == x.KEYWORD_ONLY, x.kind == x.VAR_POSITIONAL)
            for x in found
        ] == [
            (x["name"], repr(x.get("default", inspect.Parameter.empty)), *kinds)
            for x in schema["parameters"]
            for kinds in [(x["keyword_only"], x["variadic"])]
        ]


def test_named_results():
    x, out = T([1, 3, 2]), (paddle.zeros([2], "int64"), paddle.zeros([2], "int64"))
    top = paddle.topk(x, 2, out=out)
    assert top.values is out[0] and top.indices is out[1] and type(top) is type(x.kthvalue(1))
    assert [part.tolist() for part in pickle.loads(pickle.dumps(top))] == [[3, 2], [1, 2]]
    for wrong in (out[0], out[:1], (out[0], None)):
        with pytest.raises(TypeError, match="'out' must be"):
            paddle.topk(x, 2, out=wrong)


def test_the_arguments_can_decide_the_number_of_results():
    x = T([3, 0, 3])
    assert isinstance(x.unique(), paddle.Tensor) and isinstance(x.nonzero(), paddle.Tensor)
    counted, listed = x.unique(return_counts=True), x.nonzero(as_tuple=True)
    assert type(counted) is tuple and [part.tolist() for part in counted] == [[0, 3], [1, 2]]
    assert type(listed) is tuple and [part.tolist() for part in listed] == [[0, 2]]


def test_a_tensor_selects_an_overload_only_where_that_is_unambiguous():
    x = paddle.arange(6).reshape([2, 3])
    assert x.transpose(T(0), T(1)).shape == [3, 2]
    assert x.index_select(T([1])).tolist() == [[3, 4, 5]]


def test_plain_data_has_limits():
    nested, shared = [], [0]
    nested.append(nested)
    for _ in range(6):
        shared = [shared] * 100
    x = paddle.ones([2])
    with pytest.raises(ValueError, match="p must be nested at most 8 deep"):
        x.norm(nested)
    for p in ({}, [object()], np.longdouble(1)):
        with pytest.raises(TypeError, match="'p' must be"):
            x.norm(p)
    for p in (shared, range(2**40), paddle.zeros([2**40, 0])):
        with pytest.raises(ValueError, match="p must be shorter"):
            x.norm(p)


def with_numbers_from_tensors(x, axis, p):
    return [
        x.cumsum(axis),
        x.tile([axis + 1, np.int64(1)]),
        x.norm(p.detach() if isinstance(p, paddle.Tensor) else p, axis),
        F.leaky_relu(x, p),
        *x.topk(axis + 1),
    ]


@pytest.mark.parametrize("mode", ["to_static", "jit.save"])
def test_a_number_in_a_tensor_is_never_frozen(mode, tmp_path):
    function = paddle.jit.to_static(with_numbers_from_tensors)
    if mode == "jit.save":
        specs = [InputSpec([2, 3]), InputSpec([], "int64"), InputSpec([1])]
        paddle.jit.save(function, str(tmp_path / "f"), input_spec=specs)
        function = paddle.jit.load(str(tmp_path / "f"))
    x = T([[1.0, -2, 3], [-4, 5, 6]])
    for axis, p in [(0, 1.0)] * 4 + [(1, 1.0), (0, 3.0)]:
        found = function(x, T(axis), T([p]))
        assert [y.tolist() for y in found] == [
            y.tolist() for y in with_numbers_from_tensors(x, axis, p)
        ]
